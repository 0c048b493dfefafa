"""`compat.install` puts this folder on the path, so each file here becomes a top-level module."""
