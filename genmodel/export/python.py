"""A Python function of a row, which needs only the standard library."""

import builtins
import keyword
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date
from textwrap import indent

from genmodel.export.code import Code, fill_in, lay_out, literal, written_out
from genmodel.export.language import Language, chain
from genmodel.export.names import Names, identifier
from genmodel.export.reader import BLANK_WORDS, Cell, Reader, listed, step
from genmodel.export.request import Request
from genmodel.table import durations
from genmodel.table.levels import CODE_PATTERN
from genmodel.table.text import BLANKS
lazy from genmodel.export.reasons import Spelling, reason_codes

_HELPERS = {
    "text": """
def text(cell):
    if isinstance(cell, str):
        return cell.strip(" ")
    word = str(cell)
    return "" if word in ("None", "nan", "NaN", "NaT", "<NA>") else word
""",
    "is_blank": f"""
def is_blank(cell):
    return text(cell).lower() in {"|".join(sorted({*BLANK_WORDS, *BLANKS}))!a}.split("|")
""",
    "number": """
def number(cell):
    if is_blank(cell):
        return math.nan
    value = float({"true": 1, "false": 0}.get(text(cell).lower(), cell))
    return value if math.isfinite(value) else math.nan
""",
    "unformatted": """
def unformatted(cell, affix, group, point):
    import re

    if not isinstance(cell, str) or is_blank(cell):
        return cell
    plain = cell.lower().strip().replace(affix, "", 1).strip()
    if re.fullmatch(f"-?[1-9][0-9]?[0-9]?([{group}][0-9][0-9][0-9])+([{point}][0-9]*)?", plain):
        plain = plain.replace(group, "")
    return plain.replace(point, ".") + ("e-2" if "%" in cell else "")
""",
    "duration": f"""
def duration(cell):
    import re

    if not is_blank(cell) and re.match({durations.PATTERN!r}, text(cell)):
        parts = {durations.PARTS!r}
        seconds = [size * float(found) for part, size in parts.items() for found in re.findall(part, text(cell))]
        return sum(seconds) / 86400
    if abs(number(cell)) >= {durations.MOST_DAYS}:
        raise ValueError(f"{{cell!r}} is not a number of days")
    return number(cell)
""",
    "code": f"""
def code(cell):
    import re

    return float(text(cell)) if re.match({CODE_PATTERN!r}, text(cell).lower()) else math.nan
""",
    "level": """
def level(cell):
    whole = isinstance(cell, float) and cell.is_integer()
    return text(int(cell) if whole else cell).encode().lower().decode()  # bytes fold ASCII only
""",
    "days": """
def days(cell, origin, order=None):
    import re
    from datetime import datetime, timedelta, timezone

    if is_blank(cell):
        return math.nan
    iso = text(cell).upper().removesuffix("UTC").strip()
    if order and (found := re.match("([0-9][0-9]?)[-/.]([0-9][0-9]?)[-/.]([0-9]{4})(.*)", iso)):
        day, month = found.group(1, 2) if order == "dmy" else found.group(2, 1)
        iso = f"{found[3]}-{month:0>2}-{day:0>2}" + re.sub("^ (?=[0-9]:)", " 0", found[4])
    moment = datetime.fromisoformat(iso + "-01" if len(iso) == 7 else iso.replace("/", "-"))
    moment = moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)
    return (moment - datetime.fromisoformat(origin + "T00:00+00:00")) / timedelta(days=1)
""",
    "fill": """
def fill(value, otherwise):
    return otherwise if math.isnan(value) else value
""",
    "finite": """
def finite(compute):
    try:
        value = compute()
    except (ArithmeticError, ValueError):
        return math.nan
    return value if math.isfinite(value) else math.nan
""",
}


