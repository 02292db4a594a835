"""No output replaces an input or a file of another kind, and a stream is written as a stream."""

import gzip
import os
import sys
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from genmodel import Model
from genmodel.cli import main
from genmodel.errors import GenmodelError
from genmodel.export import TARGETS
from genmodel.table.files import replacing, require_safe

TABLE = "a,y\n1,2\n3,4\n"
posix = pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd and named pipes")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text(TABLE)
    Model.from_formula("2 * a").save("m.json")


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


def write(path, text):
    with replacing(path) as scratch:
        scratch.write_text(text)


@posix
def test_an_input_is_known_by_any_name(monkeypatch):
    Path("soft.csv").symlink_to("d.csv")
    Path("hard.csv").hardlink_to("d.csv")
    with Path("d.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        names = ["d.csv", "soft.csv", "hard.csv", Path("d.csv").resolve(), f"/dev/fd/{file.fileno()}"]
        for out in names:
            for source in [*names, "-"]:
                with pytest.raises(GenmodelError, match=r"already uses|standard input"):
                    require_safe(out, "csv", [None, pd.DataFrame(), source])
    with pytest.raises(GenmodelError, match="already uses"):
        require_safe("new.html", "report", ["./new.html"])


@pytest.mark.parametrize("name", ["out", "out.csv", "out.sql", "out.json"])
def test_only_its_like_is_replaced_whatever_the_name(name):
    model, frame = Model.from_formula("2 * a"), pd.read_csv("d.csv")
    frame.to_excel("d.xlsx")
    contents = [
        ("csv", TABLE.encode()),
        ("csv", gzip.compress(TABLE.replace(",", "\t").encode())),
        ("model", model.to_json().encode()),
        ("report", b"<!DOCTYPE html>\n<title>a, b</title>"),
        ("sql", model.export("sql").encode()),
        ("excel", model.export("excel")),
        (None, Path("d.xlsx").read_bytes()),
        (None, frame.to_parquet()),
        (None, b'{"theme": "dark", "size": 3}'),
    ]
    for held, content in contents:
        Path(name).write_bytes(content)
        for kind in ("csv", "model", "report", "sql", "excel"):
            if kind == held:
                require_safe(name, kind)
            else:
                with pytest.raises(GenmodelError, match="it holds"):
                    require_safe(name, kind)


@pytest.mark.parametrize("command", ["score m.json d.csv", *(f"export m.json --to {to}" for to in TARGETS)])
def test_a_command_replaces_its_own_output_and_no_notes(command):
    Path("out").touch()
    assert [run(f"{command} --out out").exit_code for _ in range(2)] == [0, 0]
    Path("out").write_text("Ring Ann, then Bob.\n")
    assert "it holds other text" in run(f"{command} --out out").stderr
    assert Path("out").read_text() == "Ring Ann, then Bob.\n"


@posix
def test_an_open_file_is_written_where_it_stands():
    with Path("all.txt").open("wb", buffering=0) as file:
        file.write(b"before ")
        Path("link").symlink_to(f"/dev/fd/{file.fileno()}")
        require_safe("link", "model")
        write("link", "between ")
        file.write(b"after")
    assert Path("all.txt").read_text() == "before between after"


@posix
def test_a_pipe_stays_a_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert run("score m.json d.csv --out pipe").exit_code == 0
        assert reader.read() == "a,y,score\n1,2,2\n3,4,6\n"
    assert Path("pipe").is_fifo()
