"""Models of typed formulas with all that a fit would store, made without a search."""

import numpy as np

from genmodel import Formula, Model, measure, table
from genmodel.record.describing import described
from genmodel.record.model import Roles, Version
from genmodel.record.summaries import with_accuracy
from genmodel.table.rows import Rows


def model_of(text, frame, *, binary=False, roles=None, weights=None, front=(), part=slice(None), reading=None):
    """The target is `y`. The whole frame is read, and the rows in `part` are those of the fit."""
    roles, read, formula = roles or Roles(), table.read(frame, reading), Formula.parse(text)
    if weights is None and roles.weight:
        weights = read.frame[roles.weight].to_numpy()
    rows = Rows(read.frame, read.frame.y.to_numpy(float), binary, weights).take(np.arange(len(frame))[part])
    rows = rows.take(np.flatnonzero(~np.isnan(rows.target)))
    versions = tuple(Version(Formula.parse(each), measures={"gini": 0.5}) for each in front)
    model = described(Model(formula, read.columns, "y", "1" if binary else None, front=versions, roles=roles), rows)
    gini = measure.gini(rows.target, formula.evaluate(rows.frame), rows.weights)
    count = rows.weights.sum() if roles.weight_kind == "count" else len(rows)
    return Model(**vars(model) | {"training": with_accuracy(model.training, formula, gini, count, "held out")})
