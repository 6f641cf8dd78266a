"""The one error that bad input raises."""

from numbers import Integral


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the remedy."""


def whole_number(value: object, what: str, least: int = 0) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)
