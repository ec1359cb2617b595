"""An op's rules in Python: what the core decides about a call, with no data and symbolic sizes."""
