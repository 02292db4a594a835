import numpy as np
import pandas as pd
import pytest

from genmodel import GenmodelError, GenmodelWarning, table
from genmodel.table import ordered
from genmodel.table.predictors import Predictors
from genmodel.table.rows import Rows

RAW = pd.DataFrame(
    {"Size": ["small", "Large", "medium", None], "age": ["(0, 10]", ">=60", "(10, 60]", ">=60"], "band": [1, 2, 10, 2]}
)
FRAME = table.read(RAW).frame


@pytest.mark.parametrize(
    "declared", ["size=SMALL, medium,large", ["Size=small,medium,Large,"], {"Size": ["small", "medium", "large"]}]
)
def test_levels_are_spelled_as_in_the_table_and_reach_the_predictors(declared):
    orders = ordered.parse(declared, FRAME)
    assert orders == {"Size": ("small", "medium", "Large")}
    categories = Predictors(Rows(FRAME, np.arange(4.0), False, ordered=orders)).categories
    assert [categories["Size"].levels[code] for code in categories["Size"].order] == ["small", "medium", "Large"]
    assert categories["age"].order is None


@pytest.mark.parametrize("text", ["age=(0, 10],(10, 60],>=60", 'age="(0, 10]","(10, 60]",>=60'])
def test_a_level_may_hold_commas_and_equals_signs(text):
    assert ordered.parse(text, FRAME) == {"age": ("(0, 10]", "(10, 60]", ">=60")}


def test_numbers_that_are_read_as_a_category_can_be_ordered():
    frame = table.read(RAW, table.ReadOptions(category=ordered.columns("band=10,2.0,1"))).frame
    assert ordered.parse("band=10,2.0,1", frame) == {"band": ("10", "2", "1")}


def test_a_level_that_no_row_has_keeps_its_place():
    with pytest.warns(GenmodelWarning, match="has no 'tiny'"):
        assert ordered.parse("Size=tiny,small,medium,Large", FRAME)["Size"][0] == "tiny"


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ("Size=small,Large", "leaves out 'medium'"),
        ("Size=small,meduim,Large", "leaves out 'medium' .* has no 'meduim'"),
        ("Size=small,medium,Small,Large", "'small' twice"),
        (["Size=small,medium,Large"] * 2, "'Size' twice"),
        ("band=1,2,10", "--category band"),
        ("Sise=small", "did you mean 'Size'"),
        ("Size", "size=small,large"),
    ],
)
def test_a_bad_list_is_named(declared, message):
    with pytest.raises(GenmodelError, match=message):
        ordered.parse(declared, FRAME)
