"""Reading the training rows as a given formula reads them, so that its terms keep their meaning."""

from dataclasses import replace
from datetime import date

from genmodel.evolve.space.data import Data
from genmodel.formula import Formula
from genmodel.formula.tree import CODE, COLUMN, walk
from genmodel.table.predictors import Number
from genmodel.table.rows import Rows


def data_for(rows: Rows, seed: int, *formulas: Formula) -> Data:
    """With the formulas' codes, and with dates counted from their origins."""
    codes, origins = dict(rows.codes), {}
    for formula in formulas:
        found = [node.value for node in walk(formula.tree) if node.op == CODE]
        for subject, clause in formula.clauses.items():
            found += [(subject.value, code) for code in clause.codes]
            if subject.op == COLUMN and clause.origin:
                origins[subject.value] = clause.origin
        for name, code in found:
            codes[name] = tuple(sorted({*codes.get(name, ()), code}))
    data = Data(rows if codes == dict(rows.codes) else replace(rows, codes=codes), seed)
    for name, number in data.numbers.items():
        if origins and number.clause.origin:
            data.numbers[name] = _counted_from(number, origins.get(name, min(origins.values())))
    return data


def _counted_from(number: Number, origin: date) -> Number:
    clause = number.clause
    assert clause.origin and clause.held and isinstance(clause.fill, float)
    days = (clause.origin - origin).days
    low, high, fill = (round(value + days, 9) for value in (*clause.held, clause.fill))
    clause = replace(clause, origin=origin, fill=fill, held=(low, high))
    return replace(number, cells=number.cells + days, clause=clause, offset=number.offset and number.offset + days)
