"""Reading a plan, and finding its mistakes before anything runs."""

import difflib
import inspect
import pickle
import runpy
import tomllib
import warnings
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve.options import Count, Objective
from genmodel.evolve.validation import built_in, check_fields, checked
from genmodel.formula.primitives import PRIMITIVES
from genmodel.runner import methods
from genmodel.runner.data import Data, row_fields
from genmodel.runner.fingerprint import resolved
from genmodel.runner.pickling import PickledMethod
from genmodel.runner.trial import Method
from genmodel.table.options import ReadOptions
lazy from genmodel.workflow.preparation import prepare
lazy from genmodel.workflow.setup import Setup

BASELINE = "linear"
MOST_SEEDS = 100_000
_METHODS: dict[str, Method] = {"evolve": methods.evolve, BASELINE: methods.linear}

type Seeds = Annotated[
    Annotated[int, Meta(ge=1)] | Annotated[list[Annotated[int, Meta(ge=0, lt=2**32)]], Meta(min_length=1)],
    "a count, or a list of whole numbers from 0 up",
]
type Holdout = Annotated[float, Meta(gt=0, lt=1), "a share of the rows, such as 0.3"]
type Flag = Annotated[bool, "true or false"]
type Name = Annotated[str, "the name of a column"]
type NameOrNames = Annotated[str | tuple[str, ...], "a name or a list of names"]
type Values = Annotated[str | int | float | list[str | int | float], "a word or a number, or a list of them"]


@dataclass(frozen=True)
class _Keys:
    """The top level of a plan."""

    data: Any = frozendict()
    settings: Any = frozendict(default={})
    seeds: Any = 5
    holdout: Holdout = 0.3
    threads: Count = 1
    baseline: Flag = True
    measure: Name = "gini"
    code: Any = None

    def __post_init__(self) -> None:
        check_fields(self)
        if not isinstance(self.code, str | Path | None):
            raise GenmodelError(f"code must be a Python file, not {self.code!r}: a column's codes go in [data.NAME]")


@dataclass(frozen=True)
class _Roles:
    """The keys of a data section that say what its columns mean."""

    target: Name
    positive: Any = None
    drop: NameOrNames = ()
    keep: NameOrNames = ()
    weight: Name | None = None
    weight_kind: Any = None
    group: Name | None = None
    independent: Flag = False
    population_rate: Any = None
    exposure: Name | None = None
    offset: Name | None = None
    sigma: Name | None = None
    family: Any = None
    ordered: Any = ()


@dataclass(frozen=True)
class Plan:
    data: dict[str, Data]
    settings: dict[str, PickledMethod]
    seeds: list[int]
    holdout: float
    threads: int
    measure: str  # the column that the summary is about
    depths: list[float]  # at which lift is recorded
    files: list[Any]  # that it was read from


def read_plan(source: str | Path | Mapping[str, Any]) -> Plan:
    """Paths in a plan file are taken from the file's folder."""
    if isinstance(source, Mapping):
        return _check(source, None)
    with within(str(source)):
        try:
            entries = tomllib.loads(Path(source).read_text("utf-8-sig"))
        except OSError as error:
            raise GenmodelError(f"cannot read the plan: {error.strerror}") from None
        except ValueError as error:
            raise GenmodelError(f"not a TOML file in UTF-8: {error}") from None
        return _check(entries, Path(source))


@contextmanager
def within(place: str) -> Iterator[None]:
    try:
        yield
    except GenmodelError as error:
        raise GenmodelError(f"{place}: {error}") from error


