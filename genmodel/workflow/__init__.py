"""The whole job: read a table, hold rows out, fit the formula and its baselines, and judge them."""

lazy from genmodel.report.result import Contender
lazy from genmodel.workflow.api import compare, fit, refit
lazy from genmodel.workflow.result import Result

__all__ = ["Contender", "Result", "compare", "fit", "refit"]
