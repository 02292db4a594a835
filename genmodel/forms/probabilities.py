"""A form for an event gives log-odds, unless it can only be a probability, as a logistic or a probit curve can."""

from collections.abc import Sequence

import numpy as np

from genmodel.forms.form import Parameter
from genmodel.formula import Clause, Node
from genmodel.formula.clause import Clauses
from genmodel.formula.parametric import Parametric
from genmodel.formula.tree import OPEN, call, constant, parameter, substituted, walk
from genmodel.table.rows import Rows

_PROBES, _ROWS = 200, 100
_LEAST = 1e-15  # a probability of 0 or 1 has no log-odds


def is_probability(tree: Node, clauses: Clauses, parameters: Sequence[Parameter], rows: Rows) -> bool:
    """Whether it stays from 0 to 1 for constants of any sign and size, within their bounds."""
    parts = {node: parameter(len(parameters)) for node in walk(tree) if node.op == OPEN}
    curve = Parametric(substituted(tree, parts), clauses, rows.frame.iloc[:: len(rows) // _ROWS + 1])
    rng, shape = np.random.default_rng(0), (len(parameters) + 1, _PROBES, 1)
    probes = rng.choice([-1, 1], shape) * 10 ** rng.uniform(-4, 4, shape)
    for own, each in zip(probes, parameters):
        own[:] = own.clip(each.low, each.high)
    values = np.asarray(curve(probes))
    values = values[np.isfinite(values)]
    return bool(len(values) and values.min() >= -1e-12 and values.max() <= 1 + 1e-12)


def as_log_odds(tree: Node, clauses: Clauses) -> tuple[Node, dict[Node, Clause]]:
    for power in (node.args[0] for node in walk(tree) if node.op == "exp"):
        for total in (call("+", 1, call("exp", power)), call("+", call("exp", power), 1)):
            if tree == call("/", call("exp", power), total):
                return power, dict(clauses)
            if tree == call("/", 1, total):
                return power.args[0] if power.op == "neg" else call("neg", power), dict(clauses)
    held = Clause(held=(_LEAST, 1 - _LEAST))
    return call("log", call("/", tree, call("-", constant(1), tree))), {tree: held, **clauses}
