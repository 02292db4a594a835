"""What can be seen in an export without running it: its length, its guards, its refusals, and that it parses."""

import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sqlglot
from click.testing import CliRunner
from export.test_engines import LEVELS, NAMES
from sqlglot import exp

import genmodel
from experiments.exports import fitted as exports
from experiments.exports.agreement import awkward_rows, compare, differ, random_formulas
from experiments.exports.common import exported, renamed
from experiments.exports.engines import workbook_values
from experiments.exports.raw_files import FORMATTED, PLAIN, raw_file
from genmodel import Formula, GenmodelError, GenmodelWarning
from genmodel.cli import main
from genmodel.export import TARGETS, export
from genmodel.export.dialects import DIALECTS
from genmodel.export.latex import latex
from genmodel.formula.cells import level_key
from genmodel.formula.printing import level_text, name_text

EVERY = [(to, {}) for to in TARGETS if to != "sql"] + [("sql", {"dialect": dialect}) for dialect in DIALECTS]


def length(result):
    if isinstance(result, str):
        return len(result)
    return sum(len(str(cell.value)) for cell in openpyxl.load_workbook(io.BytesIO(result))["Scores"][2])


@pytest.mark.parametrize(("to", "options"), EVERY)
def test_length_grows_in_line_with_nested_guards(to, options):
    def nested(depth):
        return length(export("y / slog(max(y, " * depth + "x" + "))" * depth, to, **options))

    assert nested(12) < 2.6 * nested(6)


def test_guards_that_cannot_bind_are_left_out():
    held = "2 * a / b + sqrt(a) where a: blank is 1, held to 0..9; b: blank is 1, held to {}..9; score: held to -1..99"
    assert "return 2.0 * a / b + math.sqrt(a)\n" in export(held.format(1), "python")
    assert "1.0 if b == 0.0 else" in export(held.format(0), "python")


def test_one_assignment_a_line():
    lines = export("sin(AGE) - PERCENT_FAT", "sas", steps=True).splitlines()
    assert "  _gm_1 = sin(_gm_AGE);" in lines
    assert "  _gm_2 = _gm_1 - _gm_PERCENT_FAT;" in lines


@pytest.mark.parametrize("dialect", ["spark", "snowflake", "tsql"])
def test_the_dialects_that_are_not_run_parse_as_one_select(dialect):
    for formula in random_formulas(26):
        [query] = sqlglot.parse(export(formula, "sql", dialect=dialect), dialect)
        assert isinstance(query, exp.Select)
        assert query.selects[-1].alias == "score"

    levels = [level for level in LEVELS if level.isprintable() and "${" not in level]
    text = " + ".join(map(name_text, NAMES)) + f" + (level in ({', '.join(map(level_text, levels))}))"
    sql = exported(text, "sql", dialect=dialect, table="my schema.select")
    [query] = sqlglot.parse(sql, dialect)
    assert {renamed(sql).get(name, name) for name in NAMES} <= {column.name for column in query.find_all(exp.Column)}
    assert set(map(level_key, levels)) <= {literal.name for literal in query.find_all(exp.Literal, exp.National)}
    assert ("my schema", "select") in {(table.db, table.name) for table in query.find_all(exp.Table)}


@pytest.mark.parametrize("dialect", ["snowflake", "tsql"])
def test_every_kind_of_column_parses_in_the_dialects_that_are_not_run(dialect, tmp_path):
    _, model = raw_file(tmp_path / "raw.csv", PLAIN | FORMATTED, 40, seed=10)
    assert sqlglot.parse_one(model.export("sql", dialect=dialect), dialect).selects[-1].alias == "score"


def test_a_name_that_the_target_cannot_hold_is_mapped_and_shown():
    with pytest.warns(GenmodelWarning, match="'rate %' is named 'rate___1'; 'AGE' is named 'AGE_1'"):
        program = export("`rate %` + rate__ + age + AGE", "sas")
    assert renamed(program) == {"rate %": "rate___1", "AGE": "AGE_1"}


@pytest.mark.parametrize("to", TARGETS)
def test_a_primitive_with_no_spelling_is_refused_by_name(to, own_primitives):
    with pytest.raises(GenmodelError, match=f"primitive mute has no spelling for .*{to}"):
        export("1 + mute(x)", to)


@pytest.mark.parametrize(
    ("text", "to", "options", "message"),
    [
        ("x", "cobol", {}, "choose one of sql"),
        ("x", "sql", {"dialect": "oracle"}, "choose one of sqlite"),
        ("x", "c", {"dialect": "mysql"}, "is for sql"),
        ("x", "sql", {"table": "a..b"}, "not a table's name"),
        ("x", "sas", {"table": "a; run"}, "not a SAS data set's name"),
        ("3", "sql", {"terms": True}, "no terms"),
        ("y / (" * 200 + "x" + ")" * 200, "sql", {"dialect": "mysql"}, "limit is 60"),
    ],
)
def test_refusals(text, to, options, message):
    with pytest.raises(GenmodelError, match=message):
        export(text, to, **options)


