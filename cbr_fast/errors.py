"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file, option or value cannot be used. The message names the cause in one paragraph."""
