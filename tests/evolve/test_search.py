import operator
import os
import pickle
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from deap import algorithms, base, gp, tools

from genmodel import Formula, GenmodelError, Primitive, measure, register
from genmodel.evolve import Evolution, Objective, Options, search
from genmodel.evolve.deap import Problem, from_tree, to_tree
from genmodel.evolve.fit.likelihood import Likelihood
from genmodel.evolve.fit.weights import Fit
from genmodel.evolve.select.penalties import Pricing
from genmodel.evolve.space.data import Data
from genmodel.evolve.space.genes import Individual
from genmodel.evolve.space.grammar import Grammar
from genmodel.evolve.space.sample import Sample
from genmodel.formula import sums
from genmodel.formula.tree import walk
from genmodel.table.rows import Rows


def table(rows=600, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(rows, columns)), columns=[f"x{i}" for i in range(columns)]), rng


def bent(rows=600):
    frame, rng = table(rows)
    return frame, (np.maximum(frame.x0, 0.3) + frame.x1 * frame.x2 + rng.normal(0, 0.7, rows)).to_numpy()


def evolve(frame, target, weights=None, groups=None, effort=0.15, **options):
    target = np.asarray(target, float)
    options = Options(effort=effort, **{"style": "free"} | options)
    return search(Rows(frame, np.asarray(target, float), set(target) == {0, 1}, weights, groups), options)


def test_finds_a_hinge_and_an_interaction():
    frame, target = bent()
    outcome = evolve(frame, target, effort=0.5)
    assert set(outcome.formula.columns) == {"x0", "x1", "x2"}
    truth = np.maximum(frame.x0, 0.3) + frame.x1 * frame.x2
    assert np.corrcoef(outcome.formula(frame), truth)[0, 1] > 0.98


@pytest.mark.parametrize(("nodes", "terms"), [(1, None), (9, None), (30, None), (100, 1), (100, 2)])
def test_caps_hold_and_the_front_rises(nodes, terms):
    frame, target = bent()
    outcome = evolve(frame, target, max_nodes=nodes, max_terms=terms)
    assert outcome.formula in outcome.front
    assert all(formula.size <= nodes and len(formula.terms) <= (terms or nodes) for formula in outcome.front)
    assert np.all(np.diff([formula.size for formula in outcome.front]) > 0)
    assert np.all(np.diff([measure.gini(target, formula(frame)) for formula in outcome.front]) > 0)


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("select", lambda toolbox: partial(tools.selWorst)),
        ("mate", lambda toolbox: gp.cxOnePoint),
        ("mutate", lambda toolbox: partial(gp.mutNodeReplacement, pset=toolbox.pset)),
    ],
)
def test_an_operator_of_ones_own_makes_the_children(name, operator):
    made = []

    def customize(toolbox):
        def recorded(*args):
            trees = operator(toolbox)(*args)
            made.extend(trees)
            return trees

        toolbox.register(name, recorded)

    random.seed(0)
    evolution = Evolution(population=20, generations=3, crossover=float(name == "mate"), customize=customize)
    outcome = evolve(*bent(200), evolution=evolution, objective="gini", max_terms=1)
    assert 20 < sum(outcome.logbook.select("evals")[1:]) <= len(made) <= 40  # an odd parent has no child


def test_the_callback_sees_deap_objects_and_can_stop():
    seen = []

    def watch(generation):
        seen.append(generation.best())
        assert all(isinstance(one, gp.PrimitiveTree) and one.fitness.valid for one in generation.population)
        return generation.number == 2

    outcome = evolve(*bent(), evolution=Evolution(callback=watch))
    assert (outcome.stopped, outcome.logbook.select("gen"), seen[-1]) == ("callback", [0, 1, 2], outcome.formula)


