"""Other learners, as methods for the runner. None uses genmodel, so their stored runs outlast changes to it."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
lazy import lightgbm as lgb
lazy from gplearn.genetic import SymbolicClassifier, SymbolicRegressor
lazy from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from experiments.accuracy import operon_environment
from genmodel.runner.trial import Fitted, Trial

GPLEARN_FUNCTIONS = ("add", "sub", "mul", "div", "sqrt", "log", "abs", "neg", "max", "min")
OPERON_SYMBOLS = "add,sub,mul,div,aq,fmin,fmax,square,sqrtabs,logabs,tanh,constant,variable"


def preparation() -> Any:
    """Median fills, missing flags, scaling and one-hot columns, all learnt from the training rows."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        (levels, make_column_selector(dtype_include="category")),
    )


def lightgbm(trial: Trial) -> Fitted:
    """Learning rate 0.05, stopping early on a fifth of the training rows. Its size is its nodes."""
    prepare = preparation()
    x = prepare.fit_transform(trial.frame)
    strata = trial.target if trial.binary else None
    x, x_stop, y, y_stop = train_test_split(x, trial.target, test_size=0.2, random_state=trial.seed, stratify=strata)
    settings = {
        "objective": "binary" if trial.binary else "regression",
        "learning_rate": 0.05,
        "early_stopping_round": 50,
        "num_threads": trial.threads,
        "seed": trial.seed,
        "verbosity": -1,
    }
    booster = lgb.train(settings, lgb.Dataset(x, y), 2000, [lgb.Dataset(x_stop, y_stop)])
    # The text holds the trees up to the best round, and a tree of n leaves has 2n - 1 nodes.
    lines = booster.model_to_string().splitlines()
    size = sum(2 * int(line.partition("=")[2]) - 1 for line in lines if line.startswith("num_leaves="))

    def score(frame: pd.DataFrame) -> np.ndarray:
        return booster.predict(prepare.transform(frame), raw_score=True, num_threads=trial.threads)

    return Fitted(score, size)


def ebm(trial: Trial, interactions: int = 10) -> Fitted:
    """The explainable boosting machine on the raw table, with 2 outer bags. Its size is its table cells."""
    kind = ExplainableBoostingClassifier if trial.binary else ExplainableBoostingRegressor
    model = kind(outer_bags=2, interactions=interactions, n_jobs=trial.threads, random_state=trial.seed)
    model.fit(trial.frame, trial.target.astype(int) if trial.binary else trial.target)
    size = sum(table.size for table in model.term_scores_)
    return Fitted(model.decision_function if trial.binary else model.predict, size)


def gplearn(trial: Trial, **options: Any) -> Fitted:
    """Its defaults, with ten primitives. Naming a `metric` asks for the regressor, whatever the target."""
    prepare = preparation()
    x = prepare.fit_transform(trial.frame)
    settings = {"function_set": GPLEARN_FUNCTIONS, "n_jobs": trial.threads, "random_state": trial.seed} | options
    if trial.binary and "metric" not in options:
        centre, spread, model = 0, 1, SymbolicClassifier(**settings)
    else:  # its constants lie within ±1, and its parsimony is in the target's units
        centre, spread, model = trial.target.mean(), trial.target.std(), SymbolicRegressor(**settings)
    program = model.fit(x, (trial.target - centre) / spread)._program

    def score(frame: pd.DataFrame) -> np.ndarray:
        return _finite(centre + spread * program.execute(prepare.transform(frame)), centre)

    return Fitted(score, program.length_, str(program))


def operon(trial: Trial, max_time: int = 10, prepared: bool = True, **options: Any) -> Fitted:
    """Population 1,000, length 50, no local search, the front's best by BIC; squared error on binary targets too.

    Its size is its tree's length, in which a weighted variable is one node, though genmodel would count three.
    Unless `prepared`, it gets the numbers as they are, and its formula is in the table's own columns.
    Its time is that of the fit alone, without the start of its process.
    """
    prepare = preparation().fit(trial.frame).transform if prepared else pd.DataFrame.to_numpy
    settings = {
        "allowed_symbols": OPERON_SYMBOLS,
        "objectives": ["r2", "length"],
        "population_size": 1000,
        "max_length": 50,
        "optimizer_iterations": 0,
        "model_selection_criterion": "bayesian_information_criterion",
        "generations": 10**9,  # only the clock stops it
        "max_evaluations": 10**12,
        "max_time": max_time,
        "n_threads": trial.threads,
        "random_state": trial.seed,
    }
    names = None if prepared else list(trial.frame)
    found = operon_environment.call("fit", prepare(trial.frame), trial.target, settings | options, names)

    def score(frame: pd.DataFrame) -> np.ndarray:
        return _finite(operon_environment.call("predict", found["model"], prepare(frame)), trial.target.mean())

    return Fitted(score, found["size"], found["formula"], columns=found["columns"], seconds=found["seconds"])


def _finite(scores: np.ndarray, centre: float) -> np.ndarray:
    """An overflow on one new row should not cost a peer the run."""
    return np.where(np.isfinite(scores), scores, centre)
