"""The layout of a model file, and the check of each field's type and range."""

import math
import re
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from genmodel.errors import GenmodelError, quoted
from genmodel.formula.custom import Definition
from genmodel.record.constants import Constants
from genmodel.record.model import Roles
from genmodel.record.noise import Noise
from genmodel.table.column import Column

Number = Annotated[float, Meta(ge=-1.7976931348623157e308, le=1.7976931348623157e308)]  # so neither NaN nor infinite
Share = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[float, Meta(ge=0, le=1e18)]
RowCount = Annotated[float, Meta(ge=1, le=1e18)]
_DATE_LIMIT = 4_000_000  # days from 1970: past the year 9999
_SLACK = 0.01  # in a sum of shares, each of which is rounded


class Calibration(Struct):
    intercept: Number
    slope: Number
    floor: Number | None = None


class Version(Struct):
    formula: str
    calibration: Calibration
    measures: dict[str, Number | None]


class Withheld(Struct):
    levels: Annotated[int, Meta(ge=1)]
    share: Share


class Blank(Struct):
    """The summary of a column or score that had no value but blanks and codes."""

    blank: Share
    typical: None


class Levels(Struct):
    blank: Share
    typical: str
    rows: Count
    levels: dict[str, Share]
    unseen: Share
    withheld: Withheld | msgspec.UnsetType = msgspec.UNSET

    def __post_init__(self) -> None:
        if sum(self.levels.values()) > 1 + _SLACK:
            raise ValueError("the shares of its levels add up to more than 1")


class Spread(Struct):
    blank: Share
    typical: Number
    rows: Count
    edges: list[Number]
    shares: list[Share]
    range: tuple[Number, Number] | msgspec.UnsetType = msgspec.UNSET
    bulk: tuple[Number, Number] | msgspec.UnsetType = msgspec.UNSET
    codes: list[tuple[Number, Share]] = []
    at: dict[str, Number] = {}

    def __post_init__(self) -> None:
        if len(self.shares) != len(self.edges) + 1 or abs(sum(self.shares) - 1) > _SLACK:
            raise ValueError("it needs one more share than edges, and shares that add up to 1")
        if any(list(values) != sorted(values) for values in (self.edges, self.range or (), self.bulk or ())):
            raise ValueError("its edges and its range must rise")


class Accuracy(Struct):
    gini: Annotated[float, Meta(ge=-1.001, le=1.001)]
    rows: RowCount
    basis: str


class Offsets(Struct):
    gini: Annotated[float, Meta(ge=-2.001, le=2.001)]
    bias: Number


class Summaries(Struct):
    rows: RowCount | msgspec.UnsetType = msgspec.UNSET
    columns: dict[str, Any] = {}
    scores: dict[str, Any] = {}


class Unweighted(Summaries):
    offsets: dict[str, Any] = {}


class Training(Summaries):
    accuracy: dict[str, Any] = {}
    detrended: dict[str, Any] = {}
    deviance: dict[str, Number] = {}
    event_share: Share = 0.0
    negative: bool = False  # whether any outcome was
    unweighted: Unweighted | msgspec.UnsetType = msgspec.UNSET


class Document(Struct):
    """Entries of mappings are left as `Any` and checked one by one, so that an error can name the key."""

    formula: str
    target: str | None
    event: str | None
    calibration: Calibration
    columns: dict[str, Any]
    front: list[Version]
    baseline: Version | None
    training: dict[str, Any]
    seed: int | None
    versions: dict[str, str]
    roles: Roles = Roles()
    primitives: dict[str, Any] = {}
    constants: dict[str, Any] = {}  # by the formula's key, so that those of a formula that was edited are dropped
    noise: dict[str, Any] = {}
    fingerprint: str | None = None