@pytest.mark.parametrize("options", [{}, {"objective": "gini", "max_terms": 1}])
def test_ctrl_c_and_the_clock_give_the_best_so_far(options):
    def interrupt(generation):
        if generation.number == 3:
            raise KeyboardInterrupt

    frame, target = bent()
    interrupted = evolve(frame, target, effort=9, evolution=Evolution(callback=interrupt), **options)
    timed = evolve(frame, target, max_time=1e-3, **options)
    assert (interrupted.stopped, timed.stopped) == ("interrupt", "time")
    assert min(measure.gini(target, outcome.formula(frame)) for outcome in (interrupted, timed)) > 0.2


def test_one_seed_gives_one_formula_on_any_workers_and_hash_seed(tmp_path):
    frame, target = bent(800)
    frame["c"] = pd.Categorical(np.where(target > 1, "p", np.array(list("qrst"))[np.arange(800) % 4]))
    pd.to_pickle((frame, target), tmp_path / "rows")
    script = (
        "import sys, pandas; from genmodel.evolve import *;"
        "from genmodel.table.rows import Rows;"
        "print(search(Rows(*pandas.read_pickle(sys.argv[1]), False), Options(effort=.2, n_jobs=2,"
        "style='free')).formula)"
    )
    command = [sys.executable, "-c", script, tmp_path / "rows"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": "12345"}, text=True)
    assert printed == f"{evolve(frame, target, effort=0.2, n_jobs=1).formula}\n"


@pytest.mark.parametrize("options", [{}, {"objective": "gini", "max_terms": 1}])
def test_a_resumed_search_ends_as_an_unbroken_one(tmp_path, options):
    frame, target = bent(800)
    path = tmp_path / "checkpoint"
    whole = evolve(frame, target, **options)
    halt = Evolution(checkpoint=path, callback=lambda generation: generation.number == 2)
    assert evolve(frame, target, evolution=halt, **options).stopped == "callback"
    numbers = []
    resume = Evolution(checkpoint=path, callback=lambda generation: numbers.append(generation.number))
    resumed = evolve(frame, target, evolution=resume, **options)
    assert numbers[0] == 3
    assert (resumed.front, resumed.logbook.select("loss")) == (whole.front, whole.logbook.select("loss"))
    with pytest.raises(GenmodelError, match="not a checkpoint of this search"):
        evolve(frame, -target, evolution=resume, **options)


def test_pure_noise_gives_next_to_nothing():
    sizes = []
    for seed in range(3):
        frame, rng = table(200, 100, seed)
        sizes.append(len(evolve(frame, rng.normal(size=200), effort=0.5).formula.terms))
    assert sum(sizes) <= 2


def test_three_real_columns_among_a_thousand():
    frame, rng = table(1000, 1000)
    formula = evolve(frame, frame.x7 - frame.x400 + frame.x999 + rng.normal(size=1000), effort=0.5).formula
    assert set(formula.columns) == {"x7", "x400", "x999"}


def test_a_pure_interaction_among_many_columns():
    frame, rng = table(1500, 150)
    assert set(evolve(frame, frame.x7 * frame.x90 + rng.normal(size=1500)).formula.columns) == {"x7", "x90"}


def test_rules_come_out_as_they_were_planted():
    frame, rng = table(1500)
    target = frame.x0 + 8 * (frame.x1 > 0.37) * (frame.x2 > -0.81) + 5 * (frame.x0 > 1.13) + rng.normal(size=1500)
    formula = evolve(frame, target, effort=0.5).formula
    cuts = sorted(node.args[1].value for node in walk(formula.tree) if node.op == ">")
    assert cuts == pytest.approx([-0.81, 0.37, 1.13], abs=0.015)


def test_a_flag_that_is_set_on_one_row():
    frame = pd.DataFrame({"x": np.arange(600) % 17, "flag": np.arange(600) == 0}).astype(float)
    assert evolve(frame, frame.x + 1).formula(frame) == pytest.approx(frame.x + 1, abs=1e-6)


def test_far_off_constants():
    frame = pd.DataFrame(np.random.default_rng(0).random((300, 2)) * [1e-5, 1], columns=["a", "b"])
    assert {
        (weight, term.value)
        for weight, term in sums.split(evolve(frame, 130000 * frame.a + frame.b).formula.tree).terms
    } == {(130000, "a"), (1, "b")}


@pytest.mark.parametrize(("offset", "unit"), [(1.7e9, 1), (1.7e15, 100), (0, 1e30), (0, 1e-30)])
def test_offsets_and_scales_beyond_float32(offset, unit):
    frame, rng = table()
    target = frame.x0 + rng.normal(0, 0.5, 600)
    frame["x0"] = offset + unit * frame.x0
    assert measure.gini(target, evolve(frame, target).formula(frame)) > 0.87


def test_the_gap_between_two_timestamps():
    rng = np.random.default_rng(0)
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.uniform(0, 1e8, 600), "s")
    seconds = rng.uniform(0, 20, 600)
    frame = pd.DataFrame({"start": start, "end": start + pd.to_timedelta(seconds, "s")})
    target = seconds + rng.normal(0, 2, 600)
    assert measure.gini(target, evolve(frame, target).formula(frame)) > 0.9


