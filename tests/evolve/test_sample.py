from random import Random

import numpy as np
import pandas as pd

from genmodel.evolve import Options
from genmodel.evolve.propose.variation import Variation
from genmodel.evolve.space import sample
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import PRIMITIVES
from genmodel.formula.tree import call, column
from genmodel.table.rows import Rows


def test_a_small_cache_gives_the_values_that_none_does(monkeypatch):
    monkeypatch.setattr(sample, "_MOST_TREES", 20)
    rng = np.random.default_rng(0)
    opened = 1.7e9 + rng.uniform(0, 1e8, 50)
    frame = pd.DataFrame({"x": rng.normal(size=50), "opened": opened, "closed": opened + rng.uniform(0, 9, 50)})
    frame["kind"] = pd.Categorical(rng.choice(list("abc"), 50))
    data = Data(Rows(frame, rng.normal(size=50), False), 0)
    quick = Sample(data, 50)
    monkeypatch.setattr(sample, "_MOST_TREES", 0)
    plain = Sample(data, 50)
    variation = Variation(Grammar(data, Options()), plain, Random(0))
    twins = [call("*", -1, column("x")), call("*", -2, column("x"))]  # Python hashes -1 and -2 alike
    trees = [*twins * 3, call("-", column("closed"), column("opened")), *data.leaves]
    with np.errstate(all="ignore"):
        for _ in range(500):
            trees.append(variation.mutate(Individual(variation.pick(trees)))[0].tree)
        np.testing.assert_array_equal(quick.matrix(trees), plain.matrix(trees))


def test_the_search_divides_by_zero_as_scoring_does():
    a, b = np.array([3, -2, 0, 1e30, 5], np.float32), np.array([0, 4, 0, 0, -8], np.float32)
    for pair in ((a, b), (a[0], b), (a, b[0])):
        quotient = PRIMITIVES["/"].function(*pair)
        assert quotient.dtype == np.float32
        assert quotient.tolist() == PRIMITIVES["/"].function(*(part.astype(float) for part in pair)).tolist()
