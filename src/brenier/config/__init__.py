"""The options of a fit, declared once, and the defaults that they resolve to."""
