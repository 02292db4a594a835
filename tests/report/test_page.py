import os
import re
import shutil
import subprocess
import warnings
from dataclasses import replace
from html.parser import HTMLParser

import matplotlib
import matplotlib.image
import numpy as np
import pandas as pd
import pytest

import genmodel
from genmodel import Formula, GenmodelError, measure
from genmodel.formula.printing import name_text
from genmodel.report import html, typeset
from genmodel.report.plots import PLOTS

MARKUP, DOLLARS, WIDE, LEVEL = "<em>a</em> &amp;", "$in_$ {{ 1 }}", "größe 年齢", "</svg><hr>"
TYPED = (
    f'{name_text(MARKUP)} / {name_text(WIDE)} - sqrt(abs({name_text(DOLLARS)})) + (kind = "{LEVEL}") + 0.001 * seen '
    f"where {name_text(DOLLARS)}: blank is 0; seen: days since 2024-01-01"
)


class Page(HTMLParser):
    """A page's tags, its text, and the text inside its plots."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.drawn, self.links = [], "", [], []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data
        if self.tags[-1:] == ["text"]:
            self.drawn.append(data)


def customers(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            MARKUP: rng.normal(size=rows),
            DOLLARS: np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows)),
            WIDE: rng.uniform(1, 2, rows),
            "kind": rng.choice([LEVEL, "$b$", "c"], rows),
            "seen": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 500, rows), "D"),
            "spare": rng.normal(size=rows),
            "same": 1,
        }
    )
    return frame.assign(amount=Formula.parse(TYPED)(frame) + rng.normal(size=rows))


def responders(rows):
    frame = customers(rows)
    return frame.assign(amount=np.where(frame.amount > 0, "yes", "no"))


@pytest.fixture(scope="module")
def result():
    return genmodel.compare(responders(6000), "amount", TYPED, cost=1, value=3)


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    with warnings.catch_warnings(action="error"):
        result.report.write(path)
    return path


def check_text_stays_text(page):
    assert not {"em", "hr", "script", "img", "link"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert {MARKUP, DOLLARS, WIDE, LEVEL, "$b$"} <= set(page.drawn)
    assert str(Formula.parse(TYPED)) in page.text


def test_the_page_has_the_results_figures(result, saved):
    page = Page(saved.read_text(encoding="utf-8"))
    check_text_stays_text(page)
    assert page.tags.count("svg") == 7
    gini = f"{result.comparison.at['formula', 'gini']:.3f}"
    for text in (result.judgement.sentence, gini, result.report.program, "Best depth", result.left_out["same"]):
        assert text in page.text
    assert re.search(r"spare\s+available, but not used", page.text)


def test_the_page_in_chromium(saved, tmp_path):
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on the PATH")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    flags += "--disable-component-update --disable-sync --enable-logging=stderr --window-size=1100,3200 --dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"  # Chromium will not start as root with it
    files = [f"--user-data-dir={tmp_path / 'profile'}", f"--screenshot={tmp_path / 'page.png'}", saved.as_uri()]
    run = subprocess.run([browser, *flags.split(), *files], capture_output=True, encoding="utf-8", timeout=180)
    assert run.returncode == 0, run.stderr
    assert "CONSOLE" not in run.stderr  # where a malformed plot or a blocked download would be reported
    check_text_stays_text(Page(run.stdout))
    pixels = (matplotlib.image.imread(tmp_path / "page.png")[..., :3] * 255).round()
    assert (np.abs(pixels - [0xD9, 0x82, 0x2B]).max(axis=2) < 12).sum() > 200  # the baseline's curves are painted
    assert (pixels[:, :60] == 255).all()  # and nothing spills over the margins
    assert (pixels[:, -60:-20] == 255).all()


def test_a_notebook_gets_the_same_report_with_a_style_that_keeps_to_itself(result, saved):
    shown = result._repr_html_()
    assert shown in saved.read_text(encoding="utf-8")
    [style] = re.findall(r"<style.*?>(.*?)</style>", shown, re.DOTALL)
    selectors = [part.strip() for rule in re.findall(r"([^{}]+)\{", style) for part in rule.split(",")]
    assert all(selector.startswith(("#genmodel", "@media")) for selector in selectors)


def test_the_curves_agree_with_the_decile_table(result):
    for name, column in [("gains", "captured"), ("lift", "cumulative_lift")]:
        curve = result.report.plot(name).axes[0].lines[0]
        np.testing.assert_allclose(np.interp(np.arange(1, 11) / 10, *curve.get_data()), result.deciles[column])
    actual = result.report.plot("calibration").axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(actual, result.deciles["rate"])


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_save_as_pictures_and_leave_matplotlib_as_it_was(result, tmp_path):
    before = dict(matplotlib.rcParams.copy())
    for name in PLOTS:
        result.report.plot(name).savefig(tmp_path / f"{name}.png", dpi=40)
        assert matplotlib.image.imread(tmp_path / f"{name}.png").std() > 0
    assert dict(matplotlib.rcParams.copy()) == before
    with pytest.raises(GenmodelError, match="choose from tree, gains"):
        result.report.plot("pie")


def test_rank_order_by_a_branch(result):
    best = result.report.branches.iloc[0]
    table = result.report.rank_order(best["name"])
    assert table.score.is_monotonic_decreasing
    assert measure.gini(table.amount, table.score) == pytest.approx(best.gini)


@pytest.mark.parametrize("pick", [None, "baseline"])
def test_an_evolved_front_is_listed_with_figures_that_can_be_recomputed(pick):
    fitted = genmodel.fit(customers(3000), "amount", style="additive", n_jobs=1, pick=pick)
    fitted = replace(fitted, resample=None)
    front, judged = fitted.report.front, fitted.judged
    assert front["size"][front.chosen].tolist() == [fitted.formula.size]
    for row in front[front["size"] != fitted.formula.size].itertuples():
        assert measure.gini(judged.target, fitted.model.pick(row.size).score(judged.frame)) == row.gini
    text = Page(html.page(fitted.report)).text
    assert "Gini against size" in text
    assert ("picked in its place" in text) == (pick == "baseline")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("rows", "formula", "shift"),
    [
        (12, "spare", 0),  # too little data
        (200, "spare - spare", 0),  # every score tied
        (200, "log(spare - 9)", 0),  # every score blank
        (200, "log(spare)", -9),  # some scores blank, and a loss on the whole, so that there is no lift
        (200, "sin(" * 300 + "spare" + ")" * 300, 0),
    ],
    ids=["tiny", "tied", "blank", "loss", "deep"],
)
def test_awkward_results_still_make_a_page(rows, formula, shift):
    frame = customers(rows)
    awkward = genmodel.compare(frame[["spare"]].assign(amount=frame.amount + shift), "amount", formula)
    page = Page(html.page(awkward.report))
    assert awkward.judgement.sentence in page.text
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_typesetting_keeps_the_brackets_that_matter():
    tree = Formula.parse("-(a + 1)^2 - (b - c) + 2e-7 * (a > -1) / (b * c)").tree
    assert [sign + term.replace("&nbsp;", " ") for sign, term in typeset.lines(tree)][:2] == [
        "−(<var>a</var> + 1)<sup>2</sup>",
        "−(<var>b</var> − <var>c</var>)",
    ]
    assert Page(str(typeset.lines(tree)[2][1])).text.split() == ["2×10−7", "×", "(a", ">", "−1)b", "×", "c"]
