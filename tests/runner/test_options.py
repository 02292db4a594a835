"""The search's options, as plans, `fit` and the estimators all check them."""

import numpy as np
import pandas as pd
import pytest

from genmodel import Evolution, GenmodelError
from genmodel.evolve.options import Options


def test_numpy_and_pandas_values_are_accepted():
    names = {"increasing": pd.Index(["a"]), "decreasing": [np.str_("b")], "primitives": "+"}
    options = Options(seed=np.uint32(3), effort=np.float32(0.5), max_nodes=np.int64(9), depth=1, **names)
    assert (options.seed, options.effort, options.node_cap, options.primitives) == (3, 0.5, 9, ("+",))
    assert Evolution(population=np.int8(2), crossover=0).population == 2


@pytest.mark.parametrize(
    ("kind", "name", "value", "wanted"),
    [
        (Options, "max_nodes", 2.5, "a whole number of at least 1"),
        (Options, "seed", -1, "a whole number of at least 0"),
        (Options, "effort", float("nan"), "a number above 0"),
        (Options, "effort", None, "a number above 0"),
        (Options, "max_time", float("inf"), "a number above 0"),
        (Options, "depth", 10, "a share of the rows, such as 0.1 for the top 10%"),
        (Options, "increasing", [1], "a name or a list of names"),
        (Evolution, "population", 1, "a whole number of at least 2"),
        (Evolution, "crossover", "half", "a share from 0 to 1"),
    ],
)
def test_a_wrong_value_is_named_with_what_is_wanted(kind, name, value, wanted):
    with pytest.raises(GenmodelError) as caught:
        kind(**{name: value})
    assert str(caught.value) == f"{name} must be {wanted}, not {value!r}"
