"""The search and forms as scikit-learn estimators. They fit on all the rows given, and fit no baselines."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from genmodel import measure, table
from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.evolve.options import Evolution, Objective, Options
from genmodel.formula import Formula, custom
from genmodel.formula.tree import constant, walk
from genmodel.model import Model
from genmodel.record.summaries import summarize
from genmodel.scoring.frames import inputs
from genmodel.table import families
from genmodel.table.categories import spelling
from genmodel.table.options import ReadOptions
from genmodel.table.rows import Rows, require_weight_kind
from genmodel.workflow import error_bars, training
from genmodel.workflow.declarations import Declarations
from genmodel.workflow.method import Found, Method


class _FormulaEstimator(BaseEstimator):
    _model: Model  # enough to score by, until `model_` completes it
    _pending: tuple[Method, Found, pd.Series | None] | None  # with the exposures, if any

    def __init__(
        self,
        *,
        style: str | None = Options.style,
        objective: str | Objective = Options.objective,
        depth: float = Options.depth,
        max_nodes: int | None = None,
        max_terms: int | None = None,
        primitives: Sequence[str] | None = None,
        effort: float = Options.effort,
        max_time: float | None = None,
        increasing: Sequence[str] = (),
        decreasing: Sequence[str] = (),
        start: Formula | str | None = None,
        lock: Sequence[str] = (),
        ban: Sequence[str] = (),
        steps: bool = False,
        neutral_blanks: bool = False,
        form: str | None = None,
        params: Sequence[str] | Mapping[str, Any] | None = None,
        family: str | None = None,
        exposure: str | None = None,
        offset: str | None = None,
        sigma: str | None = None,
        ordered: Sequence[str] | Mapping[str, Sequence[Any]] | None = None,
        weight_kind: Literal["count", "relative"] | None = None,
        evolution: Evolution | None = None,
        n_jobs: int | None = Options.n_jobs,
        random_state: Any = Options.seed,
    ) -> None:
        self.style = style
        self.objective = objective
        self.depth = depth
        self.max_nodes = max_nodes
        self.max_terms = max_terms
        self.primitives = primitives
        self.effort = effort
        self.max_time = max_time
        self.increasing = increasing
        self.decreasing = decreasing
        self.start = start
        self.lock = lock
        self.ban = ban
        self.steps = steps
        self.neutral_blanks = neutral_blanks
        self.form = form
        self.params = params
        self.family = family
        self.exposure = exposure
        self.offset = offset
        self.sigma = sigma
        self.ordered = ordered
        self.weight_kind = weight_kind
        self.evolution = evolution
        self.n_jobs = n_jobs
        self.random_state = random_state

    @property
    def model_(self) -> Model:
        """The fitted model, to save, export or check. Its summaries are made on first use, to keep `fit` quick."""
        check_is_fitted(self)
        if self._pending is not None:
            (method, found, exposures), bare = self._pending, self._model
            assert found.outcome is not None
            model = training.model_of(
                found.outcome, found.rows, bare.columns, bare.target, bare.event, bare.seed or 0, bare.roles
            )
            model = error_bars.with_constants(model, found.constants(method.options))
            self._model, self._pending = error_bars.with_cross_fitted_intervals(model, method, found, exposures), None
        return self._model

    @property
    def constants_(self) -> pd.DataFrame:
        """Each fitted constant by name: its value, its standard error, and the ends of its 95% interval."""
        check_is_fitted(self)
        if self._pending is not None and (form := self._pending[1].form) is not None:
            return form.constants
        if (constants := self.model_.constants) is None:
            raise AttributeError("an earlier release fitted this estimator, and kept no constants: fit it again")
        return constants.frame()

    @property
    def front_(self) -> pd.DataFrame:
        """The best formula of each size, with its Gini on the training rows."""
        front = [(each.formula.size, each.measures["gini"], each.formula) for each in self.model_.front]
        return pd.DataFrame(front, columns=["size", "gini", "formula"])

    def __getstate__(self) -> dict[str, Any]:
        if hasattr(self, "formula_"):
            _ = self.model_  # a pickle holds summaries, never rows
        # A worker process has not registered the user's primitives. They come first, as the formulas need them.
        return {"_primitives": custom.Carried(self._primitive_names()), **super().__getstate__()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # An estimator that an earlier release pickled lacks the newer parameters.
        super().__setstate__(vars(type(self)()) | {key: value for key, value in state.items() if key != "_primitives"})

    def _primitive_names(self) -> list[str]:
        given = [self.primitives] if isinstance(self.primitives, str) else self.primitives
        names = list(given) if np.iterable(given) else []
        names += re.findall(r"\w+", str([self.start, self.form, self.lock]))
        formulas = (each for each in (self.start, getattr(self, "formula_", None)) if isinstance(each, Formula))
        return [*names, *(node.op for formula in formulas for node in walk(formula.tree))]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.required = True
        tags.non_deterministic = self.max_time is not None
        return tags

    def _fit(self, X: Any, y: Any, sample_weight: Any, *, binary: bool | None) -> np.ndarray:
        """Gives the target's classes, if it is binary. `binary=None` leaves that to the number of its values."""
        method, declared = self._settings()
        reading = declared.reading_levels(ReadOptions(), *(method.form.categories if method.form else ()))
        binary = False if binary is None and declared.of_an_amount else binary
        if binary and declared.of_an_amount:
            raise GenmodelError(f"{declared.of_an_amount} is for counts and amounts: use FormulaRegressor")
        typed = table.read(X, reading, every_row=True) if _is_other_table(X) else None
        source = typed.frame if typed else _table_like(X)
        name, y = getattr(y, "name", None), validate_data(self, y=y) if y is None else column_or_1d(y, warn=True)
        validate_data(self, source, skip_check_array=True)
        check_consistent_length(source, y)
        weights = _weights(sample_weight, len(y))
        counted = np.ones(len(y), dtype=bool) if weights is None else weights > 0
        counted &= ~_strays(y, counted, binary)
        target, classes = _target(y, counted, binary)

        kind = None if weights is None else self.weight_kind
        named = hasattr(self, "feature_names_in_")
        typed = typed or table.read(
            source if named else _labelled(source, [f"x{i}" for i in range(self.n_features_in_)]), reading
        )
        label = name if isinstance(name, str) else None
        roles = {role: typed.find(column) for role, column in declared.columns().items()}
        predictors = typed.frame.drop(columns=list(roles.values())) if roles else typed.frame
        rows = Rows(predictors, target, bool(len(classes)), weights, ordered=declared.orders(typed, predictors))
        rows = rows if counted.all() else rows.take(np.flatnonzero(counted))
        rows = families.settled(declared.applied(rows, typed, counted, label))
        found = method.fit(replace(rows, weight_kind=None if rows.exposed else kind))
        if found.interrupted:
            raise KeyboardInterrupt
        outcome = found.outcome
        assert outcome is not None
        event = spelling(classes[1]) if rows.binary else None
        self._model = Model(
            outcome.formula,
            typed.columns,
            label,
            event,
            found.version.calibration,
            training=summarize(rows.frame, [outcome.formula], rows.weights),
            seed=method.options.seed,
            roles=method.roles(weight_kind=kind, **roles),
        )
        self._pending = method, found, typed.frame[roles["exposure"]] if rows.exposed else None
        self._names = list(typed.columns)
        self.formula_, self.style_, self.logbook_ = outcome.formula, outcome.style, outcome.logbook
        self.changes_, self.chi_squared_ = outcome.changes, error_bars.chi_squared(found)
        return classes

    def _settings(self) -> tuple[Method, Declarations]:
        settings = self.get_params(deep=False)
        require_weight_kind(settings.pop("weight_kind"))
        declared = Declarations(**{field.name: settings.pop(field.name) for field in fields(Declarations)})
        form, params, seed = (settings.pop(name) for name in ("form", "params", "random_state"))
        seed = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        settings |= {
            "evolution": self.evolution or Evolution(),
            "n_jobs": self.n_jobs or 1,
            "style": self.style or "auto",
            "lock": self.lock or (),
            "ban": self.ban or (),
        }
        return Method.of(Options(**settings, seed=int(seed)), form, params), declared

    def _frame(self, X: Any) -> Any:
        """Named columns are found by name, in any order; others by position."""
        check_is_fitted(self)
        if hasattr(self, "feature_names_in_") and _is_other_table(X):
            return X
        source = table.as_frame(X) if _is_other_table(X) else _table_like(X, least=0)
        if hasattr(self, "feature_names_in_") and _has_names(source):
            return source
        validate_data(self, source, skip_check_array=True, reset=False)
        return _labelled(source, self._names)


