from support.installed import installed, opsmith_wheel  # noqa: F401
