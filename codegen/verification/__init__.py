"""Holds built ops to their high-precision references, and times them."""
