"""Derives ops that compute an op's derivatives. They are ordinary ops, and can be derived again."""

from .library import check_derivatives, derive, derived_ops

__all__ = ["check_derivatives", "derive", "derived_ops"]