def test_a_large_category_is_grouped():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 300, 6000)
    frame = pd.DataFrame({"zip": pd.Categorical([f"z{code}" for code in codes])})
    truth = codes % 50 == 0
    formula = evolve(frame, 3 * truth + rng.normal(size=6000)).formula
    assert measure.auc(truth, formula(frame)) == 1
    assert formula.size < 40


def test_separable_classes_get_the_smallest_formula():
    frame, _ = table(200)
    formula = evolve(frame, frame.x0 > 0.2, effort=0.5).formula
    assert measure.auc(frame.x0 > 0.2, formula(frame)) == 1
    assert formula.columns == ("x0",)
    assert np.abs(formula(frame)).max() < 50


@pytest.mark.parametrize(
    "options", [{}, {"objective": "spearman", "max_terms": 1}, {"objective": "mse", "max_terms": 1}]
)
def test_a_fitted_formula_is_finite_on_any_row(options):
    frame, rng = table()
    frame = frame.abs().assign(x3=rng.integers(0, 3, 600).astype(float))
    target = frame.x0 / (frame.x1 + 0.1) + np.exp(frame.x2) * frame.x3 + rng.gamma(2, 1, 600)
    wild = pd.DataFrame(rng.choice([np.nan, 0, 5e-324, -1e308, 1e308, np.inf, 1], (500, 4)), columns=frame.columns)
    for formula in evolve(frame, target, **options).front:
        assert np.isfinite(Formula.parse(str(formula))(wild)).all()


@pytest.mark.parametrize("options", [{}, {"objective": "gini", "max_terms": 1}])
def test_an_overflowing_candidate_does_no_harm(options):
    frame = pd.DataFrame({"x": np.tile([1.0, 10, 1000], 20)})
    fitnesses = []
    evolution = Evolution(
        callback=lambda generation: fitnesses.extend(one.fitness.values for one in generation.population)
    )
    target = np.log(frame.x) + np.random.default_rng(0).normal(size=60)
    formula = evolve(frame, target, start="exp(exp(x))", evolution=evolution, **options).formula
    assert np.isfinite(fitnesses).all()
    assert measure.gini(target, formula(frame)) > 0.8


def test_an_outlier_is_predicted_within_the_gifts_seen(shared):
    frame = pd.read_csv(shared / "suite" / "charity_gift.csv.gz").astype(float)
    target, outlier = frame.pop("target"), frame.giftlast == frame.giftlast.max()
    assert 0 <= evolve(frame[~outlier], target[~outlier], effort=0.5).formula(frame[outlier])[0] <= target.max()


