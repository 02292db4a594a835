"""Fitting the named constants of a formula that the user gives."""

from genmodel.forms.form import Form
lazy from genmodel.forms.fitting import FittedForm, fit  # a form alone needs neither the search nor SciPy

__all__ = ["FittedForm", "Form", "fit"]
