"""Each sentence is checked against the values that its formula really takes."""

import math
import re

import numpy as np
import pandas as pd
import pytest

from genmodel import Formula, explain
from genmodel.explain.lines import term_table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": np.tile(np.arange(101.0), 4),
        "z": RNG.permutation(np.tile(np.arange(101.0), 4)),
        "flag": RNG.integers(0, 2, 404).astype(float),
        "share": np.linspace(0, 1, 404),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(404), "D"),
        "kind": pd.Categorical(RNG.choice(list("abcd"), 404)),
        "town": pd.Categorical(["p"] * 200 + ["q"] * 100 + ["r"] * 102 + ["Ann's farm"] * 2),
    }
)


def said(text, **options):
    [sentence] = explain.line_table(Formula.parse(text), FRAME, subject="the risk", **options)["sentence"]
    return sentence


def at(text, **cells):
    return Formula.parse(text).evaluate(FRAME.head(1).assign(**cells))[0]


DAYS = " where day: days since 2024-01-01"
CASES = [  # a formula, its sentence, and a size that the sentence states: two rows, and the second's lead
    (
        "-0.014 * min(x, 50) + 1.3 * missing(x) where x: blank is 40",
        "The risk falls with x up to 50 (by 0.14 per 10), then stays level; a blank counts as 1.3 higher than x = 40.",
        ({"x": 40}, {"x": np.nan}, 1.3),
    ),
    (
        "0.02 * x - 0.5 * (x <= 30)",
        "The risk rises with x, by 0.2 per 10; it also steps up by 0.5 above 30.",
        ({"x": 30}, {"x": 30 + 1e-9}, 0.5),
    ),
    (
        "0.4 * (x < 20) + 0.1 * (x > 60)",
        "As x rises, the risk steps down by 0.4 at 20, then up by 0.1 above 60.",
        ({"x": 19.9}, {"x": 20}, -0.4),
    ),
    (
        " + ".join(f"{-0.2 if knot < 70 else 0.3} * (x > {knot})" for knot in range(10, 80, 10)),
        "As x rises, the risk steps down at 6 points from 10 to 60 (by 1.2 in all), then up by 0.3 above 70.",
        ({"x": 10}, {"x": 61}, -1.2),
    ),
    ("2 * (50 - x > 20)", "The risk is 2 higher where x is below 30.", ({"x": 30}, {"x": 29}, 2)),
    ("0.3 * flag", "The risk is 0.3 higher where flag is 1 than where it is 0.", ({"flag": 0}, {"flag": 1}, 0.3)),
    (
        "0.3 * share where share: held to 0..1",
        "The risk rises with share, by 0.03 per 0.1.",
        ({"share": 0.2}, {"share": 0.3}, 0.03),
    ),
    ("exp(1 - 0.02 * x)", "The risk falls with x, by 18% per 10.", ({"x": 5}, {"x": 15}, math.e**0.7 - math.e**0.9)),
    (
        "exp(1 - 6 * flag)",
        "The risk is lower by a factor of 400 where flag is 1 than where it is 0.",
        ({"flag": 0}, {"flag": 1}, math.e / 400 - math.e),
    ),
    (
        "sqrt(x)",
        "The risk rises with x, ever more slowly (by 7.5 between 5 and 95).",
        ({"x": 5}, {"x": 95}, 7.5),
    ),
    (
        "exp(1 + 2 * log1p(x))",
        "The risk rises with x, at a shrinking percentage rate (by a factor of 260 between 5 and 95).",
        ({"x": 5}, {"x": 95}, math.e * 36 * 255),
    ),
    ("-0.01 * (x - 40)^2", "The risk is highest where x is near 40.", ({"x": 39}, {"x": 41}, 0)),
    (
        "tanh((x - 60) / 10)",
        "The risk rises with x, fastest near 60 (by 2 between 5 and 95).",
        ({"x": 5}, {"x": 95}, 2),
    ),
    (
        "0.01 * max(day - 60, 0)" + DAYS,
        "The risk stays level until day reaches 2024-03-01, then rises (by 0.1 per 10 days).",
        ({"day": pd.Timestamp("2024-03-01")}, {"day": pd.Timestamp("2024-03-11")}, 0.1),
    ),
    (
        "0.5 * (day > 60)" + DAYS,
        "The risk is 0.5 higher where day is after 2024-03-01.",
        ({"day": pd.Timestamp("2024-03-01")}, {"day": pd.Timestamp("2024-03-02")}, 0.5),
    ),
    (
        "2 * sin(0.897598 * day)" + DAYS,
        "The risk swings with day, by 2 either way, in a cycle of 7 days.",
        ({"day": pd.Timestamp("2024-03-01")}, {"day": pd.Timestamp("2024-03-08")}, 0),
    ),
    (
        '0.5 * (kind = "a") - 0.2 * (kind = "b") + 0.3 * missing(kind) where kind: blank is "a"',
        'Compared with kind "c" or "d", the risk is 0.8 higher for a blank, 0.5 higher for "a" and 0.2 lower for "b".',
        ({"kind": "c"}, {"kind": None}, 0.8),
    ),
    (
        '0.5 * (town = "p") - 0.2 * (town = "q")',
        'Compared with any other town, the risk is 0.5 higher for "p" and 0.2 lower for "q".',
        ({"town": "r"}, {"town": "q"}, -0.2),
    ),
    (
        "0.6 * flag * (x < 25)",
        "Where flag is 1 and x is below 25, the risk is a further 0.6 higher.",
        ({"flag": 1, "x": 25}, {"flag": 1, "x": 24}, 0.6),
    ),
    (
        '0.03 * (kind = "a") * max(40 - x, 0)',
        'Where kind is "a", the risk is a further 0.3 higher per 10 of x below 40.',
        ({"kind": "a", "x": 40}, {"kind": "a", "x": 30}, 0.3),
    ),
    (
        '-0.03 * (kind = "a") * min(x, 40)',
        'Where kind is "a", the risk is a further 0.3 lower per 10 of x up to 40.',
        ({"kind": "a", "x": 30}, {"kind": "a", "x": 90}, -0.3),
    ),
    (
        "-0.01 * max(x - 30, 0) * max(60 - z, 0)",
        "Where x is above 30 and z is below 60, the risk is lower, "
        "and the more so the further they are from those values.",
        ({"x": 30, "z": 50}, {"x": 40, "z": 50}, -1),
    ),
]


