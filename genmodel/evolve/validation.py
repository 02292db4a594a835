"""Checking options with msgspec. A kind of value is `type Kind = Annotated[type, constraints, "its description"]`."""

from collections.abc import Collection, Mapping
from dataclasses import fields
from numbers import Integral, Real
from typing import Any, TypeAliasType, get_args

lazy import msgspec

from genmodel.errors import GenmodelError


def checked(name: str, value: Any, kind: Any) -> Any:
    """The value as a built-in type, or an error that says what `name` must be."""
    try:
        return msgspec.convert(built_in(value), kind)
    except msgspec.ValidationError:
        raise GenmodelError(f"{name} must be {kind.__value__.__metadata__[-1]}, not {value!r}") from None


def check_fields(options: Any) -> None:
    """Check each field of a dataclass that is annotated `Kind` or `Kind | None`."""
    for field in fields(options):
        kind, *alternatives = get_args(field.type) or [field.type]
        value = getattr(options, field.name)
        if isinstance(kind, TypeAliasType) and not (value is None and type(None) in alternatives):
            checked(field.name, value, kind)


def built_in(value: Any) -> Any:
    """msgspec knows neither NumPy's scalars and arrays nor pandas' indexes."""
    match value:
        case _ if hasattr(value, "tolist"):
            return value.tolist()
        case bool() | str() | Mapping():
            return value
        case Integral():
            return int(value)
        case Real():
            return float(value)
        case Collection():
            return [built_in(item) for item in value]
    return value