def test_a_workbook_caches_every_value(own_primitives):
    frame = awkward_rows(20)
    for formula in [*random_formulas(13, seed=1), Formula.parse("softplus(x * y) / softplus(n)")]:
        cached = workbook_values(io.BytesIO(export(formula, "excel", rows=frame)), frame.shape[1])
        assert not differ(cached["score"].to_numpy(), formula.evaluate(frame)).any()


def test_a_workbook_reads_term_by_term_and_keeps_text_as_text():
    frame = pd.DataFrame({"=id": ["=1+1", "http://x"], "x": [1, None], "kind": ["a", "=b"]})
    book = export('1 + 2 * x - 3 * (kind = "=b") where x: blank is 5', "excel", rows=frame)
    live, cached = (openpyxl.load_workbook(io.BytesIO(book), data_only=only)["Scores"] for only in (False, True))
    assert list(cached.values) == [
        ("=id", "x", "kind", "score", "x, as read", "unreadable cells", "x, as used", "2 * x", '3 * (kind = "=b")'),
        ("=1+1", 1, "a", 3, 1, 0, 1, 2, 0),
        ("http://x", None, "=b", 8, "#N/A", 0, 5, 10, 3),
    ]
    assert [cell.data_type for cell in live[2]] == list("snsffffff")
    assert {cell.data_type for cell in live[1]} == {"s"}
    assert live["D2"].value == '=IFERROR(IF(F2 > 0, NA(), 1 + H2 - I2), "")'


def test_latex_brackets_and_escapes():
    assert latex(Formula.parse("(a - (b - c))^2 / -x_1")).splitlines()[1:3] == [
        r"\text{score} &= \frac{{\left(\text{a} - \left(\text{b} - \text{c}\right)\right)}^{2}}"
        r"{-\text{x}\_\text{1}} \\",
        r"\text{where} &\quad \text{a division by 0 gives 1}",
    ]


def test_latex_gives_a_capped_term_once():
    text = latex(Formula.parse("2 * (a - b) where a - b: held to 0..1"))
    assert text.count("held to 0..1") == 1


def test_tex_typesets_the_latex(require, tmp_path):
    require("tex")
    awkward = Formula.parse(r'`a_b{}\input$&#%^~ größe` + (k in ("\end{x}", "", "[1]")) where k: blank is "%}"')
    maths = "\n".join(rf"\[{latex(formula)}\]" for formula in [*random_formulas(52), awkward])
    source = tmp_path / "maths.tex"
    source.write_text(
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{maths}\end{{document}}", "utf-8"
    )
    done = subprocess.run(
        ["latex", "-halt-on-error", "-no-shell-escape", source], cwd=tmp_path, capture_output=True, input=b""
    )
    assert done.returncode == 0, done.stdout[-1000:]


def test_the_comparison_notices_a_wrong_score():
    formula, frame = Formula.parse("x + 1"), pd.DataFrame({"x": [1.0, np.nan, 2.0]})
    assert compare(formula, frame, [2 + 1e-8, 0, 3], "sqlite")[0].tolist() == [0, 1]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(size=300), "b": rng.gamma(2, size=300), "k": rng.choice(["u", "v"], 300)})
    frame["target"] = (frame["a"] / frame["b"] + (frame["k"] == "u") + rng.normal(size=300) > 0).astype(int)
    frame.to_csv(folder / "small.csv", index=False)
    genmodel.fit(frame, target="target", effort=0.05).model.save(folder / "small.json")
    return folder


def test_the_experiment_on_a_fitted_model(folder):
    done = CliRunner().invoke(exports.main, [str(folder), "--models", str(folder), "--engine", "sqlite"])
    assert done.exit_code == 0, done.output
    assert "small: agrees" in done.output


def test_the_command(folder, monkeypatch):
    def run(*args):
        return CliRunner().invoke(main, ["export", *args])

    monkeypatch.chdir(folder)
    model = genmodel.load("small.json")
    query = run("small.json", "--to", "sql", "--dialect", "duckdb", "--table", "loans", "--pick", "baseline").stdout
    assert query == model.pick("baseline").export("sql", dialect="duckdb", table="loans")
    assert run("--formula", "a / b", "--to", "c").stdout == export("a / b", "c")
    assert run("small.json", "--to", "excel", "--rows", "small.csv", "--out", "small.xlsx").exit_code == 0
    assert not differ(workbook_values("small.xlsx", 4)["probability"].to_numpy(), model.probability("small.csv")).any()
    for args, message in [
        (["small.json", "--to", "excel"], "needs --out"),
        (["--to", "c"], "either a saved model or --formula"),
        (["small.json", "--to", "c", "--out", "small.json"], "already uses that file"),
    ]:
        done = run(*args)
        assert (done.exit_code, message in done.stderr) == (1, True)


def test_exporting_imports_no_search_and_no_sympy():
    code = "import sys; from genmodel.export import export; export('a / b', 'sql'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "sqlglot" in loaded
    assert not {"sympy", "deap", "sklearn", "xlsxwriter"} & set(loaded)
