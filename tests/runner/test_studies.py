from dataclasses import replace

import pytest
from deap.tools import Logbook

from experiments.studies import abalone, age_and_fat, body_fat, boys, bream
from experiments.studies.page import Page, agrees
from genmodel import Formula
from genmodel.baselines.linear import regress
from genmodel.evolve.outcome import Outcome
from genmodel.report.figure import Figure


@pytest.fixture(params=[age_and_fat, body_fat, bream, boys, abalone], ids=lambda study: study.__name__.split(".")[-1])
def loaded(request):
    if request.param is bream:
        return bream, bream.load(request.getfixturevalue("shared") / "studies" / "fish.csv")
    return request.param, request.param.load()


def test_the_published_figures_come_out(loaded):
    study, table = loaded
    found = study.figures(table)
    assert {name: found[name] for name, text in study.PUBLISHED.items() if not agrees(text, found[name])} == {}


def test_each_study_writes_its_section(loaded, tmp_path, monkeypatch):
    def first_column(rows, options, progress=None):
        """In place of the many searches of a study, which take minutes."""
        searches.append(options)
        formula = regress(replace(rows, frame=rows.frame.iloc[:, :1])).formula
        return Outcome(formula, "log-odds" if rows.binary else "amount", (formula,), Logbook(), "budget")

    searches = []
    monkeypatch.setattr("genmodel.workflow.method.search", first_column)
    monkeypatch.setattr("genmodel.demo.figures.search", first_column)
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.touch())  # most of the remaining time
    study, page = loaded[0], Page(tmp_path)
    study.run(page, loaded[1], **{"shuffles": 2} if study is age_and_fat else {})
    text = "\n".join(page.parts)
    assert searches and "| evolved" in text
    assert text.count("![") == len(list(tmp_path.glob("studies/*.png"))) > 0


@pytest.mark.parametrize(
    ("published", "right", "wrong"),
    [("3.620", 3.6196, 3.6194), ("1.16e-20", 1.164e-20, 1.17e-20), ("-98 to -44", -50, -43), ("a, b", "a, b", "b, a")],
)
def test_a_figure_must_agree_to_its_last_digit(published, right, wrong):
    assert agrees(published, right) and not agrees(published, wrong)


def test_memorising_passes_the_shuffles_and_fails_when_a_person_is_left_out():
    def memorise(people):
        men = people[people["MALE"] == 1]
        return Formula.parse(" + ".join(f"(FAT = {fat}) * (AGE = {age})" for fat, age in zip(men["FAT"], men["AGE"])))

    people = age_and_fat.load()
    assert age_and_fat.shuffled(memorise, people, 3) == (3, 1)
    auc, wrong = age_and_fat.left_out(memorise, people)
    assert auc <= 0.5 and wrong == 4