class PythonReader(Reader):
    unreadable = "a ValueError"

    def key(self, cell: Cell) -> Code:
        return replace(step("level({0})", cell.name, cell.code), named=cell.column.kind == "category")

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        return fill_in("{0} in {{1}}", key, listed(keys, repr))

    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        return fill_in("{0} in {{1}}", value, listed(numbers))

    def code(self, cell: Cell) -> Code:
        return step("code({0})", f"{cell.name}_code", cell.code)

    def number(self, cell: Cell) -> Code:
        column = cell.column
        if column.notation in ("point", "comma"):
            marks = ".," if column.notation == "comma" else ",."
            format_ = literal(", ".join(map(repr, (column.unit or column.symbol, *marks))))
            return fill_in("number(unformatted({0}, {1}))", cell.code, format_)
        return fill_in("duration({0})" if column.notation == "duration" else "number({0})", cell.code)

    def days(self, cell: Cell, origin: date) -> Code:
        order = f', "{cell.column.date_order}"' if cell.column.date_order else ""
        return fill_in(f'days({{0}}, "{origin}"{order})', cell.code)


PYTHON = Language(
    targets=("python",),
    reader=PythonReader(),
    blank="math.nan",
    is_blank="math.isnan({0})",
    fill="fill({0}, {1})",
    indicator="float({0})",
    both=("{0}", " and "),
    either=("{0}", " or "),
    choose=chain("{1} if {0} else ", "{0}", "({0})"),
    constant=repr,
    finite="finite(lambda: {0})",
)


def write(request: Request) -> str:
    names = Names(
        identifier, str, reserved=[*keyword.kwlist, *dir(builtins), *_HELPERS, "math", "row", "value", "__debug__"]
    )
    function = "terms" if request.terms else names.new(request.score_name)
    explainer = names.new(request.prefixed("reasons")) if request.rules else ""

    def name(code: Code) -> str:
        return names.new(code.label)

    cells = {column: literal(f"row[{column!r}]") for column in request.inputs}
    lowering = request.lowering(PYTHON, cells)
    steps, texts = lay_out(request.codes(lowering), name, 16)
    lines = [f"{step.name} = {_enclosed(step.text)}" for step in steps]
    if request.terms:
        lines.append(_returned(request.outputs, texts))
    else:
        lines.append(f"return {_enclosed(texts[0])}")
    functions = [_function(function, lines)]
    if request.calibrated:
        text = written_out(request.calibration(lowering, literal("value")))
        lines = [f"value = {function}(row)", f"return {text}"]
        functions.append(_function(names.new(request.calibrated), lines))
    if request.rules:
        lowering = request.lowering(PYTHON, cells)
        spelling = Spelling(repr, "None", "{0} == {1}", "{0} // 1", "max({0})")
        steps, texts = lay_out(reason_codes(request.rules, lowering, spelling), name, 16)
        lines = [f"{step.name} = {_enclosed(step.text)}" for step in steps]
        functions.append(_function(explainer, [*lines, _returned(request.reason_names, texts)]))
    heading = request.heading(request.renamed({} if request.terms else {request.score_name: function}))
    return (
        "".join(f"# {line}\n" for line in _after_two([*heading, *request.expected(PYTHON.reader)]))
        + "\n\n"
        + "\n\n".join(functions)
    )


def _after_two(heading: list[str]) -> list[str]:
    """Python looks for the file's encoding in its first two comments, so no user's text goes there."""
    return [
        heading[0],
        "A row maps column names to values. None or NaN is a blank, and a blank result is NaN.",
        *heading[1:],
    ]


def _returned(keys: Iterable[str], texts: list[str]) -> str:
    return "return {\n" + "".join(f"    {key!r}: {text},\n" for key, text in zip(keys, texts)) + "}"


def _enclosed(text: str) -> str:
    return "(\n    " + text.replace("\n", "\n    ") + "\n)" if "\n" in text else text


def _function(name: str, lines: list[str]) -> str:
    body = "\n".join(lines) + "\n"
    for helper, source in reversed(_HELPERS.items()):
        if re.search(rf"\b{helper}\(", body):
            body = f"{source.lstrip()}\n{body}"
    return f"def {name}(row):\n" + indent(f"import math\n\n{body}", "    ")
