"""From a table and the roles of its columns to rows that can be fitted."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from genmodel import table as tables
from genmodel.errors import GenmodelError, quoted
from genmodel.table import chronology
from genmodel.table.column import Column
from genmodel.table.rows import Rows, declared_codes, weights_of
from genmodel.table.screening import Screening
from genmodel.workflow import grouping
from genmodel.workflow.provenance import fingerprint
from genmodel.workflow.setup import NO_NEEDS, Needs, Setup


@dataclass(frozen=True, eq=False)
class Prepared:
    name: str
    target: str
    event: str | None
    summary: str
    columns: dict[str, Column]
    left_out: dict[str, str]
    notes: list[str]
    roles: dict[str, str]  # the table's spelling of the target and of each column that was given a role
    order: chronology.Order | None  # the order in time that was found, if none was given
    target_as_is: bool  # whether far values of the target were declared to be real
    fingerprint: str
    exposures: pd.Series | None  # of the table that is judged, if its weights hold more than them


def prepare(
    source: Any,
    setup: Setup,
    needs: Needs = NO_NEEDS,
) -> tuple[Prepared, Rows, np.ndarray | None, Rows | None]:
    """What is known of the table, its usable rows, their times and the test rows.

    Groups and times are the ones that were given, or else any that are found. A time column that was given is among
    the predictors as `Rows.trend`, for `trend.settled` to keep or drop.
    """
    if setup.target in setup.drop:
        raise GenmodelError(f"column {setup.target!r} is needed, and cannot be dropped")
    asked = {"target": setup.target, "weight": setup.weight, "group": setup.group, "time": setup.time}
    asked |= setup.columns()
    reading, drop = setup.reading.for_target(setup.target), [name for name in setup.drop if name not in asked.values()]
    with_levels = setup.reading_levels(reading, *needs.categories)
    may_have_keys = not setup.independent and setup.group is None
    table = tables.read(source, with_levels, drop=drop, kinds=needs.kinds, code_dropped=may_have_keys)
    table = _with_levels_seen(table, needs.kinds or {})
    roles = {role: table.find(name) for role, name in asked.items() if name is not None}
    needed = needs.columns([*table.columns, *drop])
    _require_apart(table, roles, needed, setup.drop, needs.trusted)

    keep = [table.find(name) for name in setup.keep]
    as_is = roles["target"] in keep
    target = _target(table, roles["target"], setup, as_is)
    if setup.population_rate is not None and not target.binary:
        raise GenmodelError(f"a population rate needs a target with two values, and {target.name!r} has more")
    if setup.cost is not None and setup.value is None and target.binary:
        raise GenmodelError("a cost needs a value to be set against: give what one event brings")
    screening, identifiers = _screened(table, target, roles.values(), keep, needed, needs)
    left_out = dict(screening.left_out)
    predictors = [name for name in table.frame.columns if name not in roles.values() and name not in left_out]
    predictors += dict.fromkeys(name for role, name in roles.items() if role in ("group", "time") and name in needed)
    trend = roles.get("time") if "time" in roles and table.columns[roles["time"]].kind != "category" else None
    if not (predictors or trend):
        reasons = "".join(f"; {name} is {why}" for name, why in list(left_out.items())[:3])
        raise GenmodelError(f"{table.name} has no column to predict {target.name!r} from{reasons}")
    left_out |= {name: f"the {role}" for role, name in roles.items() if role not in ("target", "offset")}
    left_out |= {name: "dropped" for name in setup.drop if name not in left_out}

    notes = [*table.notes, *target.notes, *screening.notes]
    parts = [(table, target)]
    if setup.test is not None:
        only = dict.fromkeys([*predictors, *roles.values()])
        test = tables.read(setup.test, reading, only=only, optional=identifiers, kinds=table.columns)
        parts.append((test, _test_target(test, target, as_is)))
        notes += [f"Test rows: {note}" for note in (*test.notes, *parts[1][1].notes)]
    groups = (
        grouping.given_groups([part.frame[roles["group"]] for part, _ in parts]) if "group" in roles else [None, None]
    )
    (rows, times), *others = (
        _rows(*part, predictors, setup, roles, codes, notes) for part, codes in zip(parts, groups)
    )
    test_rows, order = others[0][0] if others else None, None

    if not setup.independent and predictors:
        serials = table.frame[identifiers].loc[rows.frame.index]
        if may_have_keys and (
            found := grouping.found_groups(rows, serials, table.dropped, [*keep, *needed, *roles.values()])
        ):
            rows = replace(rows, frame=rows.frame.drop(columns=list(found.keys)), groups=found.groups)
            left_out |= dict.fromkeys(found.keys, "an identifier")
            notes.append(
                f"Rows that {found.reason} are not independent: the {len(rows):,} rows count as "
                f"{rows.unit_count:,} groups, and each group is held out whole."
            )
            if test_rows is not None:
                test_rows = grouping.new_rows(test_rows, test.frame.filter(identifiers), rows, notes)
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
    kind = None if rows.exposed else kind  # a weight times an exposure is a precision
    rows = replace(rows, weight_kind=kind, codes=declared_codes(table.columns), ordered=setup.orders(table, rows.frame))
    if setup.population_rate is not None:
        summary += f" Weighted to a population rate of {100 * setup.population_rate:g}%."
    digest = fingerprint(source, table.frame)
    exposures = parts[-1][0].frame[roles["exposure"]] if {"weight", "exposure"} <= roles.keys() else None
    known = Prepared(
        table.name,
        target.name,
        target.event,
        summary,
        table.columns,
        left_out,
        notes,
        roles,
        order,
        as_is,
        digest,
        exposures,
    )
    return known, rows, times, test_rows


def _screened(
    table: tables.Table,
    target: tables.Target,
    taken: Collection[str],
    keep: Collection[str],
    needed: Collection[str],
    needs: Needs,
) -> tuple[Screening, list[str]]:
    """What becomes of the columns that no role has `taken`, and those among them that only identify rows."""
    names = [name for name in table.frame.columns if name not in taken]
    kept = [name for name in (*keep, *(needed if needs.trusted else ())) if name in names]
    found = tables.screen(table.frame[names], target.values, binary=target.binary, keep=kept)
    left_out = {name: why for name, why in found.left_out.items() if name not in needed}
    identifiers = [name for name, why in left_out.items() if why not in ("empty", "constant")]
    if needs.kinds:
        known = {*needs.kinds, *needed, *left_out}
        left_out |= {name: "not in the model" for name in names if name not in known}
    suspects = {name: how for name, how in found.suspects.items() if name not in left_out}
    return replace(found, left_out=left_out, suspects=suspects), identifiers


def _with_levels_seen(table: tables.Table, kinds: Mapping[str, Column]) -> tables.Table:
    """Categories that were read as a model reads them, with the levels and counts of this table."""
    columns = dict(table.columns)
    for name in table.frame.select_dtypes("category").columns.intersection(list(kinds)):
        counts = dict.fromkeys(kinds[name].levels, 0) | table.frame[name].value_counts(sort=False).to_dict()
        columns[name] = replace(kinds[name], levels=tuple(counts), counts=tuple(counts.values()), named=())
    return replace(table, columns=columns)


def _require_apart(
    table: tables.Table, roles: dict[str, str], needed: Collection[str], drop: Sequence[str], trusted: bool
) -> None:
    """A column has one part to play, with few exceptions."""
    for role, name in roles.items():
        if role != "target" and name == roles["target"]:
            raise GenmodelError(f"column {name!r} cannot be both the target and the {role}")
    shared = ("offset", "group", "time") if trusted else ("offset",)
    for name in needed:
        if name in drop:
            raise GenmodelError(f"column {name!r} is needed, and cannot be dropped")
        if (spelling := table.find(name)) != name:
            raise GenmodelError(f"there is no column {name!r}: it is spelled {spelling!r}")
        if taken := [role for role in roles if roles[role] == name and role not in shared]:
            raise GenmodelError(f"column {name!r} is the {taken[0]}, and cannot be a predictor too")


def _target(table: tables.Table, name: str, setup: Setup, as_is: bool) -> tables.Target:
    target = tables.target(table, name, setup.positive, as_is=as_is)
    if not (option := setup.of_an_amount) and (target.binary or setup.offset is None):
        return target
    if setup.positive is not None or table.columns[name].kind == "category":
        raise GenmodelError(
            f"--{option} needs a target of counts or amounts, and {quoted(name)} is an event: leave --{option} out, "
            "or give the target as numbers, without --positive"
        )
    return tables.target(table, name, fitting=False, as_is=as_is)  # amounts, even if there are only two


def _test_target(test: tables.Table, target: tables.Target, as_is: bool) -> tables.Target:
    if target.binary:
        return tables.target(test, target.name, target.event, fitting=False, as_is=as_is)
    return tables.target(test, target.name, fitting=False, as_is=as_is)  # amounts, even if these rows have only two


def _rows(
    table: tables.Table,
    target: tables.Target,
    predictors: list[str],
    setup: Setup,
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
    return setup.applied(rows, table, usable, target.name), times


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
    if rows.exposed and rows.weights is not None:
        rate, total = (f"{float(f'{each:.4g}'):,.12g}" for each in (mean, rows.weights.sum()))
        return f"{name}: {count}. Target: {target.name} ({rate} for each unit of exposure, of {total} in all)."
    if target.binary:
        return f"{name}: {count}. Event: {target.name} = {target.event} ({weighted}{100 * mean:.3g}%)."
    return f"{name}: {count}. Target: {target.name} ({weighted}mean {float(f'{mean:.4g}'):,.12g})."
