"""The public report: a result's tables, with the methods that draw and write them."""

from pathlib import Path

from genmodel.errors import GenmodelError
from genmodel.report.findings import Findings
from genmodel.table.files import replacing
lazy from genmodel.report.figure import Figure
lazy from genmodel.report.html import fragment, page
lazy from genmodel.report.plots import PLOTS


class Report(Findings):
    """In a notebook, the report shows as the whole page."""

    def plot(self, name: str) -> Figure:
        """A matplotlib figure: tree, gains, lift, deciles, calibration, residuals, importance, effects or front."""
        if name not in PLOTS:
            raise GenmodelError(f"there is no plot {name!r}: choose from {', '.join(PLOTS)}")
        return PLOTS[name](self)

    def write(self, path: str | Path) -> None:
        """Save the report as one HTML page that needs no network."""
        with replacing(path) as scratch:
            scratch.write_text(page(self), encoding="utf-8", errors="replace")

    def _repr_html_(self) -> str:
        return fragment(self)
