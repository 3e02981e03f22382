"""The plugin machinery: declarations, discovery, look-up and construction."""