def test_skewed_amounts_are_never_predicted_below_zero():
    frame, rng = table(1500)
    formula = evolve(frame, rng.poisson(np.exp(frame.x0 - 1)) * rng.gamma(2, 10, 1500)).formula
    assert formula.tree.op == "exp"
    assert "x0" in formula.columns


@pytest.mark.parametrize("options", [{}, {"objective": "gini", "max_terms": 1}])
def test_monotone_columns_hold_against_the_data(options):
    frame, rng = table()
    target = np.sin(2 * frame.x0) + frame.x0 * frame.x2 - frame.x1**2 - frame.x1 + rng.normal(0, 0.3, 600)
    outcome = evolve(frame, target, increasing=["x0"], decreasing=["x1"], effort=0.4, **options)
    assert {"x0", "x1"} & set(outcome.formula.columns)
    wide = 2 * table(seed=1)[0]
    for formula in outcome.front:
        assert np.all(formula(wide.assign(x0=wide.x0 + 0.3)) >= formula(wide) - 1e-12)
        assert np.all(formula(wide.assign(x1=wide.x1 + 0.3)) <= formula(wide) + 1e-12)


def test_weights_decide_which_rows_count():
    frame, rng = table()
    heavy = np.arange(600) < 300
    target = np.where(heavy, frame.x0, -frame.x0) + rng.normal(0, 0.5, 600)
    for weights, sign in ((np.where(heavy, 20.0, 1), 1), (np.where(heavy, 0.0, 1), -1)):
        assert sign * measure.spearman(frame.x0, evolve(frame, target, weights).formula(frame)) > 0.9


def test_repeated_rows_are_no_new_evidence_when_grouped():
    frame, rng = table(150, 6)
    target, rows = rng.normal(size=150), np.repeat(np.arange(150), 8)
    grouped, blind = (evolve(frame.iloc[rows], target[rows], groups=groups).formula.size for groups in (rows, None))
    assert grouped < 20 < blind


def test_primitives_can_be_chosen_and_added():
    register(Primitive("bump", 1, lambda a: np.exp(-a * a)))
    frame, rng = table()
    target = np.exp(-(frame.x0**2)) + rng.normal(0, 0.2, 600)
    formula = evolve(frame, target, primitives=["+", "-", "*", "bump"]).formula
    assert {"bump"} <= {node.op for node in walk(formula.tree) if node.args} <= {"+", "-", "*", "bump"}
    with pytest.raises(GenmodelError, match="unknown primitive 'tan'"):
        evolve(frame, target, primitives=["tan"])


@pytest.mark.parametrize("maximize", [True, False])
def test_a_fitness_of_ones_own_runs_to_its_budget_and_improves(maximize):
    frame, target = bent()
    events = target > 0.5
    objective = Objective(lambda y, scores, weights: measure.auc(y, scores) * (1 if maximize else -1), maximize)
    outcome = evolve(frame, events, objective=objective, max_terms=1, evolution=Evolution(generations=8))
    losses = outcome.logbook.select("loss")
    assert len(losses) == 8
    assert losses[-1] < losses[0]
    assert measure.auc(events, outcome.formula(frame)) > 0.8


@pytest.mark.parametrize("terms", [1, None])
def test_lift_is_sought_at_its_depth(terms):
    frame, target = bent(1500)
    formula = evolve(frame, target - 2, objective="lift", depth=0.2, max_terms=terms, effort=0.3).formula
    assert measure.top_mean(target, formula(frame), depth=0.2) > 0.9 * measure.top_mean(
        target, np.maximum(frame.x0, 0.3) + frame.x1 * frame.x2, depth=0.2
    )


def test_a_start_is_kept_where_the_search_would_not_find_it():
    frame, rng = table()
    start = Formula.parse("cos(3 * x0 * x1 + 2 * x2 - x3)")
    outcome = evolve(frame, start(frame) + rng.normal(0, 0.3, 600), start=start, effort=0.02)
    assert np.corrcoef(outcome.formula(frame), start(frame))[0, 1] > 0.99
    with pytest.raises(GenmodelError, match="'age', which is not a usable column"):
        evolve(frame, frame.x0, start="age + 1")


