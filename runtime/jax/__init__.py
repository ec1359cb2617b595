"""Ops on JAX arrays. It is imported when the first one arrives."""

from opsmith.jax.eager import call

__all__ = ["call"]
