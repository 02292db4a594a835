import csv
import io
import math
from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from described_models import model_of
from export.scorecard_reading import Card

from genmodel import GenmodelError, Model
from genmodel.cli.export import command
from genmodel.record.model import Calibration, Roles
from genmodel.table.options import ReadOptions

pytestmark = pytest.mark.filterwarnings("ignore::genmodel.GenmodelWarning")
SUM = """-1.2 + 0.05 * debt - 0.1 * min(debt, 26) + 0.76 * (debt > 41) - 0.3 * (debt <= 10) + 2.9 * missing(debt)
    + 0.3 * late - 0.43 * (late = 0) + 1.5 * (late is 98) - 0.41 * log1p(`in work`)
    + 0.6 * (job in ("sales", "=cmd()")) - 0.55 * (job = "office") - 1.2 * missing(job)
    + 0.001 * max(opened - 200, 0) + 0.4 * (opened < 30) + 0.2 * sin(0.26 * hour + 1) + 0.01 * hour
    + 0.7 * min(amount / price, 1) + 0.6 * (job = "sales") * (debt < 25) + 0.002 * max(amount - 20, 0) * late
    + 0.01 * (job = "office") * hour - 0.02 * (job in ("other", "sales")) * hour + 3 / (price + 2)"""
CLAUSES = """where debt: blank is 30, held to 1..60; late: blank or 98 is 0, held to 0..5; job: blank is "";
    `in work`: blank is 4, held to 0..40; opened: days since 2020-01-01, blank is 100, held to 0..500;
    hour: blank is 12; amount: blank is 30, held to 0..90; price: blank is 40, held to 5..100"""


def applicants(count, seed):
    """Whole numbers, so that many fall on a threshold; some lie beyond the caps."""
    random = np.random.default_rng(seed)
    tops = {"debt": 70, "in work": 45, "hour": 24, "amount": 100, "price": 110}
    frame = pd.DataFrame({name: random.integers(-2, top, count).astype(float) for name, top in tops.items()}).assign(
        late=random.choice([0.0, 0, 1, 2, 7, 98, -999], count),
        job=random.choice(["sales", "Sales ", "=cmd()", "office", "other", f"new {seed}"], count),
        opened=pd.Timestamp("2020-01-01") + pd.to_timedelta(10 * random.integers(-5, 60, count), "D"),
    )
    return frame.mask(random.random(frame.shape) < 0.08).assign(y=random.integers(0, 2, count), years=0.5)


def fitted(text, **options):
    return model_of(text, applicants(300, 10), reading=ReadOptions(blank=("late=-999",)), **options)


def totals(model, frame, **options):
    card = Card(model.export("scorecard", format="csv", **options))
    rows = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return np.array([card.total(row) for row in rows]), float(card.settings["rounding"])


@pytest.mark.parametrize(
    ("options", "most"),
    [({}, 6), ({"base_score": 300, "base_odds": 0.25, "double_odds": 40, "points_for": "event", "decimals": 6}, 6e-6)],
)
def test_points_alone_give_the_probability(options, most):
    model = replace(fitted(f"{SUM} {CLAUSES}; score: held to -3..4", binary=True), calibration=Calibration(0.3, 0.8))
    frame = applicants(300, 11)
    points, rounding = totals(model, frame, **options)
    chances = model.predict(frame)
    odds = chances / (1 - chances) if options else (1 - chances) / chances
    doublings = np.log2(odds / options.get("base_odds", 50))
    errors = np.abs(points - options.get("base_score", 600) - options.get("double_odds", 20) * doublings)
    assert rounding / 10 < errors.max() <= rounding < most


@pytest.mark.parametrize(
    ("text", "changes"),
    [
        (f"exp({SUM}) {CLAUSES}; score: held to 0.1..20", {"roles": Roles(exposure="years")}),
        (f"exp({SUM}) {CLAUSES}", {"calibration": Calibration(0, 3)}),
        (
            "exp(-1 + 0.02 * debt + years) where debt: blank is 3; -1 + 0.02 * debt: at most 0",
            {"roles": Roles(offset="years")},
        ),
    ],
)
def test_relativities_alone_give_the_prediction(text, changes):
    model, frame = replace(fitted(text), **changes), applicants(200, 12)
    amounts, rounding = totals(model, frame)
    assert np.abs(amounts / model.predict(frame) - 1).max() <= rounding < 0.002


