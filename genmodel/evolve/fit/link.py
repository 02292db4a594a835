"""The likelihood that a sum is fitted by."""

from genmodel.evolve.fit.likelihood import Likelihood, Poisson, suited
from genmodel.evolve.options import Options
from genmodel.evolve.space.data import Data


def likelihood_for(data: Data, options: Options, exponential: bool | None = None) -> type[Likelihood]:
    """A family decides; then the link of a formula that the user gave, `exponential`; then the objective."""
    kind = suited(data)
    if data.binary or data.family is not None:
        return kind
    if exponential is not None:
        return kind if kind.exponential == exponential else Poisson if exponential else Likelihood
    return Likelihood if options.objective == "mse" else kind
