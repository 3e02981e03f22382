"""From a numeric table to the features that the K and F steps work on."""
