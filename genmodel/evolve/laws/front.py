"""A law's place on the front that another stage has made."""

import numpy as np

from genmodel.evolve.laws.fitting import Problem
from genmodel.evolve.laws.law import Law, formula_of
from genmodel.evolve.laws.writing import digits_in
from genmodel.evolve.options import Options
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Formula

_ROWS = 20_000
_NODE_PRICE = 1.5  # nats, for each node and each digit


def with_law(front: list[Formula], law: Law | None, grammar: Grammar, options: Options) -> list[Formula] | None:
    """The front that ends in the law, if that is exact or describes the rows more briefly than the front's last."""
    if not law or not (law.exact or options.objective in ("likelihood", "mse")):
        return None
    formula, sample = formula_of(law, grammar), Sample(grammar.data, _ROWS, np.float64)
    rows = grammar.data.frame.iloc[sample.rows]
    problem = Problem(sample.target[None], sample.target, sample.weights, grammar.data.weighting.kind == "precision")
    root_weights = 1.0 if sample.weights is None else np.sqrt(sample.weights / sample.weights.mean())

    def standing(one: Formula) -> tuple[float, float]:
        values = one.evaluate(rows)
        misses = (values - sample.target) / problem.typical * root_weights
        length = problem.judged((), values).loss + _NODE_PRICE * (one.size + digits_in(one.tree))
        return length, float(misses @ misses)

    (length, squares), (rival, rival_squares) = standing(formula), standing(front[-1])
    # The larger formula may owe a little of its fit to the noise.
    if not (law.exact or (length < rival and squares < rival_squares * (1.05 + front[-1].size / sample.count))):
        return None
    return [*(one for one in front if one.size < formula.size and standing(one)[1] > squares), formula]
