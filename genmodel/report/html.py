"""The report as one HTML page, with its plots inline. It loads nothing, runs nothing and shows no single row."""

import re
from functools import cache
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup

from genmodel.formula import printing, sums
from genmodel.formula.tree import CODE, MEMBER, MISSING, walk
from genmodel.report import typeset
from genmodel.report.findings import Findings
from genmodel.report.plots import PLOTS
from genmodel.report.terminal import comparison_cells, decile_cells, payoff_sentence
from genmodel.version import __version__


def page(report: Findings) -> str:
    return _templates().get_template("page.html").render(_context(report))


def fragment(report: Findings) -> str:
    """The page's body with its style, which touches nothing around it: for a notebook.

    The style is scoped by an id, as a class would lose to Jupyter's own rules for tables and headings.
    """
    return _templates().get_template("report.html").render(_context(report))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _figure
    return environment


def _figure(value: float, spec: str = ",.3f") -> str:
    return format(value, "z" + spec).replace("-", "−") if np.isfinite(value) else "–"


def _context(report: Findings) -> dict[str, Any]:
    def plot(name: str, label: str) -> Markup:
        svg = PLOTS[name](report)._repr_svg_()
        # matplotlib numbers its groups from 1 in every figure and styles `*`; in a shared page both must go.
        svg = re.sub(r'<g id="[^"]*">', "<g>", svg)
        svg = re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.DOTALL)
        return Markup('<div class="plot {}" role="img" aria-label="{}">{}</div>').format(name, label, Markup(svg))

    result, formula = report.result, report.formula
    return {
        "report": report,
        "result": result,
        "model": result.model,
        "binary": result.judged.binary,
        "plot": plot,
        "lines": typeset.lines(formula.tree),
        "exponential": sums.split(formula.tree).exponential,
        "clauses": printing.footer(formula.tree, formula.clauses),
        "tests": any(node.op in (CODE, MEMBER, MISSING, *"<>=", "<=", ">=", "!=") for node in walk(formula.tree)),
        "meaning": _meaning(report),
        "comparison": comparison_cells(result),
        "deciles": decile_cells(result),
        "payoff": result.payoff and payoff_sentence(result),
        "version": __version__,
    }


def _meaning(report: Findings) -> str:
    calibration, binary = report.result.model.calibration, report.result.judged.binary
    what = "log-odds of the event" if binary else "predicted amount"
    if (calibration.intercept, calibration.slope) == (0, 1):
        return f"The score is the {what}" + (": the probability is 1 / (1 + exp(−score))." if binary else ".")
    line = f"{calibration.intercept:.6g} {'+' if calibration.slope >= 0 else '−'} {abs(calibration.slope):.6g} × score"
    return f"The score ranks the rows. The {what} is {line}."
