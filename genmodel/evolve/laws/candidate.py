"""A candidate law: an individual whose tree is a whole formula, and which remembers the form that the tree spells."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from genmodel.evolve.laws.fitting import Fitted
from genmodel.evolve.laws.form import Factor, Form, Term, monomial
from genmodel.evolve.laws.functions import FUNCTIONS
from genmodel.evolve.laws.measurements import Measurements
from genmodel.evolve.space.genes import Individual
from genmodel.formula import Node
from genmodel.formula.algebra import Base, Product, parsed
from genmodel.formula.tree import call, constant


class Draft(NamedTuple):
    """A form whose constants are still to be tuned."""

    form: Form
    knee: int | None = None


@dataclass(eq=False)
class Evaluation:
    """A fitted form and its description length. Clones share it, so that no directed mutation is tried twice."""

    fitted: Fitted
    length: float
    rows: int  # that it was fitted on
    mutants: list[Form] | None = None  # those still to be tried, once it has been a parent

    @property
    def form(self) -> Form:
        return self.fitted.form

    @property
    def exhausted(self) -> bool:
        return self.mutants == []


class Candidate(Individual):
    def __init__(self, content: Node | Iterable[Any] = (), memory: Draft | Evaluation | None = None) -> None:
        super().__init__(content)
        self._memory = content, memory

    @property
    def memory(self) -> Draft | Evaluation | None:
        """None once an operator has changed the genes. The form is then read from them."""
        tree, memory = self._memory
        return memory if tree is self.tree else None

    def __deepcopy__(self, memo: Any = None) -> Candidate:
        twin = Candidate(self.tree, self.memory)
        twin.fitness.wvalues = self.fitness.wvalues
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return Candidate, (self.tree, self.memory), (None, {"fitness": self.fitness})


class Converter:
    """From forms to trees and back. The trees are in the search's units, as its other operators expect."""

    def __init__(self, measurements: Measurements) -> None:
        self.data, self.leaves = measurements.data, measurements.leaves
        self.columns = [(self.data.adopted(leaf), bool(x.min() < 0)) for leaf, x in zip(self.leaves, measurements.x)]

    def candidate(self, memory: Draft | Evaluation) -> Candidate:
        return Candidate(self._sum(memory.form), memory)

    def _sum(self, form: Form) -> Node:
        return reduce(lambda a, b: call("+", a, b), map(self._product, form))

    def _product(self, term: Term) -> Node:
        bases = list(self.columns)  # each with whether it may be negative
        for op, terms in term.factors:
            bases.append((FUNCTIONS[op].spell(self._sum(terms)), not FUNCTIONS[op].positive))
        (scale, *powers), factors = term.values.tolist(), []
        for (base, signed), power, odd in zip(bases, powers, term.odd[1:].tolist()):
            if signed and power % 2 != odd:
                factors += [base] * odd
                base, power = call("abs", base), power - odd
            if power:
                factors.append(base if power == 1 else call("^", base, power))
        return reduce(lambda a, b: call("*", a, b), factors if factors and scale == 1 else [constant(scale), *factors])

    def form(self, tree: Node) -> Form:
        """Empty if the tree holds what no form can, such as a threshold or a category."""
        leaves = list(self.leaves)
        try:
            terms = parsed(self.data.spelled_out(tree), leaves)
        except ArithmeticError, ValueError:  # a constant that is not finite
            return ()
        return tuple(map(self._term, terms)) if len(leaves) == len(self.leaves) else ()

    def _term(self, product: Product) -> Term:
        bases: dict[Base, tuple[float, bool]] = {}  # each one's exponent, and whether it keeps its sign
        for base, power in product.powers:
            odd = base.op != "abs" and power % 2 == 1
            while base.op == "abs":
                (powers, scale), *others = base.terms
                alone = not others and scale == 1 and [own for _, own in powers] == [1]
                base = powers[0][0] if alone else base._replace(op="sum")
            before = bases.get(base, (0, False))
            bases[base] = before[0] + power, before[1] != odd
        term = monomial(np.zeros(len(self.leaves)), product.scale, rigid=not bases)
        for base, (power, odd) in bases.items():
            if base.op == "column":
                term.values[1 + base.place], term.odd[1 + base.place] = power, odd
            else:
                term = term.times(Factor(base.op, tuple(map(self._term, base.terms))), power, odd, free=False)
        return term
