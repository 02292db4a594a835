"""A SAS DATA step.

A missing value is less than every number there, and IFN works out both of its branches, so each choice is an IF
statement whose first test is for blanks.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import count

from genmodel.errors import GenmodelError
from genmodel.export.code import RESULT, Code, fill_in, lay_out, literal
from genmodel.export.language import Language, chain, letters_in, spliced
from genmodel.export.names import Names, identifier
from genmodel.export.reader import Cell, Reader, blank_words, listed, step
from genmodel.export.request import Request
from genmodel.table import durations
from genmodel.table.levels import CODE_PATTERN

_NAME = "[A-Za-z_][A-Za-z0-9_]{0,31}"
_DATETIME_FORMATS = "/^(DATETIME|DATEAMPM|MDYAMPM|DT|NLDATM|(B|E|IS)8601(D[NTXZ]|LX))/"
_TIME_FORMATS = "/^(TIME|HHMM|MMSS|HOUR|TOD|(B|E|IS)8601TM)/"
_RESERVED = (
    *("_n_", "_error_", "_all_", "_numeric_", "_character_", "_char_", "_infile_", "_iorc_", "_null_"),
    *("and", "or", "not", "in", "eq", "ne", "gt", "lt", "ge", "le", "of", "if", "then", "else"),
)


def _quoted(text: str) -> str:
    """In single quotes, where the macro processor leaves `&` and `%` alone; in hexadecimal if it has controls."""
    if spliced(text, str, repr) != [text]:
        return f"'{text.encode().hex()}'x"
    return "'" + (text or " ").replace("'", "''") + "'"


class SasReader(Reader):
    """A variable is numeric or character, and a step must compile for both."""

    unreadable = "a missing score"
    _words = blank_words(_quoted)

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        """CATS also reads a numeric variable, but gives a missing one as a full stop."""
        levels, tests = [key for key in keys if key], ["missing({0})"] * ("" in keys)
        if levels:
            letters = letters_in(levels)
            folded = f"translate(cats({{0}}), '{letters}', '{letters.upper()}')" if letters else "cats({0})"
            tests.insert(0, folded + " in ({1})")
        return fill_in(" or ".join(tests), key, listed(levels, _quoted))

    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        return fill_in("{0} in ({1})", value, listed(numbers))

    def is_filled(self, cell: Cell) -> Code:
        return fill_in("vtype({0}) = 'C' and index({1}, cats('|', lowcase({0}), '|')) = 0", cell.code, self._words)

    def code(self, cell: Cell) -> Code:
        return self._by_type(cell, "{0}", f"/{CODE_PATTERN}/i")

    def number(self, cell: Cell) -> Code:
        numeric, pattern = "{0}", "/^[-+]?[.]?[0-9][-+.0-9e]*$/i"
        if cell.column.notation == "comma":  # in whose text a point may be a group mark
            pattern = "/^[-+]?[0-9]+$/"
        elif cell.column.notation == "duration":
            days = f"ifn(abs({{0}}) < {durations.MOST_DAYS}, {{0}}, .)"
            numeric = f"ifn(prxmatch('{_TIME_FORMATS}', vformatn({{0}})), {{0}} / 86400, {days})"
            pattern = "/^[-+]?[0-9]{1,6}([.][0-9]*)?$/"
        return self._by_type(cell, numeric, pattern)

    def days(self, cell: Cell, origin: date) -> Code:
        """A date counts days since 1960 and a datetime seconds. Without a format, no date is as large as 3e6."""
        is_datetime = f"prxmatch('{_DATETIME_FORMATS}', vformatn({{0}})) or abs({{0}}) >= 3e6"
        numeric = f"ifn({is_datetime},\n{{0}}, 86400 * {{0}})"
        pattern = "/^[0-9]{4,}-[01][0-9](-[0-3][0-9]([T ][0-9][0-9]:[0-9][0-9](:[0-9][0-9.]+)?Z?)?)?$/"
        iso = "compress(translate(cats({0}), 'T', ' '), 'Z')"
        padded = f"cats({iso},\nsubstrn('0000-01-01T00:00:00', lengthn({iso}) + 1))"
        seconds = self._by_type(cell, numeric, pattern, f"inputn({padded}, 'e8601dt26.')")
        return fill_in("({0} - {1}) / 86400", seconds, literal(str((origin - date(1960, 1, 1)).days * 86400)))

    def _by_type(self, cell: Cell, numeric: str, pattern: str, parsed: str = "inputn(cats({0}), 'best32.')") -> Code:
        return step(
            f"if vtype({{0}}) = 'N' then {RESULT} = {numeric};\n"
            f"else if prxmatch('{pattern}', cats({{0}})) then {RESULT} = {parsed};\n"
            f"else {RESULT} = .;",
            f"{cell.name}_cell",
            cell.code,
        )


SAS = Language(
    targets=("sas",),
    reader=SasReader(),
    negation="not({0})",
    blank=".",
    is_blank="missing({0})",
    fill="coalesce({0}, {1})",
    indicator="({0})",
    both=("{0}", " and "),
    either=("{0}", " or "),
    choose=chain(f"if {{0}} then {RESULT} = {{1}};\nelse ", f"{RESULT} = {{0}};"),
    finite="{0}",  # SAS itself makes an overflow missing, with a note in the log
)


def _wrapped(names: Iterable[str]) -> str:
    return textwrap.fill(" ".join(names), 100)


def write(request: Request) -> str:
    if not re.fullmatch(rf"({_NAME}\.)?{_NAME}", request.table):
        raise GenmodelError(f"{request.table!r} is not a SAS data set's name, such as mylib.customers")
    names = Names(identifier, longest=32, reserved=_RESERVED)
    columns = names.for_columns(request.model.columns | request.inputs)
    shown = {name: columns[name] for name in request.inputs}
    outputs = {name: names.new(name) for name in (*request.outputs, request.calibrated) if name}
    numbers = count(1)

    def name(code: Code) -> str:
        return names.new(f"_gm_{next(numbers) if code.label == 'step' else code.label}")

    lowering = request.lowering(SAS, {column: literal(own) for column, own in shown.items()})
    steps, texts = lay_out(request.codes(lowering), name, 24)
    assignments = [*((step.name, step.text) for step in steps), *zip(outputs.values(), texts)]
    if request.calibrated:
        score, calibrated = outputs.values()
        more, [text] = lay_out([request.calibration(lowering, literal(score))], name, 24)
        assignments += [*((step.name, step.text) for step in more), (calibrated, text)]
        steps += more

    lines = [f"set {request.table};"]
    if shown:  # SAS would take an absent column for a blank one, but in KEEP= it is an error
        lines.append(f"if 0 then set {request.table}(keep={_wrapped(shown.values())});")
    for variable, text in assignments:
        lines.append(text.replace(RESULT, variable) if RESULT in text else f"{variable} = {text};")
    if steps:
        lines.append(f"drop {_wrapped(step.name for step in steps)};")
    heading = request.heading(shown | request.renamed(outputs), warn=True)
    scored = "scored_again" if request.table.lower() in ("scored", "work.scored") else "scored"
    body = "".join("  " + line.replace("\n", "\n    ") + "\n" for line in lines)
    return (
        "".join(f"/* {line} */\n" for line in [*heading, *request.expected(SAS.reader)])
        + f"data {scored};\n{body}run;\n"
    )
