"""The law stage: its candidates have a real fitness, breed only through the toolbox, and share the search's run."""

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
from genmodel.evolve.strategies.weighted_sum import SumSearch
from genmodel.table.rows import Rows

FRAME = pd.DataFrame(np.random.default_rng(10).uniform(1, 3, (500, 3)), columns=["a", "b", "c"])
GROWN = Formula.parse("c * tanh(0.7 * a / b)")  # no regression gives it


def evolve(target, frame=FRAME, **settings):
    options = Options(style="free", n_jobs=1, evolution=Evolution(**settings))
    return search(Rows(frame, np.asarray(target), False), options)


def stages(target, **settings):
    """The stage of each generation."""
    names = []
    evolve(target, callback=lambda view: names.append(view.stage), **settings)
    return names


def test_a_callback_sees_the_law_as_a_tree_with_a_fitness():
    seen = []
    outcome = evolve(GROWN(FRAME), generations=20, callback=lambda view: seen.append(view.population))
    assert outcome.formula == GROWN and len(seen) == len(outcome.logbook)
    assert all(isinstance(one, Candidate) and isinstance(one, gp.PrimitiveTree) for one in seen[-1])
    assert all(one.fitness.values == (-one.memory.length,) for one in seen[-1])
    np.testing.assert_allclose(from_tree(list(tools.selBest(seen[-1], 1)[0]))(FRAME), GROWN(FRAME))


def test_without_mutation_no_law_grows():
    def customize(toolbox):
        toolbox.register("mutate", lambda one: (one,))

    assert evolve(GROWN(FRAME), generations=14, crossover=0, customize=customize).stopped == "budget"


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
    seen = []
    evolve(GROWN(FRAME), generations=5, customize=customize, callback=lambda view: seen.append(view))
    assert all(isinstance(one, Candidate) for view in seen[:4] for one in view.population) and seen[3].population


def test_the_stages_share_the_generations_and_the_progress():
    seen = []
    target = 3 * FRAME.b + 0.4 * (FRAME.a > 2) + np.random.default_rng(0).normal(0, 0.05, 500)
    outcome = evolve(target, generations=5, callback=seen.append)
    assert [view.stage for view in seen] == ["laws"] * 4 + ["sum"]
    assert outcome.logbook.select("gen") == [view.number for view in seen] == [0, 1, 2, 3, 4]
    assert (np.diff([view.done for view in seen]) > 0).all()
    assert stages(target, generations=1) == ["sum"]


def test_a_noisy_table_has_no_law_stage():
    assert stages(FRAME.a + np.random.default_rng(0).normal(size=500), generations=2) == ["sum", "sum"]


@pytest.mark.parametrize("stop", ["callback", "interrupt"])
def test_a_search_stopped_in_the_law_stage_gives_its_best_candidate(stop):
    seen = []

    def halt(view):
        seen.append(view.best())
        if stop == "interrupt":
            raise KeyboardInterrupt
        return True

    outcome = evolve(GROWN(FRAME), callback=halt)
    assert (outcome.stopped, [outcome.formula]) == (stop, seen)
    assert np.corrcoef(outcome.formula(FRAME), GROWN(FRAME))[0, 1] > 0.95


def test_a_checkpoint_of_the_second_stage_does_not_run_the_first_again(tmp_path):
    target = FRAME.a * FRAME.b + np.random.default_rng(0).normal(0, 0.05, 500)
    settings = {"generations": 6, "checkpoint": tmp_path / "state"}
    assert evolve(target, callback=lambda view: view.stage == "sum", **settings).stopped == "callback"
    assert stages(target, **settings) == ["sum"]
    assert evolve(target, **settings).front == evolve(target, generations=6).front


def test_ctrl_c_while_the_formula_is_finished_does_not_lose_it(monkeypatch):
    results, calls = SumSearch.results, []

    def interrupted(self, clock):
        calls.append(clock.overdue())
        if len(calls) == 1:
            raise KeyboardInterrupt
        return results(self, clock)

    monkeypatch.setattr(SumSearch, "results", interrupted)
    outcome = evolve(FRAME.a + np.random.default_rng(0).normal(size=500), generations=2)
    assert (outcome.stopped, calls) == ("interrupt", [False, True]) and "a" in outcome.formula.columns
