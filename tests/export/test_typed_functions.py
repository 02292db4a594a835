"""`atan`, `erf` and `log10` in each engine, against the evaluator."""

import numpy as np
import pandas as pd

from genmodel import Formula
from genmodel.formula.primitives import UNRESERVED


def test_the_functions_that_people_type_agree(engine):
    frame = pd.DataFrame({"x": [*np.linspace(-7, 7, 29), 1e-9, 1e-200, -1e100, np.nan]})
    formulas = [Formula.parse(f"{name}(x)") for name in UNRESERVED]
    for formula, scores in zip(formulas, engine.scores(formulas, frame)):
        np.testing.assert_allclose(scores, formula.evaluate(frame), rtol=1e-10, atol=1e-150, err_msg=str(formula))
