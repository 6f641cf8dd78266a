"""The one error that bad input raises, and checks of arguments."""

import math
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, Literal, get_args, get_origin


class InputError(ValueError):
    """The input cannot be used. The message names the place, the cause and the remedy."""


def whole_number(value: object, what: str, least: int = 0) -> int:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{what} must be a whole number, {least} or more, not {value!r}.")
    return int(value)


def positive_number(value: object, what: str) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < math.inf):
        raise InputError(f"{what} must be a number above 0, not {value!r}.")
    return float(value)


def check_choices(settings: Any) -> None:
    """Hold a dataclass's flags and literals to their types."""
    for field in fields(settings):
        choices = (
            (False, True) if field.type is bool else get_args(field.type) if get_origin(field.type) is Literal else ()
        )
        if choices and (value := getattr(settings, field.name)) not in choices:
            raise InputError(f"`{field.name}` must be {' or '.join(map(repr, choices))}, not {value!r}.")
