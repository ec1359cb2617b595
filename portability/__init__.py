"""Builds Opsmith with other compilers, for other systems and Pythons: see docs/portability.md."""
