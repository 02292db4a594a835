import pytest

from genmodel import Formula
from genmodel.formula.lines import lines_of, style_of


@pytest.mark.parametrize(
    ("text", "style"),
    [
        ("3", "additive"),
        ("1 - 0.014 * min(a, 150) + 1.3 * missing(a) - 0.5 * log1p(b) + 2 * (b is 98)", "additive"),
        ("a + 2 * max(a - 1, 0) + 3 * max(a - 2, 0) + 4 * (a > 5)", "additive"),
        ('0.7 * (c in ("x", "y")) + 0.3 * (c = "z") + missing(c)', "additive"),
        ("0.1 * t + 3 * sin(0.0172 * t + 1)", "additive"),
        ("exp(1 + 2 * exp(-((a - 3) / 2)^2))", "additive"),
        ("1 + 2.7 * a / b + 3 * min(a / b, 2)", "plain"),
        ('0.6 * (c = "x") * (a < 25)', "plain"),
        ('2 * (c = "x") * (a - 3) + 3 * (c in ("y", "z")) * (a - 3)', "plain"),
        ("a + 2 * max(a - 1, 0) + 3 * max(a - 2, 0) + 4 * (a > 5) + 5 * (a > 6)", "free"),
        ("2 * log(a) + 3 * sqrt(a)", "free"),
        ('0.2 * (c in ("1", "2")) + 0.11 * (c in ("1", "3"))', "free"),
        ('0.22 * (a - 82) * (c = "no") / (b + 8)', "free"),
        ("0.76 * sin(0.16722 * (a - 6.731 * b))", "free"),
        ("2 * (a + 24000) * (max(b, 59) + min(d, 42))", "free"),
        (" + ".join(f"2 * x{i}" for i in range(31)), "free"),
        (" + ".join(f"2 * x{i} / y" for i in range(7)), "free"),
    ],
)
def test_the_style_of_a_formula(text, style):
    assert style_of(Formula.parse(text).tree) == style


def test_a_line_holds_all_the_terms_on_its_columns():
    lines = lines_of(Formula.parse('1 + 2 * a + 3 * (c = "x") - missing(a) + 4 * a / b + 5 * (a > 1) * (d > 2)').tree)
    assert [(line.kind, line.columns, len(line.terms)) for line in lines] == [
        ("number", ("a",), 2),
        ("category", ("c",), 1),
        ("derived", ("a", "b"), 1),
        ("interaction", ("a", "d"), 1),
    ]
