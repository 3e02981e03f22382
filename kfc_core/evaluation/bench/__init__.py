"""Score combiners over many tables, on members' predictions that are computed once and kept."""
