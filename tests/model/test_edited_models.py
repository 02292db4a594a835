import json
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from described_models import model_of

import genmodel
from genmodel import GenmodelError, Model, Primitive
from genmodel.formula import PRIMITIVES
from genmodel.record import storage
from genmodel.record.model import Roles

OTHERS = {
    str: ["", "date", "category", 1],
    float: [0, -1, 1e300, float("nan"), None],
    list: [[], [1], ["x"], {}, None],
    dict: [{}, {"x": 1}, [], None],
    type(None): ["x", 1, {}],
}


def edits(value):
    """Each way to change one field, as its path and the changed whole. Of a list, the last entry is changed."""
    yield from (((), other) for other in OTHERS.get(type(value), OTHERS[float]) if other != value)
    if isinstance(value, dict):
        for name, each in value.items():
            yield (name,), {key: kept for key, kept in value.items() if key != name}
            yield from (((name, *path), value | {name: other}) for path, other in edits(each))
    elif isinstance(value, list) and value:
        yield from (((), other) for other in (value[:-1], value[::-1], value + value[-1:]) if other != value)
        yield from (((-1, *path), [*value[:-1], other]) for path, other in edits(value[-1]))


def full_model():
    """A model with every kind of field, and rows to use it on."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": np.where(np.arange(80) < 8, -999, rng.normal(size=80).round(2)),
            "kind": [*"ab" * 39, "c", None],
            "day": pd.date_range("2024-01-01", periods=80),
            "w": rng.uniform(1, 2, 80),
            "y": rng.integers(0, 2, 80),
        }
    )
    text = (
        'half(x) + (kind = "a") + 0.01 * day where x: blank or -999 is 0; kind: blank is ""; day: days since 2024-01-01'
    )
    roles = Roles("w", "relative", None, "day", 0.1, ("x",))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PRIMITIVES, "half", Primitive("half", 1, lambda a: a / 2, spellings={"formula": "a / 2"}))
        return json.loads(model_of(text, frame, binary=True, roles=roles, front=["x"]).to_json()), frame


def uses(path, model, frame):
    """The uses of a model that the field at `path` bears on."""
    if path[:2] == ("training", "unweighted"):
        return [lambda: genmodel.check(model, frame.drop(columns=["w", "y"]).assign(x=7))]
    if path[0] == "front":
        return [lambda: model.pick(1).predict(frame), lambda: genmodel.check(model.pick(1), frame)]
    if path[0] in ("seed", "versions", "roles") or path[:2] in (
        ("training", "scores"),
        ("training", "accuracy"),
        ("training", "detrended"),
    ):
        return [lambda: genmodel.check(model, frame)]
    return [
        lambda: model.predict(frame.assign(kind="new")),
        lambda: model.reasons(frame[:1]),
        lambda: model.export("sql"),
        lambda: genmodel.check(model, frame),
    ]


@pytest.mark.filterwarnings("ignore::genmodel.GenmodelWarning", "error::RuntimeWarning")
def test_a_model_with_one_field_edited_is_refused_in_plain_words_or_works():
    (document, frame), loaded, refused, crashes = full_model(), 0, 0, []
    for path, edited in edits(document):
        try:
            model = Model(**vars(storage.loads(json.dumps(edited))))
        except GenmodelError:
            refused += 1
            continue
        loaded += 1
        for use in [model.to_json, *uses(path, model, frame)]:
            try:
                with suppress(GenmodelError):
                    use()
            except Exception as error:
                crashes.append((path, error))
    assert not crashes
    assert loaded > 100 and refused > 500


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda model: model["training"]["columns"]["x"]["shares"].pop(), "'training.columns.x' .* one more share"),
        (lambda model: model["training"]["columns"]["x"]["range"].reverse(), "'training.columns.x' .* must rise"),
        (lambda model: model["training"]["columns"]["kind"].pop("unseen"), "'training.columns.kind.unseen' is missing"),
        (lambda model: model["roles"].update(population_rate=2), "'roles.population_rate' .* between 0 and 1"),
        (lambda model: model["calibration"].update(slope="1"), "'calibration.slope' .* expected float, got str"),
    ],
)
def test_the_message_names_the_field(edit, message):
    document, _ = full_model()
    edit(document)
    with pytest.raises(GenmodelError, match=message):
        storage.loads(json.dumps(document))