def require_known(kind: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise GenmodelError(f"unknown {kind} {name!r}: {hint}")


def _check(given: Mapping[str, Any], file: Path | None) -> Plan:
    require_known("key", given, _names(_Keys))
    plan, folder = _Keys(**given), file.parent if file else Path()
    seeds = _seeds(plan.seeds)
    code_file = None if plan.code is None else folder / plan.code
    code = {} if code_file is None else _load(code_file)

    entries = _sections("settings", plan.settings)
    if plan.baseline and entries.setdefault(BASELINE, {"method": BASELINE}) != {"method": BASELINE}:
        raise GenmodelError(f"the setting name {BASELINE!r} is the baseline's: choose another")
    if not entries:
        raise GenmodelError("the plan has no settings")
    settings = {}
    for name, entry in entries.items():
        with within(f"settings.{name}"):
            settings[name] = _setting(entry, code, folder)

    data, sections = {}, _sections("data", plan.data)
    for name, entry in sections.items():
        with within(f"data.{name}"):
            data[name] = entry if isinstance(entry, Data) else _data(entry, folder)
    if not data:
        raise GenmodelError("the plan has no data: add a section [data.NAME] with a file and a target")

    searches = {name: options for name, (method, options) in settings.items() if method is methods.evolve}
    for name, options in searches.items():
        for data_name, rows in data.items():
            with within(f"settings.{name} on data.{data_name}"):
                _check_columns(options, rows)
    own_methods = any(method not in _METHODS.values() for method, _ in settings.values())
    depths = sorted({0.1, 0.2, *(options["depth"] for options in searches.values() if "depth" in options)})
    if not own_methods:  # which may bring columns of their own
        amounts = ["rmse"] if not all(rows.binary for rows in data.values()) else []
        require_known("measure", [plan.measure], ["gini", *amounts, *map(lift_name, depths), "size", "seconds"])
    pickled = {}
    for name, setting in settings.items():
        with within(f"settings.{name}"):
            pickled[name] = _pickled(*setting)
    tables = [_source(entry, folder) for entry in sections.values() if not isinstance(entry, Data)]
    files = [file, code_file, *tables]
    return Plan(data, pickled, seeds, float(plan.holdout), int(plan.threads), plan.measure, depths, files)


def _names(record: Any) -> list[str]:
    return [field.name for field in fields(record)]


def lift_name(depth: float) -> str:
    return f"lift_{100 * depth:g}"


def _seeds(given: Any) -> list[int]:
    seeds = checked("seeds", given, Seeds)
    if isinstance(seeds, int):
        if seeds > MOST_SEEDS:
            raise GenmodelError(
                f"seeds = {seeds} asks for that many seeds, and the limit is {MOST_SEEDS:,}; for one, write [{seeds}]"
            )
        return list(range(seeds))
    if len(set(seeds)) < len(seeds):
        raise GenmodelError("a seed is listed twice")
    return seeds


def _sections(kind: str, given: Any) -> dict[str, Any]:
    if not (isinstance(given, Mapping) and all(isinstance(entry, Mapping | Data) for entry in given.values())):
        raise GenmodelError(f"{kind} must be named sections, such as [{kind}.first]")
    return {str(name): entry for name, entry in given.items()}


def _load(path: Path) -> dict[str, Any]:
    """Run the plan's Python file, for the functions that it defines and the primitives that it registers."""
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise GenmodelError(f"cannot load the code {path}: {type(error).__name__}: {error}") from error


def _defined(code: dict[str, Any], name: Any) -> Any:
    """What the plan's code calls `name`, if anything."""
    try:
        return resolved(code, name) if isinstance(name, str) and name in code else None
    except ImportError as error:
        raise GenmodelError(f"cannot import {name}: {error}") from error


def _function(kind: str, given: Any, code: dict[str, Any], ours: Mapping[str, Method]) -> Any:
    """A function that is given as itself or by its name."""
    found = given if callable(given) else ours.get(str(given)) or _defined(code, given)
    if not callable(found):
        known = [*(name for name, value in code.items() if callable(value)), *ours]
        require_known(kind, [str(given)], known or ["those in the plan's code"])
    return found


def _setting(entry: Mapping[str, Any], code: dict[str, Any], folder: Path) -> tuple[Any, dict[str, Any]]:
    options = dict(entry)
    method = _function("method", options.pop("method", "evolve"), code, _METHODS)
    if method is not methods.evolve:
        try:
            inspect.signature(method).bind(None, **options)
        except TypeError as error:
            raise GenmodelError(f"the method cannot be called with these options: {error}") from None
        return method, options
    require_known("option", options, methods.SEARCH_OPTIONS)
    for name in ("customize", "callback"):
        if options.get(name) is not None:
            options[name] = _function(f"function for {name}", options[name], code, {})
    if isinstance(objective := _defined(code, options.get("objective")), Objective):
        options["objective"] = objective
    if options.get("checkpoint") is not None:
        options["checkpoint"] = str(folder / str(options["checkpoint"]))
    if (primitives := methods.method_of(options).options.primitives) is not None:
        require_known("primitive", primitives, PRIMITIVES)
    return method, options


def _check_columns(given: dict[str, Any], data: Data) -> None:
    method = methods.method_of(given)
    require_known("column", method.columns(list(data.frame)), list(data.frame))
    if method.options.objective == "auc" and not data.binary:
        raise GenmodelError("the objective auc needs a binary target")


def _source(entry: Mapping[str, Any], folder: Path) -> Any:
    return folder / Path(entry["file"]).expanduser() if isinstance(entry["file"], str | Path) else entry["file"]


def _data(entry: Mapping[str, Any], folder: Path) -> Data:
    """The table as `genmodel fit` would take it: without counters and identifiers, and refused if it leaks."""
    require_known("key", entry, ["file", "seeds", *_names(_Roles), *_names(ReadOptions)])
    for name in ("file", "target"):
        if name not in entry:
            raise GenmodelError(f"{name} is missing")
    roles = {name: entry[name] for name in _names(_Roles) if name in entry}
    check_fields(_Roles(**roles))
    setup = Setup(**roles, reading=_reading(entry))
    table, rows, *_ = prepare(_source(entry, folder), setup)
    notes = [note for note in table.notes if "the latest rows judge" not in note]
    if table.order:
        notes.append("The rows look like a time series. Splits are random, so held-out figures will be too good.")
    asked = ("dropped", "the weight", "the group", "the exposure", "the sigma")
    for note in notes + [f"left out {name}, {why}" for name, why in table.left_out.items() if why not in asked]:
        warnings.warn(f"{table.name}: {note}", GenmodelWarning, stacklevel=2)
    seeds = _seeds(entry["seeds"]) if "seeds" in entry else None
    columns = {name: table.columns[name] for name in (*rows.frame, *table.roles.values()) if name != table.target}
    remembered = {role: name for role, name in table.roles.items() if role != "target"}
    remembered |= {name: getattr(setup, name) for name in ("weight_kind", "population_rate")}
    return Data(**row_fields(rows), seeds=seeds, names=(table.target, table.event), columns=columns, roles=remembered)


def _reading(entry: Mapping[str, Any]) -> ReadOptions:
    options: dict[str, Any] = {}
    for field in fields(ReadOptions):
        if field.name not in entry:
            continue
        if field.default == ():  # an option that the command line repeats: one word or number, or a list of them
            values = checked(field.name, entry[field.name], Values)
            options[field.name] = list(map(str, values if isinstance(values, list) else [values]))
        else:
            try:
                options[field.name] = msgspec.convert(built_in(entry[field.name]), field.type)
            except msgspec.ValidationError as error:
                raise GenmodelError(f"{field.name} cannot be {entry[field.name]!r}: {error}") from None
    return ReadOptions(**options)


def _pickled(method: Method, options: dict[str, Any]) -> PickledMethod:
    try:
        return PickledMethod(method, options)
    except ImportError as error:
        raise GenmodelError(f"the method needs a package that is not installed: {error}") from error
    except (TypeError, pickle.PicklingError) as error:
        raise GenmodelError(f"cannot be sent to a worker: {error}") from error
