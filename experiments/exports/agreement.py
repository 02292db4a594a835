"""Whether an engine's scores are the model's, and random formulas and awkward rows to try that on."""

import random
from collections.abc import Callable
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from genmodel.formula import PRIMITIVES, Clause, Formula, Node
from genmodel.formula.primitives import BUILT_IN
from genmodel.formula.spelling import TINY
from genmodel.formula.tree import call, column, constant, member, missing, steps, walk

TOLERANCE = 1e-9
_LIBRARY_FUNCTIONS = {"^", "log", "log1p", "slog", "exp", "sin", "cos", "tanh", "asin"}  # the others are exact


def differ(a: Any, b: Any) -> np.ndarray:
    """By more than the tolerance, both relative and absolute, or as a blank from a number."""
    with np.errstate(all="ignore"):
        return ~((np.abs(a - b) <= TOLERANCE * np.maximum(1, np.abs(b))) | (np.isnan(a) & np.isnan(b)))


def hangs_on_last_bit(formula: Formula, frame: pd.DataFrame, engine: str) -> np.ndarray:
    """The rows whose score moves when one value moves by as little as this engine may move it."""
    spreadsheet = engine in ("libreoffice", "sympy")  # one keeps 15 digits, and the other reorders the arithmetic
    scores = formula.evaluate(frame)
    leaves = [node for node in steps(formula.tree) if not node.args]
    given = dict(zip(leaves, formula.values(frame, leaves)))
    nudges: list[Callable[[Any], Any]] = [lambda x: np.nextafter(x, np.inf), lambda x: np.nextafter(x, -np.inf)]
    if spreadsheet:
        nudges = [lambda x, by=by: np.where((x % 1 == 0) & (abs(x) < 1e15), x, x * by) for by in (1 - 5e-15, 1 + 5e-15)]
    moved = np.zeros(len(frame), bool)
    for node in steps(formula.tree):
        if spreadsheet or node.op in _LIBRARY_FUNCTIONS:
            for nudge in nudges:
                moved |= differ(_evaluate(formula, given, {node}, nudge), scores)
    if engine in ("postgres", "libreoffice"):
        everywhere = set(steps(formula.tree))
        moved |= differ(_evaluate(formula, given, everywhere, lambda x: np.where(abs(x) < TINY, 0, x)), scores)
    return moved


def _evaluate(formula: Formula, given: dict[Node, Any], nudged: set[Node], nudge: Callable[[Any], Any]) -> Any:
    values: dict[Node, Any] = {}
    with np.errstate(all="ignore"):
        for node in steps(formula.tree):
            value = given.get(node)
            if node.args:
                args = [values[arg] for arg in node.args]
                value = PRIMITIVES[node.op].function(*args)
                value = np.where(np.isfinite(value) & ~np.isnan(args).any(axis=0), value, np.nan)
            value = nudge(value) if node in nudged else value
            clause = formula.clauses.get(node) if node.args else None
            if clause and clause.fill is not None:
                value = np.where(np.isnan(value), clause.fill, value)
            values[node] = np.clip(value, *clause.held) if clause and clause.held else value
    return values[formula.tree]


def compare(formula: Formula, frame: pd.DataFrame, scores: Any, engine: str) -> tuple[np.ndarray, int]:
    """The positions of the rows that an engine got wrong, and how many more differ only through a last bit."""
    rows = np.flatnonzero(differ(np.asarray(scores), formula.evaluate(frame)))
    excused = hangs_on_last_bit(formula, frame.iloc[rows], engine) if len(rows) else np.zeros(0, bool)
    return rows[~excused], int(excused.sum())


_CONSTANTS = (0, 1, -1, 2, 3, -2, 0.1, 0.5, -2.7, 1 / 3, 100000, 1e-7, 1e200)
_NUMBERS = (*_CONSTANTS, np.nan, np.nan, 0, 709, 710, -750, 1e-12, 1e-200, -1e-300, 1e154, 1e300, 1.5e308, -1.5e308)
_LEVELS = ("yes", "No", "a b", "É", "it's", "7")
_CELLS = (*_LEVELS, " YES ", "no", "A  B", " A b ", "é", "E", "new", "", " ", None)


def awkward_rows(count: int, seed: int = 0) -> pd.DataFrame:
    """Blanks, zeros, negatives, whole numbers, thresholds, huge and tiny values, and levels in other spellings."""
    rng = random.Random(seed)

    def number() -> float:
        return float(rng.choice(_NUMBERS) if rng.random() < 0.6 else round(rng.gauss(0, 3), 3))

    days = ("2020-01-01", "2020-01-03", "1969-12-31 18:00", "2031-05-17 10:20:30", None)
    return pd.DataFrame(
        {
            "x": [number() for _ in range(count)],
            "y": [number() for _ in range(count)],
            "n": [rng.choice((0, 1, 2, 4, -3, 100000, 2_000_000_000)) for _ in range(count)],
            "kind": pd.Series([rng.choice(_CELLS) for _ in range(count)], dtype=object),
            "day": pd.to_datetime([rng.choice(days) for _ in range(count)], format="ISO8601"),
        }
    )


def random_formulas(count: int, seed: int = 0) -> list[Formula]:
    """Formulas over `awkward_rows`, with clauses here and there. Each primitive in turn is at the root."""
    rng, ops = random.Random(seed), sorted(BUILT_IN)

    def grow(depth: int, op: str | None = None) -> Node:
        if op or (depth and rng.random() < 0.75):
            op = op or rng.choice([*ops, "+", "-", "*", "/"])
            return call(op, *(grow(depth - 1) for _ in range(PRIMITIVES[op].arity)))
        if (draw := rng.random()) < 0.65:
            return column(rng.choice(("x", "x", "y", "y", "n", "day")))
        if draw < 0.85:
            return constant(rng.choice(_CONSTANTS))
        if draw < 0.9:
            return missing(rng.choice(("x", "kind", "day")))
        return member("kind", rng.sample(_LEVELS, rng.randint(1, 3)))

    def clause(origin: date | None = None) -> Clause:
        low, high = sorted(map(float, rng.sample(_CONSTANTS, 2)))
        return Clause(origin, rng.choice((None, 0.0, 1.5, -4.0)), rng.choice((None, (low, high), (-10.0, 10.0))))

    formulas = []
    for i in range(count):
        tree, share = grow(rng.randint(1, 4), ops[i % len(ops)]), rng.choice((0, 0.2, 0.7))
        subjects = [node for node in walk(tree) if node.args or node.op == "column"]
        clauses = {node: clause() for node in subjects if rng.random() < share}
        clauses[column("day")] = clause(date(2020, 1, 1))
        if rng.random() < 0.6 and any(node.op == "in" for node in walk(tree)):
            clauses[column("kind")] = Clause(fill=rng.choice(("", "YES")))
        formulas.append(Formula(tree, {node: each for node, each in clauses.items() if each != Clause()}))
    return formulas
