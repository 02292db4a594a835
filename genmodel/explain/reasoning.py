"""A row's reasons: the columns that moved its score most, or only those that counted against it, in words."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd

from genmodel.errors import GenmodelError, quoted
from genmodel.explain.shapley import contributions, reference
from genmodel.formula import Clause, Node, printing, sums
from genmodel.formula.cells import level_key
from genmodel.formula.tree import call, coded, column, member, missing
from genmodel.record.model import ModelRecord
from genmodel.record.summaries import RARE_LEVEL, as_numbers, key
from genmodel.record.uses import codes_of, levels_of, quantities

type Direction = Literal["high", "low"]


@dataclass(frozen=True)
class Wording:
    """What is said of a column: the words of the first test that the row passes, or else `otherwise`."""

    cases: tuple[tuple[Node, str], ...]
    otherwise: str


@dataclass(frozen=True)
class Rules:
    """How reasons are ranked and worded. `score` and the exports both follow these."""

    model: ModelRecord
    k: int
    adverse: Direction | None = None  # which scores count against a row

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise GenmodelError(f"the number of reasons must be at least 1, not {self.k}")
        if self.adverse not in (None, "high", "low"):
            raise GenmodelError(f"say which scores are adverse, 'high' or 'low', not {quoted(self.adverse)}")

    @property
    def places(self) -> range:
        return range(1, min(self.k, len(self.model.formula.columns)) + 1)

    @cached_property
    def resolution(self) -> float:
        """Effects are ranked in whole multiples of this, so that no engine's rounding error decides a tie."""
        formula = self.model.formula
        edges = self.model.training.get("scores", {}).get(key(formula), {}).get("edges", [])
        spread = edges[-1] - edges[0] if len(edges) > 2 and not sums.split(formula.tree).exponential else 1.0
        return 10.0 ** (math.floor(math.log10(min(max(spread, 1e-200), 1e200))) - 10)

    @cached_property
    def wordings(self) -> dict[str, Wording]:
        row = reference(self.model)
        return {name: self._wording(name, row[name]) if self.adverse else Wording((), name) for name in row}

    def _wording(self, name: str, typical: object) -> Wording:
        formula, cases = self.model.formula, [(missing(name), f"{name} not supplied")]
        if levels := levels_of(formula).get(name):
            named = {level_key(level): level for level in reversed(levels) if level_key(level)}
            cases += [(member(name, [level]), f"{name} is {level}") for level in reversed(named.values())]
            unusual = "is an unlisted level" if typical in (None, RARE_LEVEL) else f"is not {typical}"
            return Wording(tuple(cases), f"{name} {unusual}")
        codes = codes_of(formula).get(name, ())
        cases += [(coded(name, code), f"{name} has the code {printing.number(code)}") for code in codes]
        if name not in quantities(formula) or typical is None:
            return Wording(tuple(cases), f"{name} supplied")
        middle, clause = self.model.training["columns"][name]["typical"], formula.clauses.get(column(name), Clause())
        words = "higher than typical", "lower than typical"
        if clause.origin:
            middle -= float(as_numbers(np.datetime64(clause.origin)))
            words = "later than typical", "earlier than typical"
        elif self.model.columns[name].notation == "flag":
            words = "is 1", "is 0"
        cases.append((call(">", column(name), middle), f"{name} {words[0]}"))
        return Wording(tuple(cases), f"{name} {words[1]}")


def reasons(model: ModelRecord, frame: pd.DataFrame, k: int = 3, adverse: Direction | None = None) -> pd.DataFrame:
    """For each row of a typed frame, the `k` columns that moved its score most, up or down, and by how much.

    With `adverse`, only those that moved it that way, each with what about its cell did so.
    """
    rules = Rules(model, k, adverse)
    effects, rows = contributions(model.formula, frame, reference(model)).to_numpy(), np.arange(len(frame))
    sizes = np.abs(effects, order="C") if adverse is None else np.multiply(effects, _sign(adverse), order="C")
    with np.errstate(over="ignore"):
        sizes /= rules.resolution
    sizes += 0.5
    np.nan_to_num(np.floor(sizes, out=sizes), copy=False)
    words, codes = _words(rules, frame)
    table = {}
    for place in rules.places:
        top = sizes.argmax(axis=1)
        moved = sizes[rows, top] > 0
        table[f"reason_{place}"] = pd.Categorical.from_codes(np.where(moved, codes[top, rows], -1), words)
        table[f"effect_{place}"] = np.where(moved, effects[rows, top], np.nan)
        sizes[rows, top] = 0
    return pd.DataFrame(table, index=frame.index)


def _sign(adverse: Direction) -> int:
    return 1 if adverse == "high" else -1


def _words(rules: Rules, frame: pd.DataFrame) -> tuple[pd.Index, np.ndarray]:
    """All that can be said, and for each column and row which of it applies."""
    words: dict[str, int] = {}
    codes = np.empty((len(rules.wordings), len(frame)), dtype=np.int32)
    for said, wording in zip(codes, rules.wordings.values()):
        said[:] = words.setdefault(wording.otherwise, len(words))
        for test, text in reversed(wording.cases):
            said[rules.model.formula.values(frame, [test])[0] == 1] = words.setdefault(text, len(words))
    return pd.Index(list(words), dtype=str), codes
