"""From a numeric table to the bounded, standardised features that the K and F steps work on."""