def parsed[T](value: Any, shape: type[T], field: str = "") -> T:
    """`value`, which is plain JSON, as a `shape`. `field` is the path to it in the file."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        path = re.sub(r"\[(\d+)\]", r".\1", path.removesuffix("`").replace("[...]", ""))
        if absent := re.fullmatch(r"Object missing required field `(.*)`", problem):
            raise missing(f"{field}{path}.{absent[1]}") from None
        raise invalid(field + path, "expected a finite number" if "e+308" in problem else problem) from None


def missing(field: str) -> GenmodelError:
    return GenmodelError(f"the model's field {quoted(field.lstrip('.'))} is missing")


def invalid(field: str, problem: str) -> GenmodelError:
    problem = problem[0].lower() + problem[1:200].replace("`", "")
    return GenmodelError(f"the model's field {quoted(field.lstrip('.'))} is not valid: {problem}")


def definitions(document: Document) -> dict[str, Definition]:
    return {name: parsed(each, Definition, f"primitives.{name}") for name, each in document.primitives.items()}


def columns(document: Document) -> dict[str, Column]:
    found = {name: parsed(each, Column, f"columns.{name}") for name, each in document.columns.items()}
    for name, column in found.items():
        if column.levels and column.kind != "category":
            raise invalid(f"columns.{name}", "only a category has levels")
        parsed(column.codes, list[Number], f"columns.{name}.codes")
    return found


def constants(document: Document) -> dict[str, Constants]:
    return {key: parsed(each, Constants, f"constants.{key}") for key, each in document.constants.items()}


def noise(document: Document, columns: dict[str, Column]) -> dict[str, Noise]:
    found = {key: parsed(each, Noise, f"noise.{key}") for key, each in document.noise.items()}
    for key, each in found.items():
        curves = filter(None, (each.prediction, each.exposure, each.zeros, *each.numbers.values()))
        numbers = [number for curve in curves for number in (*curve.knots, *curve.values, curve.blank)]
        numbers += [number for levels in each.levels.values() for number in levels.values()]
        if not all(map(math.isfinite, (*numbers, *each.below, *each.above, each.growth))):
            raise invalid(f"noise.{key}", "expected finite numbers")
        for name in (*each.numbers, *each.levels):
            if name not in columns or (columns[name].kind == "category") == (name in each.numbers):
                raise invalid(f"noise.{key}", f"the model has no column {quoted(name)} of that kind")
    return found


def require_valid_roles(roles: Roles, columns: dict[str, Column], binary: bool) -> None:
    if roles.exposure in columns and columns[roles.exposure].kind != "number":
        raise invalid("roles.exposure", "it must be a column of numbers")
    if roles.population_rate is not None and not (binary and 0 < roles.population_rate < 1):
        raise invalid("roles.population_rate", "it must be between 0 and 1, and the model must have an event")
    if roles.power is not None and not 1 <= roles.power <= 2:
        raise invalid("roles.power", "it must be between 1 and 2")
    if binary and (roles.exposure is not None or roles.family is not None):
        raise invalid("roles", "a model of an event has neither an exposure nor a family")


def require_valid_training(training: dict[str, Any], columns: dict[str, Column]) -> None:
    """Summaries stay plain JSON in memory. Any of them may be absent, but those that are there must be whole."""
    if not training:
        return
    whole = parsed(training, Training, "training")
    _require_valid_summaries(whole, columns, "training")
    for field, entries in ("accuracy", whole.accuracy), ("detrended", whole.detrended):
        for key, each in entries.items():
            parsed(each, Accuracy, f"training.{field}.{key}")
    if whole.unweighted:
        _require_valid_summaries(whole.unweighted, columns, "training.unweighted")
        for key, each in whole.unweighted.offsets.items():
            parsed(each, Offsets, f"training.unweighted.offsets.{key}")


def _require_valid_summaries(summaries: Summaries, columns: dict[str, Column], field: str) -> None:
    for name, each in summaries.columns.items():
        if name in columns:
            _summary(each, columns[name].kind, f"{field}.columns.{name}")
    for key, each in summaries.scores.items():
        summary = _summary(each, "number", f"{field}.scores.{key}")
        for name, value in summary.at.items() if isinstance(summary, Spread) else ():
            kind = columns[name].kind if name in columns else "category"
            if kind == "category" or (kind == "date" and abs(value) > _DATE_LIMIT):
                raise invalid(f"{field}.scores.{key}.at.{name}", "it must be a value of a column of numbers or dates")


def _summary(value: Any, kind: Literal["number", "category", "date"], field: str) -> Struct:
    if isinstance(value, dict) and value.get("typical") is None:
        return parsed(value, Blank, field)
    if kind == "category":
        return parsed(value, Levels, field)
    summary = parsed(value, Spread, field)
    if kind == "date" and max(map(abs, (summary.typical, *(summary.range or ())))) > _DATE_LIMIT:
        raise invalid(field, "its dates are out of range")
    return summary
