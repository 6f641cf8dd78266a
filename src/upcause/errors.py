"""The one error that bad input raises."""


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the remedy."""
