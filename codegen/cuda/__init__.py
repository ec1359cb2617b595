"""Builds CUDA modules in the cache on first use, for a GPU or the host executor."""
