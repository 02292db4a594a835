import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from genmodel import Formula, explain, table

FORMULA = Formula.parse('x * (x + 1) + 2 * (kind = "a") + 5 * (x is 7) where x: blank or 7 is 1')
FRAME = pd.DataFrame({"x": np.arange(12.0), "kind": [*"ab"] * 6})
CALLS = {
    "importance": lambda rows: explain.importance(FORMULA, rows, FRAME.x.to_numpy()),
    "effect": lambda rows: explain.effect(FORMULA, rows, "kind"),
    "branches": lambda rows: explain.branch_table(FORMULA, rows, FRAME.x.to_numpy()),
    "order": lambda rows: explain.rank_order(rows, FORMULA),
    "side by side": lambda rows: explain.side_by_side([FORMULA], rows, FRAME.x.to_numpy()),
    "contributions": lambda rows: explain.contributions(FORMULA, rows, {"x": 1.0, "kind": "b"}),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_kind_of_table_gives_the_same_findings(call, tmp_path):
    FRAME.to_csv(path := tmp_path / "t.csv", index=False)
    expected = call(table.read(FRAME).frame).to_csv()
    assert [call(rows).to_csv() for rows in (FRAME, path, pa.table(FRAME), FRAME.to_dict("records"))] == [expected] * 4


def test_a_code_in_the_program_and_in_contributions():
    assert "x1    = x, blank or 7 is 1" in explain.program(FORMULA)
    assert "= x is 7\n" in explain.program(FORMULA)
    assert CALLS["contributions"](FRAME).x[7] == 5
