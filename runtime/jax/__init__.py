"""Ops on JAX arrays. It is imported when the first one arrives."""

from opsmith.jax.calling import call

__all__ = ["call"]