@pytest.mark.parametrize(
    "text",
    [
        f"{SUM} {CLAUSES}; score: at least 0",
        "7",
        "2 * debt where score: blank is 9, held to 3..80",
        '1 + 2 * sqrt(debt) + 3 / hour + (job = "office") - max(5 - 2 * amount, 0) + 4 * (price / 4 >= 10)',
        "2 * exp(-((debt - 30) / 9)^2) + 0.01 * (hour - 12)^2 + 3 * tanh((amount - 50) / 9) where hour: held to 0..20",
        "2 * min(debt + hour, 50) + 3 * log(amount / price) where debt: held to 0..60;"
        " hour: blank is 1; amount: blank is 9, held to 1..90; price: blank is 9, held to 1..90;"
        " min(debt + hour, 50): held to 20..45; log(amount / price): held to -1..2",
        "1 + 0.1 * (max(debt - 9, 0) * hour) where max(debt - 9, 0) * hour: held to 0..300",
        "1 + 2 * (amount / price) where amount / price: blank is 1, held to 0..2; price: at least 1",
    ],
)
def test_an_amount_is_in_its_own_units_and_is_blank_where_the_score_is(text):
    frame = applicants(200, 13).replace(-999, 1)
    for model in fitted(text), replace(Model.from_formula(text), calibration=Calibration(5, -2, floor=0.0)):
        amounts, rounding = totals(model, frame)
        np.testing.assert_allclose(amounts, model.predict(frame), rtol=0, atol=rounding + 1e-9)
        assert rounding < 0.05


def test_steps_are_a_pure_look_up_table():
    text = "0.5 * (debt > 20) - 1 * (debt >= 40) + 2 * (debt is 98) where debt: blank or 98 is 0, held to 0..60"
    model = replace(Model.from_formula(text), event="bad")
    rows = csv.DictReader(io.StringIO(model.export("scorecard", format="csv", double_odds=100 * math.log(2))))
    assert [(row["bin"], row["points"], row["rule"]) for row in rows if row["line"] == "1"] == [
        ("debt is capped: 0 to 60", "", ""),
        ("20 or less", "0", ""),
        ("above 20 to below 40", "-50", ""),
        ("40 or more", "50", ""),
        ("the code 98", "-200", ""),
        ("not supplied", "0", ""),
    ]


def test_the_three_formats_agree_and_text_stays_text(tmp_path):
    model = fitted(f"{SUM} {CLAUSES}", binary=True)
    model.save(tmp_path / "model.json")
    for name in ["card.txt", "card.csv", "card.xlsx"] * 2:  # each may replace its like
        arguments = [str(tmp_path / "model.json"), "--to", "scorecard", "--out", str(tmp_path / name)]
        assert CliRunner().invoke(command, arguments, catch_exceptions=False).exit_code == 0
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(GenmodelError, match="holds a table"):
        CliRunner().invoke(command, [*arguments[:-1], str(tmp_path / "rows.csv")], catch_exceptions=False)
    rows = list(csv.reader(io.StringIO((tmp_path / "card.csv").read_text())))
    sheet = openpyxl.load_workbook(tmp_path / "card.xlsx")["Scorecard"]
    assert "'=cmd()" in [row[7] for row in rows] and not any(cell.startswith("=") for row in rows for cell in row)
    assert {cell.data_type for row in sheet.iter_rows() for cell in row} == {"s", "n"}
    assert [["" if cell is None else str(cell) for cell in row] for row in sheet.values] == [
        [cell.removeprefix("'") for cell in row] for row in rows
    ]
    text = (tmp_path / "card.txt").read_text()
    assert text == model.export("scorecard") and all(row[9] in text for row in rows[1:])


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("sin(a * b + c) * a", {}, "free formula.* --style plain"),
        ("1 + sin(a) * exp(a)", {}, "free formula.* --style plain"),
        ("1 + a + b + c where 1 + a: at most 3", {}, "cannot cap a part of the sum"),
        ("2 * a", {"base_score": 500}, "--base-score scales the odds of an event"),
        ("2 * a", {"decimals": -1}, "from 0 to 12"),
        ("2 * a", {"format": "pdf"}, "text, csv or excel"),
        ("2 * a", {"terms": True}, "not for scorecard"),
    ],
)
def test_what_has_no_scorecard_is_refused_with_the_way_on(text, options, message):
    with pytest.raises(GenmodelError, match=message):
        Model.from_formula(text).export("scorecard", **options)


@pytest.mark.parametrize("options", [{"base_odds": 0}, {"double_odds": -20}, {"base_score": math.nan}])
def test_a_scale_that_has_no_meaning_is_refused(options):
    with pytest.raises(GenmodelError, match="must be a number"):
        replace(Model.from_formula("2 * a"), event="bad").export("scorecard", **options)
