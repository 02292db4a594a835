"""Symbolic regression by genetic programming: a raw table in, a short ranking formula out."""

# Each name is imported on first use, so that scoring never pays for the search, nor `--help` for NumPy.
from genmodel.errors import GenmodelError, GenmodelWarning
from genmodel.version import __version__
lazy from genmodel.estimators import FormulaClassifier, FormulaRegressor, FormulaTransformer
lazy from genmodel.evolve.options import Evolution, Objective
lazy from genmodel.formula import Formula, Primitive, register
lazy from genmodel.model import Model, load
lazy from genmodel.monitor import check
lazy from genmodel.runner import experiment
lazy from genmodel.workflow.api import compare, fit, refit

__all__ = [
    "Evolution",
    "Formula",
    "FormulaClassifier",
    "FormulaRegressor",
    "FormulaTransformer",
    "GenmodelError",
    "GenmodelWarning",
    "Model",
    "Objective",
    "Primitive",
    "__version__",
    "check",
    "compare",
    "experiment",
    "fit",
    "load",
    "refit",
    "register",
]
