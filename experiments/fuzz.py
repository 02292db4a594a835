"""Fuzz what reads untrusted input: `python experiments/fuzz.py formula|model|table [SECONDS]`. Needs atheris.

Any exception other than our own ends the run, and libFuzzer saves the input that raised it.
"""

import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["genmodel"]):
    from genmodel import Formula, GenmodelError, GenmodelWarning
    from genmodel.record import storage
    from genmodel.table import delimited, read  # noqa: F401 (imported here to be instrumented)

FIXTURES = Path(__file__).parents[1] / "tests/model/fixtures"
MODEL = (FIXTURES / "format-2.json").read_bytes()
ROWS = FIXTURES / "format-1.csv"
FORMULAS = [
    str(storage.loads(MODEL).formula),
    'max(0, (x > 0.5) - x) ^ -2 / pi + (`a``b` != "c""d") - 1e-3 * int(-y)',
    "exp(a / b) where a / b: blank is 0, held to -1..2.5; score: held to 0..9",
    "x + 2 * (x is -99) where x: blank or -99 or 98 is 1, at most 9; score: at least 0",
]
TABLES = [
    ROWS.read_bytes(),
    'Title\n\na;b;c;d\n1.234,5;31.01.2024 10:00;"x;y";(5%)\nn/a;1 Feb 24;é;0\nTotal;;;\n'.encode(),
    b"a\tb\tc\n$1,200\t2024-01-31T10:00:00+05:30\t007\n-inf\tJan 5, 2024 1:02 pm\t1\n",
]


def formula(data: bytes, folder: Path) -> None:
    try:
        parsed = Formula.parse(data.decode(errors="replace"))
    except GenmodelError:
        return
    assert Formula.parse(str(parsed)) == parsed
    with suppress(GenmodelError):
        parsed.evaluate(dict.fromkeys(parsed.columns, 1.5))


def model(data: bytes, folder: Path) -> None:
    try:
        loaded = storage.loads(data)
    except GenmodelError:
        return
    assert storage.loads(loaded.to_json()).formula == loaded.formula
    with suppress(GenmodelError):
        loaded.predict({"income": 1.0, "loan amount": 2.0, "home": "own", "opened": "2021-05-05"})


def table(data: bytes, folder: Path) -> None:
    (path := folder / "table.csv").write_bytes(data)
    with suppress(GenmodelError):
        read(path)


def main(name: str, seconds: str = "60") -> None:
    target, seeds = {
        "formula": (formula, [text.encode() for text in FORMULAS]),
        "model": (model, [MODEL, (FIXTURES / "format-1.json").read_bytes()]),
        "table": (table, TABLES),
    }[name]
    warnings.simplefilter("ignore", GenmodelWarning)
    with tempfile.TemporaryDirectory() as folder:
        (corpus := Path(folder, "corpus")).mkdir()
        for i, seed in enumerate(seeds):
            (corpus / str(i)).write_bytes(seed)
        settings = [str(corpus), f"-max_total_time={seconds}", "-seed=1", "-timeout=10"]
        atheris.Setup([sys.argv[0], *settings], lambda data: target(data, Path(folder)))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
