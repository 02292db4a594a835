from experiments.accuracy import tariffs


def test_a_card_is_level_with_a_poisson_glm_and_balances():
    found = tariffs.standing(tariffs.simulated(6000, [10], curved=True, held_out=6000), style="additive", n_jobs=1)
    assert found.difference < 2 * found.standard_error
    assert found.imbalance < 1e-4
