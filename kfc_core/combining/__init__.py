"""The C-step: the base classes of combiners and tie rules, and the two built-in combiners."""
