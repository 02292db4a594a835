import numpy as np
import pytest

from experiments.accuracy import awkward


@pytest.mark.parametrize("make", [awkward.mistyped, awkward.fat_tailed])
def test_a_few_wild_rows_do_not_hide_the_signal(make):
    assert awkward.ginis(make(np.random.default_rng(11), 4000), 2000, 11, effort=0.4)["genmodel"] > 0.85


def test_many_weak_columns_are_not_mistaken_for_strong_ones():
    ginis = awkward.ginis(awkward.echoes(np.random.default_rng(10), 2300, 600, 1), 300, 10)
    assert ginis["genmodel"] > 0.85 * ginis["ridge"]


def test_rare_flags_do_not_hide_a_product():
    assert awkward.ginis(awkward.needle(np.random.default_rng(10), 2000), 1500, 10, effort=0.5)["genmodel"] > 0.95
