"""The report as one HTML page, with its plots inline. It loads nothing, runs nothing and shows no single row."""

import re
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from genmodel.formula import printing
from genmodel.formula.tree import CODE, MEMBER, MISSING, walk
from genmodel.report import constants, provenance, typeset
from genmodel.report.effects import ACROSS, columns, effects
from genmodel.report.figure import Figure
from genmodel.report.findings import Findings
from genmodel.report.plots import PLOTS
from genmodel.report.terminal import chi_squared_sentence, comparison_cells, decile_cells, payoff_sentence, writer
from genmodel.table.privacy import FEW_ROWS
from genmodel.version import __version__

_SMALL = 60  # nodes; the tree and the program of a larger formula are folded away, and not printed
_KEYS = {"standard error": "error", "95% interval": "interval"}


def page(report: Findings) -> str:
    return _templates().get_template("page.html").render(_context(report, report.result.stability))


def fragment(report: Findings) -> str:
    """The page's body with its style, which touches nothing around it: for a notebook.

    The style is scoped by an id, as a class would lose to Jupyter's own rules for tables and headings.
    Merely showing a result starts no search, so stability is there only if it was asked for.
    """
    stability = report.result.stability if report.result.options.get("stability") else None
    return _templates().get_template("report.html").render(_context(report, stability))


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


def _context(report: Findings, stability: pd.Series | None) -> dict[str, Any]:
    def plot(name: str, label: str, figure: Figure | None = None) -> Markup:
        svg = (figure or PLOTS[name](report))._repr_svg_()
        # matplotlib numbers its groups from 1 in every figure and styles `*`; in a shared page both must go.
        svg = re.sub(r'<g id="[^"]*">', "<g>", svg)
        svg = re.sub(r"<style.*?</style>", "", svg, count=1, flags=re.DOTALL)
        return Markup('<div class="plot {}" role="img" aria-label="{}">{}</div>').format(name, label, Markup(svg))

    result, formula = report.result, report.formula
    # Two rows of panels to a picture, so that a printed page can break between them.
    parts = (slice(start, start + 2 * ACROSS) for start in range(0, len(columns(report)), 2 * ACROSS))
    named = constants.are_named(result.constants)
    return {
        "report": report,
        "result": result,
        "model": result.model,
        "binary": result.judged.binary,
        "plot": plot,
        "lines": typeset.lines(formula.tree),
        "effects": [plot("effects", "Effect of each column", effects(report, part)) for part in parts],
        "stability": stability,
        "terms": {} if named else _terms(report),
        "constants": constants.cells(result.constants) if named else None,
        "before": None if result.before is None else constants.old_beside_new(result.before),
        "chi_squared": None if result.chi_squared is None else chi_squared_sentence(result.chi_squared),
        "constraints": provenance.constraints(result),
        "options": provenance.options(result),
        "small": formula.size <= _SMALL,
        "clauses": printing.footer(formula.tree, formula.clauses),
        "tests": any(node.op in (CODE, MEMBER, MISSING, *"<>=", "<=", ">=", "!=") for node in walk(formula.tree)),
        "meaning": _meaning(report),
        "comparison": comparison_cells(result),
        "deciles": decile_cells(result),
        "payoff": result.payoff and payoff_sentence(result),
        "version": __version__,
    }


def _terms(report: Findings) -> dict[str, list[dict[str, Any]]]:
    """For each line, a row of cells for each term's weight, and then for each constant inside a term."""
    figures, binary = report.result.constants, report.result.judged.binary
    known = {} if figures is None else constants.cells(figures).rename(columns=_KEYS).to_dict("index")
    mean = "{:.1%}".format if binary else writer(report.terms["mean"], 1)
    rows: dict[str, list[dict[str, Any]]] = {}
    for term in report.terms.itertuples():
        cells = known.pop(term.term, {"value": printing.number(term.weight)})
        shown = term.rows >= FEW_ROWS  # the mean of a few rows would give their targets away
        rows.setdefault(term.line, []).append(
            {"name": term.term, **cells, "rows": f"{term.rows:,}", "mean": mean(term.mean) if shown else "–"}
        )
    for name, cells in known.items():
        assert figures is not None
        cells["inner"] = constants.is_inner(name)
        rows.setdefault(figures.at[name, "line"], []).append({"name": name, **cells})
    return rows


def _meaning(report: Findings) -> str:
    calibration, binary = report.result.model.calibration, report.result.judged.binary
    what = "log-odds of the event" if binary else "predicted amount"
    if report.result.weighed_by == "exposure":
        what = "predicted rate, for one unit of exposure"
    if (calibration.intercept, calibration.slope) == (0, 1):
        return f"The score is the {what}" + (": the probability is 1 / (1 + exp(−score))." if binary else ".")
    line = f"{calibration.intercept:.6g} {'+' if calibration.slope >= 0 else '−'} {abs(calibration.slope):.6g} × score"
    return f"The score ranks the rows. The {what} is {line}."
