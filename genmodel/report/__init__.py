"""Reports for the terminal and the browser."""

lazy from genmodel.report.document import Report

__all__ = ["Report"]
