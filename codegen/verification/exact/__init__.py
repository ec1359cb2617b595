"""Runs an op in high precision, with a running bound on the error that its kernel may have."""
