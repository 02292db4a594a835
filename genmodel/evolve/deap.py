"""For a DEAP loop of your own: our primitives and fast evaluation for its trees, and formulas from them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from deap import gp

from genmodel import table
from genmodel.errors import GenmodelError
from genmodel.evolve.fit import objectives
from genmodel.evolve.options import Objective, Options
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import Individual, genes, primitive_set, tree_of
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula
from genmodel.table.rows import Rows

__all__ = ["Individual", "Problem", "from_tree", "to_tree"]


def to_tree(formula: Formula) -> gp.PrimitiveTree:
    """A formula's expression; its clauses are left behind."""
    return gp.PrimitiveTree(genes(formula.tree))


def from_tree(tree: Sequence[Any]) -> Formula:
    """Any `gp.PrimitiveTree` whose primitives go by our names, or by `add`, `sub`, `mul`, `div` and `pow`."""
    return Formula(tree_of(tree))


class Problem:
    """A table and an objective: `pset` to build trees from, `evaluate` to register, `formula` for the winner."""

    def __init__(
        self,
        source: Any,
        target: str,
        objective: str | Objective = "gini",
        primitives: Sequence[str] | None = None,
        depth: float = 0.1,
    ) -> None:
        options = Options(objective=objective, primitives=primitives, depth=depth)
        if objective == "likelihood":
            raise GenmodelError("a single tree has no likelihood: choose a rank objective, mse or your own")
        read = table.read(source)
        y = table.target(read, target, None)
        self._data = Data(Rows(read.frame.drop(columns=y.name)[y.keep], y.values[y.keep], y.binary), 0)
        self._sample = Sample(self._data, self._data.count)
        self._options, self._ops = options, list(Grammar(self._data, options).ops)
        objectives.require_suited(options, self._data)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("pset", "_judge")}

    @cached_property
    def pset(self) -> gp.PrimitiveSet:
        return primitive_set(self._data.leaves, self._ops)

    @cached_property
    def _judge(self) -> objectives.Judge:
        return objectives.judge(self._options, self._sample)

    def evaluate(self, tree: Sequence[Any]) -> tuple[float]:
        """To be maximised. A tree that is not finite on every row gets minus infinity, never NaN."""
        with np.errstate(all="ignore"):
            scores = self._sample.matrix([self._data.adopted(tree_of(tree))])
            value = float(self._judge(scores)[0]) if np.isfinite(scores).all() else np.nan
        return (value if np.isfinite(value) else -np.inf,)

    def formula(self, tree: Sequence[Any]) -> Formula:
        """The tree with this table's fills and caps."""
        node = tree_of(tree)
        return Formula(node, self._data.clauses(node))
