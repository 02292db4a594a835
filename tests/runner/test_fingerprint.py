import os
import subprocess
import sys

import pandas as pd
import pytest

from genmodel.runner import fingerprint as module
from genmodel.runner.pickling import PickledMethod

CODE = """
from abc import ABC
from dataclasses import dataclass
from enum import Enum
from functools import cache, partial
from random import random
import numpy as np
lazy from statistics import mean
lazy import not_installed
SCALE = 2
OPTIONS = {"depth": [3], "names": {"a", "b", "c", "d"}, "table": np.arange(4)}
class Side(Enum):
    LEFT = "left"
@dataclass
class Learner(ABC):
    rate: float = 0.1
    def fit(self): return 1
    @property
    def side(self): return Side.LEFT in {"e", "f", "g", "h"}
    @classmethod
    def count(cls, n): return mean([n]) and cls.count(n - 1)
def helper(x: OnlyForTypeCheckers): return np.round(x, decimals=1)
helper = cache(helper)
def unused(): return 0
def make(shift):
    def method(trial, trees=10, leaves=0):
        from math import floor
        return [helper(SCALE * x) + shift for x in trial], OPTIONS, Learner().fit(), floor, random
    return method
method = partial(make(5), leaves=7)
"""


def fingerprint(code):
    names = {"__name__": "mine"}
    exec(code, names)  # noqa: S102
    return PickledMethod(names["method"], {}).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2", "SCALE = 3"),
        ("[3]", "[4]"),
        ("0.1", "0.2"),
        ("return 1", "return 2"),
        ("np.round", "np.ceil"),
        ("decimals=", "out="),
        ("trees=10", "trees=11"),
        ("make(5)", "make(6)"),
        ("leaves=7", "leaves=8"),
        ("+ shift", "- shift"),
        ("arange(4)", "arange(5)"),
        ('"left"', '"right"'),
        ('"h"', '"i"'),
        ("n - 1", "n - 2"),
        ("import mean", "import median as mean"),
        ("import floor", "import ceil as floor"),
    ],
)
def test_all_that_a_method_reaches_counts(old, new):
    assert fingerprint(CODE.replace(old, new)) != fingerprint(CODE)


def test_layout_and_other_functions_do_not():
    assert fingerprint("# note\n\n" + CODE.replace("return 0", "return 9").replace(" * ", "*")) == fingerprint(CODE)


def test_it_is_the_same_in_another_process_and_folder(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    program = (
        "import runpy, sys; from genmodel.runner.pickling import PickledMethod; "
        "print(PickledMethod(runpy.run_path(sys.argv[1], run_name='mine')['method'], {}).fingerprint)"
    )
    command, environment = [sys.executable, "-c", program, tmp_path / "mine.py"], os.environ | {"PYTHONHASHSEED": "1"}
    assert subprocess.check_output(command, env=environment, text=True).strip() == fingerprint(CODE)


def test_it_is_the_same_after_the_method_has_run_here():
    names = {"__name__": "mine"}
    exec(CODE, names)  # noqa: S102
    before = PickledMethod(names["method"], {})
    assert before.load()([1.0])[0] == [7]
    assert PickledMethod(names["method"], {}).fingerprint == before.fingerprint


def test_a_module_of_the_users_is_sent_with_its_lazy_imports(tmp_path, monkeypatch):
    (tmp_path / "own_tools.py").write_text("lazy from math import floor\ndef down(x): return floor(x)\n")
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "mine"}
    exec("lazy import own_tools\ndef method(trial): return own_tools.down(trial)", names)  # noqa: S102
    pickled = PickledMethod(names["method"], {})
    del sys.modules["own_tools"]
    (tmp_path / "own_tools.py").unlink()
    assert pickled.load()(2.5) == 2


def test_a_library_counts_by_its_version(monkeypatch):
    before = fingerprint(CODE)
    monkeypatch.setattr(module, "_version", lambda name: ["99"])
    assert fingerprint(CODE) != before


def test_genmodel_counts_by_its_source(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "PACKAGE", tmp_path)
    found = []
    for name in ("evolve/loop.py", "cli/fit.py", "evolve/loop.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"x = {len(found)}")
        found.append(module.source.__wrapped__())
    assert found[0] == found[1] != found[2]


def test_a_table_counts_by_its_content():
    frame = pd.DataFrame({"a": [1.0, 2.0], "b": [3.0, None], "c": pd.Categorical(["x", "y"])})
    others = [frame.rename(columns={"a": "z"}), frame[::-1], frame.assign(c=pd.Categorical(["x", "z"]))]
    assert len({module.digest(module.content(each)) for each in [frame, frame[::-1].copy()[::-1], *others]}) == 4