@pytest.mark.parametrize("options", [{}, {"objective": "gini", "max_terms": 1}])
def test_no_usable_column_gives_a_constant(options):
    frame = pd.DataFrame({"same": np.ones(30), "blank": np.nan})
    assert evolve(frame, np.arange(30) % 2, **options).formula.size == 1


def test_a_stock_deap_loop_gets_our_evaluation():
    frame, target = bent()
    problem = Problem(frame.assign(y=target), "y", primitives=["+", "-", "*", "max"])
    toolbox = base.Toolbox()
    toolbox.register("evaluate", problem.evaluate)
    toolbox.register("select", tools.selTournament, tournsize=3)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=partial(gp.genFull, min_=0, max_=2), pset=problem.pset)
    toolbox.decorate("mate", gp.staticLimit(operator.attrgetter("height"), 6))
    random.seed(0)
    best = tools.HallOfFame(1)
    population = [Individual(gp.genHalfAndHalf(problem.pset, 1, 3)) for _ in range(60)]
    algorithms.eaSimple(population, toolbox, 0.6, 0.3, 8, halloffame=best, verbose=False)
    assert measure.gini(target, problem.formula(best[0])(frame)) == pytest.approx(best[0].fitness.values[0], abs=1e-4)
    assert best[0].fitness.values[0] > 0.6


def test_formulas_convert_to_and_from_deap_trees():
    formula = Formula.parse('sin(`a b`) / 2 - missing(c) * (c in ("x", "y"))^2')
    assert isinstance(to_tree(formula), gp.PrimitiveTree)
    assert from_tree(to_tree(formula)) == formula
    pset = gp.PrimitiveSet("own", 1)
    pset.addPrimitive(operator.mul, 2)
    pset.renameArguments(ARG0="age")
    assert str(from_tree([pset.mapping["mul"], pset.mapping["age"], gp.Terminal(2, False, object)])) == "age * 2"


def test_a_problem_can_be_sent_to_a_worker():
    frame, target = bent(50)
    problem, tree = Problem(frame.assign(y=target), "y"), to_tree(Formula.parse("x0 + 2 * x1"))
    assert problem.pset.terms_count == 4
    assert problem.evaluate(tree) == pickle.loads(pickle.dumps(problem.evaluate))(tree)


@pytest.mark.parametrize("terms", [1, None])
def test_a_tie_in_lift_goes_to_the_better_fit(terms):
    frame, rng = table(1000, 2)
    frame["vip"] = 1.0 * (rng.random(1000) < 0.2)
    events = rng.logistic(size=1000) < 2 * frame.x0 + 2 * frame.x1 + 20 * frame.vip - 2
    scores = evolve(frame, events, objective="lift", max_terms=terms, effort=0.1).formula(frame)
    assert measure.top_mean(events, scores, depth=0.1) > 0.98
    assert measure.gini(events, scores) > 0.85


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("age + (smoker = 1)", 2),
        ("income + 3 * age", 2),
        ("bill_1 - bill_2", 1),
        ("age + max(age, 1)", 1),
        ("age * (income + 2)", 1),
    ],
)
def test_only_like_parts_share_a_weight(text, parts):
    frame = table(50, 5)[0].set_axis(["age", "smoker", "income", "bill_1", "bill_2"], axis=1)
    data, term = Data(Rows(frame, np.arange(50.0), False), 0), Formula.parse(text).tree
    options = Options(primitives=["+", "-", "*", "=", "max"])
    pricing = Pricing(Grammar(data, options), Fit(Likelihood(Sample(data, 50)), []), options, [])
    assert len(pricing.split([term])) == parts
    assert np.isfinite(pricing(term, 1)) == (parts == 1)
