"""From a table and the roles of its columns to rows that can be fitted."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from genmodel import table as tables
from genmodel.errors import GenmodelError, quoted
from genmodel.formula import cells
from genmodel.table import chronology, repeats
from genmodel.table.column import Column
from genmodel.table.options import ReadOptions
from genmodel.table.rows import Rows, declared_codes, require_weight_kind, weights_of


@dataclass(frozen=True)
class Setup:
    """What the columns mean, how the rows were drawn, and what acting on a row is worth."""

    target: str
    positive: Any = None
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    weight: str | None = None
    group: str | None = None
    time: str | None = None
    test: Any = None
    population_rate: float | None = None
    cost: float | None = None
    value: float | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    weight_kind: Literal["count", "relative"] | None = None
    independent: bool = False  # True stops the search for copies, keys and time order

    def __post_init__(self) -> None:
        for name in ("drop", "keep"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for name, top in (("population_rate", 1), ("cost", np.inf), ("value", np.inf)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 0 < float(value) < top):
                wanted = "a share between 0 and 1, such as 0.02" if top == 1 else "a number above 0"
                raise GenmodelError(f"{name} must be {wanted}, not {value!r}")
        require_weight_kind(self.weight_kind)
        if self.weight_kind is not None and self.weight is None:
            raise GenmodelError("a kind of weight needs weights: name their column with --weight")
        if self.value is not None and self.cost is None:
            raise GenmodelError("a value needs a cost to be set against: give the cost of acting on one row")
        if self.time is not None and self.test is not None:
            raise GenmodelError("give a time column or a test file, not both: each says which rows are judged")


@dataclass(frozen=True, eq=False)
class Prepared:
    name: str
    target: str
    event: str | None
    summary: str
    columns: dict[str, Column]
    left_out: dict[str, str]
    notes: list[str]
    roles: dict[str, str]  # the table's spelling of the target, weight, group and time, as far as they were given
    order: chronology.Order | None  # the order in time that was found, if none was given
    target_as_is: bool  # whether far values of the target were declared to be real


def prepare(
    source: Any, setup: Setup, needed: Collection[str] = ()
) -> tuple[Prepared, Rows, np.ndarray | None, Rows | None]:
    """What is known of the table, its usable rows, their times and the test rows. `needed` must be predictors.

    Groups and times are the ones that were given, or else any that are found. A time column that was given is among
    the predictors as `Rows.trend`, for `trend.settled` to keep or drop.
    """
    if clash := [name for name in (setup.target, *needed) if name in setup.drop]:
        raise GenmodelError(f"column {clash[0]!r} is needed, and cannot be dropped")
    asked = {"target": setup.target, "weight": setup.weight, "group": setup.group, "time": setup.time}
    reading = setup.reading.for_target(setup.target)
    table = tables.read(source, reading, drop=[name for name in setup.drop if name not in asked.values()])
    roles = {role: table.find(name) for role, name in asked.items() if name is not None}
    for role, name in roles.items():
        if role != "target" and name == roles["target"]:
            raise GenmodelError(f"column {name!r} cannot be both the target and the {role}")
    for name in needed:
        if (spelling := table.find(name)) != name:
            raise GenmodelError(f"there is no column {name!r}: it is spelled {spelling!r}")
        if taken := [role for role in roles if roles[role] == name]:
            raise GenmodelError(f"column {name!r} is the {taken[0]}, and cannot be a predictor too")

    keep = [table.find(name) for name in setup.keep]
    as_is = roles["target"] in keep
    target = tables.target(table, roles["target"], setup.positive, as_is=as_is)
    if setup.population_rate is not None and not target.binary:
        raise GenmodelError(f"a population rate needs a target with two values, and {target.name!r} has more")
    if setup.cost is not None and setup.value is None and target.binary:
        raise GenmodelError("a cost needs a value to be set against: give what one event brings")
    predictors = [name for name in table.frame.columns if name not in roles.values()]
    kept = [name for name in keep if name in predictors]
    screening = tables.screen(table.frame[predictors], target.values, binary=target.binary, keep=kept)
    left_out = {name: why for name, why in screening.left_out.items() if name not in needed}
    identifiers = [name for name, why in left_out.items() if why not in ("empty", "constant")]
    predictors = [name for name in predictors if name not in left_out]
    trend = roles.get("time") if "time" in roles and table.columns[roles["time"]].kind != "category" else None
    if not (predictors or trend):
        reasons = "".join(f"; {name} is {why}" for name, why in list(left_out.items())[:3])
        raise GenmodelError(f"{table.name} has no column to predict {target.name!r} from{reasons}")
    left_out |= {name: f"the {role}" for role, name in roles.items() if role != "target"}
    left_out |= {name: "dropped" for name in setup.drop if name not in left_out}

    notes = [*table.notes, *target.notes, *screening.notes]
    parts = [(table, target)]
    if setup.test is not None:
        only = [*predictors, *dict.fromkeys(roles.values())]
        test = tables.read(setup.test, reading, only=only, optional=identifiers, kinds=table.columns)
        parts.append((test, _test_target(test, target, as_is)))
        notes += [f"Test rows: {note}" for note in (*test.notes, *parts[1][1].notes)]
    groups = _groups([part.frame[roles["group"]] for part, _ in parts]) if "group" in roles else [None, None]
    (rows, times), *others = (_rows(*part, predictors, roles, codes, notes) for part, codes in zip(parts, groups))
    test_rows, order = others[0][0] if others else None, None

    if not setup.independent and predictors:
        serials = table.frame[identifiers].loc[rows.frame.index]
        if "group" not in roles and (found := repeats.find(rows, serials, [*keep, *needed])):
            rows = replace(rows, frame=rows.frame.drop(columns=list(found.keys)), groups=found.groups)
            left_out |= dict.fromkeys(found.keys, "an identifier")
            notes.append(
                f"Rows that {found.reason} are not independent: the {len(rows):,} rows count as "
                f"{rows.unit_count:,} groups, and each group is held out whole."
            )
            if test_rows is not None:
                test_rows = _new_rows(test_rows, test.frame.filter(identifiers), rows, notes)
        if times is None and test_rows is None and (order := chronology.find(rows, serials, keep)):
            times = order.times
            notes.append(
                f"Neighbours {f'in {quoted(order.column)}' if order.column else 'in the file'} have alike targets, "
                "as in a time series, so the latest rows judge. If the rows are independent, give --independent."
            )
    replace(
        screening, leaks={name: how for name, how in screening.leaks.items() if name not in left_out}
    ).stop_on_leak()
    if trend:
        rows = replace(rows, frame=rows.frame.assign(**{trend: table.frame[trend]}), trend=trend)

    summary = _summary(table.name, rows, target)
    # Weights that only restore a population's rate count nobody.
    kind = "relative" if setup.population_rate and not setup.weight else setup.weight_kind
    rows, test_rows = (_at_rate(part, setup.population_rate) for part in (rows, test_rows))
    rows = replace(rows, weight_kind=kind, codes=declared_codes(table.columns))
    if setup.population_rate is not None:
        summary += f" Weighted to a population rate of {100 * setup.population_rate:g}%."
    known = Prepared(
        table.name, target.name, target.event, summary, table.columns, left_out, notes, roles, order, as_is
    )
    return known, rows, times, test_rows


def _new_rows(test: Rows, identifiers: pd.DataFrame, fitted: Rows, notes: list[str]) -> Rows:
    """The test rows of a table that repeats itself: without copies of fitted rows, and in groups of their own."""
    if repeats.are_copies(fitted.sample(50_000, 0)):
        both = repeats.combinations(pd.concat([fitted.frame, test.frame[fitted.frame.columns]], ignore_index=True))
        seen = np.isin(both[len(fitted) :], both[: len(fitted)])
        if seen.all():
            raise GenmodelError("every test row is a copy of a row to fit, so none could judge: leave --test out")
        if seen.any():
            notes.append(f"Test rows: {seen.sum():,} are copies of fitted rows, and are not judged.")
            test = test.take(np.flatnonzero(~seen))
    found = repeats.find(test, identifiers.loc[test.frame.index])
    return replace(test, groups=fitted.unit_count + found.groups) if found else test


def _test_target(test: tables.Table, target: tables.Target, as_is: bool) -> tables.Target:
    if target.binary:
        return tables.target(test, target.name, target.event, fitting=False, as_is=as_is)
    return tables.target(test, target.name, fitting=False, as_is=as_is)  # amounts, even if these rows have only two


def _rows(
    table: tables.Table,
    target: tables.Target,
    predictors: list[str],
    roles: dict[str, str],
    groups: np.ndarray | None,
    notes: list[str],
) -> tuple[Rows, np.ndarray | None]:
    usable, weights, times = target.keep, None, None
    if "weight" in roles:
        weights = weights_of(table.frame[roles["weight"]], usable)
        if weightless := np.count_nonzero(usable & (weights == 0)):
            notes.append(f"{weightless:,} rows of {table.name} have a weight of 0, and are left out.")
        usable = usable & (weights > 0)
    if name := roles.get("time"):
        if (times := chronology.as_times(table.frame[name])) is None:
            raise GenmodelError(f"the time column {name!r} must hold dates, numbers or periods such as 2024Q1")
        if timeless := np.count_nonzero(usable & np.isnan(times)):
            notes.append(f"{timeless:,} rows have no {name}, and are left out.")
        usable = usable & ~np.isnan(times)
        times = times[usable]
    rows = Rows(table.frame[predictors], target.values, target.binary, weights, groups)
    rows = rows if usable.all() else rows.take(np.flatnonzero(usable))
    if not (len(rows) and np.ptp(rows.target)):
        raise GenmodelError(
            f"there is nothing to rank: {target.name!r} does not vary in the usable rows of {table.name}"
        )
    return rows, times


def _groups(keys: list[pd.Series]) -> list[Any]:
    """Codes that agree between the tables. A row with no key is a group of its own."""
    if isinstance(keys[0].dtype, pd.CategoricalDtype) and len(keys) > 1:
        keys = [key.map(cells.level_key, na_action="ignore") for key in keys]
    codes = pd.factorize(pd.concat(keys))[0]
    codes[codes < 0] = codes.max() + 1 + np.arange(np.count_nonzero(codes < 0))
    return np.split(codes, [len(keys[0])])


def _at_rate(rows: Any, rate: float | None) -> Any:
    """Rows reweighted so that events have the population's share, the total weight staying as it was."""
    if rows is None or rate is None:
        return rows
    seen = np.average(rows.target, weights=rows.weights)
    scale = np.where(rows.target > 0, rate / seen, (1 - rate) / (1 - seen))
    return replace(rows, weights=scale if rows.weights is None else scale * rows.weights)


def _summary(name: str, rows: Rows, target: tables.Target) -> str:
    name, mean = name.replace("the table", "The table"), np.average(rows.target, weights=rows.weights)
    count = f"{len(rows):,} rows" + ("" if rows.groups is None else f" in {rows.unit_count:,} groups")
    weighted = "" if rows.weights is None else "weighted "
    if target.binary:
        return f"{name}: {count}. Event: {target.name} = {target.event} ({weighted}{100 * mean:.3g}%)."
    return f"{name}: {count}. Target: {target.name} ({weighted}mean {float(f'{mean:.4g}'):,.12g})."
