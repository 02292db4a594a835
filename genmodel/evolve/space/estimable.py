"""Which of some given terms the rows cannot give a weight, and why."""

from collections.abc import Sequence

import numpy as np

from genmodel.errors import counted
from genmodel.evolve.space.sample import Sample
from genmodel.formula import Node

UNDEFINED = "is undefined"
CONSTANT_TERM = "is the same on every row"
_NEW_SHARE = 1e-6  # of a term's standard deviation, that those before it must leave over


def varies(values: np.ndarray) -> bool:
    return bool(2e-6 * abs(values.mean()) < values.std() < np.inf)


def inestimable(terms: Sequence[Node], sample: Sample) -> dict[Node, str]:
    """Of terms that are collinear, the earlier are preferred."""
    reasons, basis = {}, np.empty((len(terms), sample.count))
    count = 0
    for term in terms:
        values = sample.matrix([term])[0].astype(float)
        if bad := int(np.count_nonzero(~np.isfinite(values))):
            reasons[term] = f"{UNDEFINED} on {counted(bad, 'row')}"
        elif not varies(values):
            reasons[term] = CONSTANT_TERM
        else:
            values -= values.mean()
            values /= np.linalg.norm(values)
            values -= (basis[:count] @ values) @ basis[:count]
            if (new := np.linalg.norm(values)) < _NEW_SHARE:
                reasons[term] = "only repeats other terms on these rows"
            else:
                basis[count], count = values / new, count + 1
    return reasons
