"""A model as typeset maths."""

from genmodel.export.request import Request
from genmodel.formula import PRIMITIVES, Formula, spelling
from genmodel.formula.latex import aligned, document, equation, footer, number, text
from genmodel.formula.tree import steps
from genmodel.record.model import Calibration


def latex(formula: Formula, name: str = "score") -> str:
    """The formula and its clauses, to go in a maths environment."""
    return document(formula.tree, formula.clauses, name)


def write(request: Request) -> str:
    formula = request.model.formula
    for node in steps(formula.tree):
        if node.args and not {"latex", "formula"} & set(PRIMITIVES[node.op].spellings):
            raise spelling.unspelled(node.op, "latex")
    rows = [row for name, tree in request.outputs.items() for row in equation(name, tree)]
    if request.calibrated:
        calibration = request.model.calibration
        row = text(request.score_name)
        if (calibration.intercept, calibration.slope) != (0, 1):
            sign = "-" if calibration.slope < 0 else "+"
            row = rf"{number(calibration.intercept)} {sign} {number(abs(calibration.slope))} \cdot {row}"
        if calibration.floor is not None:
            row = rf"\max\left({row}, {number(calibration.floor)}\right)"
        if (exposure := request.model.roles.exposure) is not None:
            row = rf"{text(exposure)} \cdot " + (row if calibration == Calibration() else rf"\left({row}\right)")
        if request.model.binary:
            row = rf"\frac{{1}}{{1 + \exp\left(-\left({row}\right)\right)}}"
        rows.append(f"{text(request.calibrated)} &= {row}")
    return aligned([*rows, *footer(formula.tree, formula.clauses, named=not request.terms)]) + "\n"