@pytest.mark.parametrize(("text", "sentence", "claim"), CASES, ids=range(len(CASES)))
def test_a_sentence_and_the_size_that_it_states(text, sentence, claim):
    assert said(text) == sentence
    first, second, lead = claim
    assert at(text, **second) - at(text, **first) == pytest.approx(lead, rel=0.01, abs=1e-4)


@pytest.mark.parametrize("seed", range(25))
def test_every_stretch_of_a_bent_line_has_its_true_slope(seed):
    rng = np.random.default_rng(seed)
    knots = np.sort(rng.choice(np.arange(10, 100, 10), rng.integers(1, 4), replace=False))
    bends = ("min(x, {})", "max(x, {})", "max(x - {}, 0)", "max({} - x, 0)")
    text = " + ".join(f"{rng.normal():.3f} * {rng.choice(bends).format(knot)}" for knot in knots)
    stretches, way = said(text).split(", "), 0
    assert len(stretches) == len(knots) + 1
    for start, end, words in zip([0, *knots], [*knots, None], stretches):
        way = 1 if "rises" in words else -1 if "falls" in words else 0 if "level" in words else way
        size = re.search(r"by ([\d.]+) per 10", words)
        real = at(text, x=start + 10) - at(text, x=start)
        assert way * float(size[1] if size else 0) == pytest.approx(real, rel=0.05, abs=1e-9)
        assert end is None or re.search(rf"(up to|until|reaches) {end}\b", words)


def test_an_offset_is_named_and_has_no_importance():
    table = explain.line_table(Formula.parse("exp(1 + x + 0.1 * flag)"), FRAME, offset="x")
    assert table["importance"].tolist() == [0, 1]
    assert table["sentence"][0] == "x is the offset: it is added as it stands."


def test_a_weight_rests_on_the_rows_where_its_term_acts():
    formula = Formula.parse('z + min(x, 30) + (kind = "a") + flag * max(x - 90, 0)')
    masks = [FRAME.z.notna(), FRAME.x < 30, FRAME.kind == "a", (FRAME.flag == 1) & (FRAME.x > 90)]
    table = term_table(formula, FRAME, FRAME.share.to_numpy())
    assert table["rows"].tolist() == [mask.sum() for mask in masks]
    np.testing.assert_allclose(table["mean"], [FRAME.share[mask].mean() for mask in masks])


def test_a_neutral_blank_is_called_so():
    text = "0.5 * (x > 50) + 0.25 * missing(x) where x: blank is 50"
    assert said(text, neutral_blanks=True) == "The risk is 0.5 higher where x is above 50; a blank is neutral."


@pytest.mark.filterwarnings("error")
def test_any_formula_on_any_table_gets_its_sentences():
    rng = np.random.default_rng(10)
    frame = FRAME.head(40).assign(z=np.nan, same=3.0, huge=rng.normal(size=40) * 1e300, tiny=rng.random(40) * 1e-300)
    leaves = ["x", "z", "flag", "same", "huge", "tiny", "missing(x)", '(kind = "a")', "0", "2", "-30", "1e200"]
    forms = [
        "({} + {})",
        "({} * {})",
        "({} / {})",
        "({})^{}",
        "min({}, {})",
        "max({}, {})",
        "({} > {})",
        "({} = {})",
        "({} != {})",
    ]
    forms += [f"{name}({{}})" for name in ("log", "exp", "sin", "sqrt", "abs", "tanh")]

    def grown(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(leaves)
        return rng.choice(forms).format(grown(depth - 1), grown(depth - 1))

    for _ in range(400):
        text = rng.choice(["{}", "exp({})"]).format(f"1 + {rng.choice([0, 0.5, 1e9])} * {grown(2)} - {grown(1)}")
        for sentence in explain.line_table(Formula.parse(text), frame)["sentence"]:
            assert sentence.endswith("."), text
            assert not re.search(r"\b(nan|inf)\b", sentence), text
