"""Users' packages: making one, and building its ops with setuptools."""
