"""Candidate laws are individuals of the one population, and breed only through its toolbox."""

import random
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deap import gp, tools

from genmodel import Formula
from genmodel.evolve import Evolution, Options, search
from genmodel.evolve.deap import from_tree, to_tree
from genmodel.evolve.laws.candidate import Candidate
from genmodel.table.rows import Rows

FRAME = pd.DataFrame(np.random.default_rng(10).uniform(1, 3, (500, 3)), columns=["a", "b", "c"])
GROWN = Formula.parse("c * tanh(0.7 * a / b)")  # no regression gives it


def evolve(target, frame=FRAME, **settings):
    options = Options(n_jobs=1, evolution=Evolution(**settings))
    return search(Rows(frame, np.asarray(target), False), options)


def census(target, **settings):
    """How many candidates each generation holds."""
    counts = []
    evolve(target, callback=lambda view: counts.append(len(candidates(view.population))), **settings)
    return counts


def candidates(population):
    return [one for one in population if isinstance(one, Candidate)]


def test_a_callback_sees_the_law_as_a_tree_with_a_fitness():
    seen = []
    outcome = evolve(GROWN(FRAME), generations=12, callback=lambda view: seen.append(view.population))
    assert outcome.formula == GROWN and len(seen) == len(outcome.logbook)
    assert all(isinstance(one, gp.PrimitiveTree) and one.fitness.valid for one in seen[-1])
    assert 0 < len(candidates(seen[-1])) < len(seen[-1])
    np.testing.assert_allclose(from_tree(list(tools.selBest(seen[-1], 1)[0]))(FRAME), GROWN(FRAME))


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        (
            "select",
            lambda population, k: random.Random(0).choices(
                [one for one in population if type(one) is not Candidate], k=k
            ),
        ),
        ("mutate", lambda one: (one,)),
    ],
)
def test_without_selection_or_mutation_no_law_grows(name, operator):
    outcome = evolve(GROWN(FRAME), generations=12, crossover=0, customize=lambda box: box.register(name, operator))
    assert outcome.stopped == "budget"


def test_a_child_of_deaps_own_operators_is_tuned_as_a_law():
    def customize(toolbox):
        wrapped = Formula.parse("2 * c * tanh(a^1.2 / b)")

        def mutate(one):
            one[one.searchSubtree(0)] = to_tree(wrapped)
            return (one,)

        toolbox.register("mutate", mutate)

    assert evolve(GROWN(FRAME), generations=12, crossover=0, customize=customize).formula == GROWN


@pytest.mark.parametrize("mutation", ["mutNodeReplacement", "mutInsert"])
def test_stock_operators_breed_candidates(mutation):
    def customize(toolbox):
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("mate", gp.cxOnePoint)
        toolbox.register("mutate", partial(getattr(gp, mutation), pset=toolbox.pset))

    random.seed(0)
    assert all(census(GROWN(FRAME), generations=6, customize=customize))


def test_candidates_that_trail_the_sum_die_out():
    rng = np.random.default_rng(0)
    frame = FRAME.assign(kind=pd.Categorical(rng.choice(["x", "y"], 500)))  # which no form can hold
    counts = census(3 * frame.b + 0.4 * (frame.kind == "x") + rng.normal(0, 0.05, 500), frame=frame, generations=8)
    assert counts[0] and not any(counts[3:])


def test_a_noisy_table_has_none():
    assert not any(census(FRAME.a + np.random.default_rng(0).normal(size=500), generations=3))
