import pytest

from genmodel import Formula
from genmodel.formula import latex, rendering
from genmodel.report import typeset

CARD = """\
score = -1.6
        + 2.7 * Amount / Price
        - 0.014 * min(Income, 150) + 1.3 * missing(Income) + 2 * (Income is -999)
        - 0.7 * (Home in ("owner", "parents")) + 0.3 * (Home = "rent")
        + 0.6 * (Job = "partime") * (Age < 25) - Age * (Job = "fixed")
        + Income"""


def test_neighbouring_terms_on_the_same_columns_share_a_line_in_every_notation():
    formula = Formula.parse(CARD)
    assert [len(line) for line in rendering.lines(formula.tree)] == [1, 1, 3, 2, 2, 1]
    assert str(formula) == CARD
    assert len(latex.equation("score", formula.tree)) == 6
    assert [sign for sign, _ in typeset.lines(formula.tree)] == ["", "+", "−", "−", "+", "+"]


def test_a_line_that_is_too_long_is_continued():
    formula = Formula.parse("1 + " + " + ".join(f'{i} * (shop = "number {i}")' for i in range(2, 30)) + " + x")
    rows = str(formula).splitlines()
    assert max(map(len, rows)) <= 110
    assert [len(row) - len(row.lstrip()) for row in rows] == [0, 8, *[10] * (len(rows) - 3), 8]
    assert Formula.parse(str(formula)) == formula


@pytest.mark.parametrize(
    ("text", "maths", "html"),
    [
        ("a - (b - c)", r"a - \left(b - c\right)", "a − (b −&nbsp;c)"),
        ("(-a)^(b + c)", r"{\left(-a\right)}^{b + c}", "(−a)<sup>b +&nbsp;c</sup>"),
        ("(a / b)^2", r"{\left(\frac{a}{b}\right)}^{2}", None),
        ("2 * (a is -9)", r"2 \cdot \left[a\text{ is }{-9}\right]", "2 ×&nbsp;(a is −9)"),
        ("(a < b) * 1e-7", r"\left[a < b\right] \cdot 1 \times 10^{-7}", "(a &lt;&nbsp;b) ×&nbsp;(1×10<sup>−7</sup>)"),
        ('a = "<i>"', r"\left[a = {<}\text{i}{>}\right]", "a = “&lt;i&gt;”"),
    ],
)
def test_brackets_and_escapes(text, maths, html):
    tree = Formula.parse(text).tree
    [row] = latex.equation("score", tree)
    for name in "abc":
        row = row.replace(rf"\text{{{name}}}", name)
    assert row == rf"\text{{score}} &= {maths}"
    markup = " ".join(f"{sign} {line}" for sign, line in typeset.lines(tree)).strip()
    assert html in (None, markup.replace("<var>", "").replace("</var>", ""))
