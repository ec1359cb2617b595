"""Says what a change to a schema does to its callers."""
