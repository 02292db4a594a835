"""One SELECT of a table's columns and the score."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter

from genmodel.errors import GenmodelError
from genmodel.export.code import Code, Step, lay_out, literal, written_out
from genmodel.export.dialects import DIALECTS, Dialect, quoted_name, quoted_text
from genmodel.export.names import identifier
from genmodel.export.request import Request
lazy from genmodel.export.reasons import Spelling, reason_codes


def write(request: Request) -> str:
    if request.dialect not in DIALECTS:
        raise GenmodelError(f"there is no dialect {request.dialect!r}: choose one of {', '.join(DIALECTS)}")
    dialect, quote = DIALECTS[request.dialect], partial(quoted_name, dialect=request.dialect)
    names = dialect.names()
    parts = request.table.split(".")
    if not all(part and part.isprintable() and "${" not in part for part in parts):
        raise GenmodelError(f"{request.table!r} is not a table's name")
    table = ".".join(map(quote, parts))
    columns = names.for_columns(request.model.columns | request.inputs)
    shown = {name: columns[name] for name in request.inputs}
    outputs = {name: names.new(name) for name in (*request.outputs, request.calibrated, *request.reason_names) if name}
    aliases = [quote(outputs[name]) for name in (*request.outputs, *request.reason_names)]

    def step_name(code: Code) -> str:
        return names.new(f"gm_{identifier(code.label).lower()}")  # unquoted, so its case would not count

    lowering = request.lowering(dialect.language, {name: literal(f"t.{quote(own)}") for name, own in shown.items()})
    codes = request.codes(lowering)
    if request.rules:
        greatest = "MAX({0})" if request.dialect == "sqlite" else "GREATEST({0})"
        spelling = Spelling(partial(quoted_text, dialect=request.dialect), "NULL", "{0} = {1}", "FLOOR({0})", greatest)
        codes += reason_codes(request.rules, lowering, spelling)
    if dialect.join or dialect.without:
        steps, texts = lay_out(codes, step_name, dialect.repeat)
        items = [_item(text, alias) for text, alias in zip(texts, aliases)]
        query = (_joined if dialect.join else _chained)(dialect, table, _layers(steps), items)
    else:
        items = [f"  {_subquery(dialect, code, step_name)} AS {alias}" for code, alias in zip(codes, aliases)]
        query = _select("t.*", items, table)
    if request.calibrated:
        text = written_out(request.calibration(lowering, literal(f"t.{aliases[0]}")))
        query = _select("t.*", [_item(text, quote(outputs[request.calibrated]))], f"(\n{_indented(query)}\n)")
    heading = request.heading(shown | request.renamed(outputs), warn=True)
    return "".join(f"-- {line}\n" for line in [*heading, *request.expected(dialect.language.reader)]) + query + "\n"


def _layers(steps: Sequence[Step]) -> list[list[Step]]:
    layer = attrgetter("layer")
    return [list(group) for _, group in groupby(sorted(steps, key=layer), layer)]


def _type(step: Step) -> str:
    return "TEXT CHARACTER SET utf8mb4" if step.code.text else "DOUBLE"


def _indented(text: str) -> str:
    return "  " + text.replace("\n", "\n  ")


def _item(text: str, name: str) -> str:
    return "  " + text.replace("\n", "\n    ") + f" AS {name}"


def _select(kept: str, items: Sequence[str], source: str) -> str:
    return ",\n".join([f"SELECT {kept}", *items]) + f"\nFROM {source} AS t"


def _joined(dialect: Dialect, table: str, layers: list[list[Step]], items: list[str]) -> str:
    """Each layer of steps is a one-row table, joined to the row that it is computed from."""
    assert dialect.join
    if len(layers) > dialect.layers:
        raise GenmodelError(
            f"the formula's guards are nested {len(layers)} deep, and this dialect's limit is {dialect.layers}: "
            "give its columns fills and caps, which make guards needless"
        )
    joins = [
        dialect.join.format(
            name=f"gm{i}",
            steps=",\n".join(_item(step.text, step.name) for step in layer),
            values=",\n".join(_indented(step.text) for step in layer),
            paths=", ".join(f"{step.name} {_type(step)} PATH '$[{j}]'" for j, step in enumerate(layer)),
        )
        for i, layer in enumerate(layers, 1)
    ]
    return "\n".join([_select("t.*", items, table), *joins])


def _chained(dialect: Dialect, table: str, layers: list[list[Step]], items: list[str]) -> str:
    """Each layer adds its steps as columns, and the last SELECT leaves them all out."""
    if not layers:
        return _select("t.*", items, table)
    tables = []
    for i, layer in enumerate(layers, 1):
        added = [_item(step.text, step.name) for step in layer]
        tables.append(f"gm{i} AS (\n{_indented(_select('t.*', added, table))}\n)")
        table = f"gm{i}"
    steps = ", ".join(step.name for layer in layers for step in layer)
    return f"WITH {', '.join(tables)}\n" + _select(f"* {dialect.without} ({steps})", items, table)


def _subquery(dialect: Dialect, code: Code, step_name: Callable[[Code], str]) -> str:
    """SQLite can neither join laterally nor leave a column out of `*`, so the steps stay inside the value."""
    steps, [text] = lay_out([code], step_name, dialect.repeat)
    text = text.replace("\n", "\n    ")
    if not steps:
        return text
    tables = []
    for i, layer in enumerate(_layers(steps), 1):
        added = ",\n".join(_item(step.text, step.name) for step in layer)
        body = f"SELECT *,\n{added}\nFROM gm{i - 1}" if i > 1 else f"SELECT\n{added}"
        tables.append(f"gm{i} AS ({body} LIMIT -1 OFFSET 0)")  # which keeps the planner from inlining
    query = "WITH " + ",\n".join(tables) + f"\nSELECT {text}\nFROM gm{len(tables)}"
    return "(" + query.replace("\n", "\n    ") + ")"
