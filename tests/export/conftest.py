import os

import numpy as np
import pytest
from export.sas_reading import sas

from experiments.exports.engines import ENGINES, is_installed
from genmodel.formula import PRIMITIVES, Primitive
from genmodel.model import Model

RUNNERS = {name: run for name, run in ENGINES.items() if name != "spark" or is_installed(name)} | {"sas": sas}


@pytest.fixture(scope="session")
def require():
    def require(name):
        if not is_installed(name):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is missing: see .ci/engines")

    return require


class Engine:
    def __init__(self, name):
        self.name = name

    def __call__(self, models, frame, **options):
        """The columns that each model's export adds. A formula or its text will do for a model."""
        models = [model if isinstance(model, Model) else Model.from_formula(model) for model in models]
        return RUNNERS[self.name](models, frame, **options)

    def scores(self, models, frame):
        return [added.iloc[:, 0].tolist() for added in self(models, frame)]


@pytest.fixture(params=RUNNERS)
def engine(request, require):
    require(request.param)
    return Engine(request.param)


@pytest.fixture
def own_primitives(monkeypatch):
    templates = dict.fromkeys(("sql", "excel", "sas", "python", "c"), "1 / {0}")
    for primitive in (
        Primitive(
            "softplus", 1, lambda a: np.logaddexp(0, a), spellings={"formula": "max(a, 0) + log1p(exp(-abs(a)))"}
        ),
        Primitive("first", 2, lambda a, b: a + 0 * b, spellings={"formula": "a"}),
        Primitive("inverse", 1, lambda a: 1 / a, spellings={**templates, "cases": {"a = 0": None}}),
        Primitive("mute", 1, np.cbrt),
    ):
        monkeypatch.setitem(PRIMITIVES, primitive.name, primitive)
