import pytest
from click.testing import CliRunner

from experiments.accuracy import operon_environment, peers
from experiments.laws.__main__ import main
from experiments.laws.equations import Equation
from genmodel import Formula
from genmodel.runner import Trial

LAW = Equation("wave", Formula.parse("a * (1 - cos(2 * pi * b))"), {"a": (1, 2), "b": (1, 2)})


@pytest.mark.parametrize(
    ("text", "recovered"),
    [
        ("7.3 * a * sin(pi * b)^2", True),
        ("5 + a - a * cos(6.2832 * b)", True),
        ("a * (1 - cos(2 * pi * b)) where a: blank is 1, held to 1..2", True),
        ("a * (1 - cos(6.1 * b))", False),
        ("a^1.2 * (1 - cos(2 * pi * b))", False),
        ("a * (1 - cos(2 * pi * b)) + 0.02 * b", False),
    ],
)
def test_the_judge(text, recovered):
    assert LAW.is_recovered_by(text) == recovered


def test_the_benchmark_reports_what_is_recovered_and_what_is_missed(tmp_path):
    file = tmp_path / "two.csv"
    file.write_text("name,formula,variables\nohm,v/r,v:1:5;r:1:5\nrough,sin(1000*exp(a*a*a)),a:1:2\n")
    options = ["--methods", "genmodel", "--rows", "300", "--seconds", "1", "--workers", "0", "--out", str(tmp_path)]
    result = CliRunner().invoke(main, [str(file), *options])
    assert result.exit_code == 0, result.output
    assert "Missed by genmodel: rough." in (tmp_path / "two_exact_1s_genmodel.md").read_text()


@pytest.mark.skipif(not operon_environment.folder().exists(), reason="Operon's environment has not been made")
def test_operon_scores_unprepared_columns_as_its_formula_does():
    frame, target = LAW.rows(200, 10)
    options = {"generations": 3, "population_size": 100, "allowed_symbols": "add,mul,constant,variable"}
    fitted = peers.operon(Trial("wave", frame, target, False), 1, prepared=False, **options)
    assert fitted.score(frame) == pytest.approx(Formula.parse(fitted.formula).evaluate(frame), abs=1e-3)