class FormulaClassifier(ClassifierMixin, _FormulaEstimator):
    """Evolves a formula for the log-odds of the second of two classes.

    The parameters are the options of `genmodel fit`. After `fit`: `formula_`, `constants_`, `front_` and `model_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = self._fit(X, y, sample_weight, binary=True)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Log-odds: the formula's value, calibrated if it was evolved for its order alone."""
        frame = self._frame(X)
        return self._model.calibration.intercept + self._model.calibration.slope * self._model.score(frame)

    def predict_proba(self, X: Any) -> np.ndarray:
        log_odds = self.decision_function(X)
        return np.column_stack([measure.logistic(-log_odds), measure.logistic(log_odds)])

    def predict(self, X: Any) -> np.ndarray:
        events = self.decision_function(X) > 0
        return self.classes_[events.astype(int)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


class FormulaRegressor(RegressorMixin, _FormulaEstimator):
    """Evolves a formula for an amount.

    The parameters are the options of `genmodel fit`. After `fit`: `formula_`, `constants_`, `front_` and `model_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self._fit(X, y, sample_weight, binary=False)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The expected amount: with an `exposure`, the rate times that column."""
        frame = self._frame(X)
        return self._model.predict(frame)


class FormulaTransformer(TransformerMixin, _FormulaEstimator):
    """Evolves a formula, and gives its terms as new variables. A target with two values is taken as two classes.

    The parameters are the options of `genmodel fit`. After `fit`: `terms_`, `formula_`, `front_` and `model_`.
    """

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        self._fit(X, y, sample_weight, binary=None)
        self.terms_ = self.formula_.terms or (Formula(constant(1)),)  # the next step needs at least one column
        return self

    def transform(self, X: Any) -> np.ndarray:
        frame = inputs(self._model, self._frame(X))
        return self.formula_.values(frame, [term.tree for term in self.terms_]).T

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Each term's text."""
        check_is_fitted(self)
        return np.array([term.expression for term in self.terms_], dtype=object)


def _has_names(source: Any) -> bool:
    return isinstance(source, pd.DataFrame) and all(isinstance(name, str) for name in source.columns)


def _is_other_table(X: Any) -> bool:
    """Whether it is a path, a mapping of columns, a list of records or an Arrow table, which only our reader takes."""
    if isinstance(X, pd.DataFrame | pd.Series) or sparse.issparse(X):
        return False
    records = isinstance(X, list) and bool(X) and isinstance(X[0], Mapping)
    return records or isinstance(X, str | os.PathLike | Mapping) or hasattr(X, "__arrow_c_stream__")


def _table_like(X: Any, least: int = 1) -> Any:
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    if isinstance(X, list) and np.asarray(X).dtype.kind == "U":
        X = np.asarray(X, dtype=object)  # numbers beside text stay numbers
    return check_array(X, dtype=None, ensure_all_finite=False, ensure_min_samples=least)


def _labelled(source: Any, names: list[str]) -> pd.DataFrame:
    return source.set_axis(names, axis=1) if isinstance(source, pd.DataFrame) else pd.DataFrame(source, columns=names)


def _weights(sample_weight: Any, count: int) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = check_array(sample_weight, dtype=float, ensure_2d=False, copy=True, input_name="sample_weight")
    if weights.shape != (count,):
        raise GenmodelError(f"sample_weight has the shape {weights.shape}, and there are {count:,} rows")
    if (weights < 0).any() or not weights.any():
        raise GenmodelError("sample_weight must not be negative, nor all zero")
    return weights


def _strays(y: np.ndarray, counted: np.ndarray, binary: bool | None) -> np.ndarray:
    """Marks the rows whose target is a code or a typo, and warns of them."""
    if y.dtype.kind in "iuf" and np.isfinite(y).all() and (strays := table.find_strays(np.where(counted, y, np.nan))):
        left = len(np.unique(y[counted & ~strays.rows]))
        if left == 2 or (left > 2 and not binary):
            message = f"y has {strays}. Those rows are left out of the fit, as codes or typos."
            warnings.warn(message, GenmodelWarning, stacklevel=4)
            return strays.rows
    return np.zeros(len(y), dtype=bool)


def _target(y: np.ndarray, counted: np.ndarray, binary: bool | None) -> tuple[np.ndarray, np.ndarray]:
    """The target as floats, and its two classes or none."""
    if pd.isna(y).any():
        raise GenmodelError("y has blanks (NaN): leave those rows out")
    classes = np.sort(pd.unique(y[counted]))
    if len(classes) < 2:
        samples = "1 sample" if len(y) == 1 else "one class or value"
        raise GenmodelError(f"there is nothing to rank: y has only {samples}")
    if binary and (len(classes) > 2 or y.dtype.kind in "fO"):
        kind = type_of_target(y[counted], input_name="y", raise_unknown=True)
        if kind != "binary":
            raise GenmodelError(f"Only binary classification is supported. The type of the target is {kind}.")
    if binary or (binary is None and len(classes) == 2):
        return (y == classes[1]).astype(float), classes
    return check_array(y, dtype=float, ensure_2d=False, copy=True, input_name="y"), classes[:0]
