"""File formats and the time base: the only package that knows how files are laid out."""
