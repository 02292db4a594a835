"""A C99 function with one parameter for each column."""

import re
from collections.abc import Sequence
from datetime import date

from genmodel.export.c_names import function_name
from genmodel.export.code import Code, fill_in, lay_out, literal, written_out
from genmodel.export.language import Language, chain
from genmodel.export.names import Names, identifier
from genmodel.export.reader import Cell, Reader, listed, step, unix_seconds
from genmodel.export.request import Request

_HELPERS = {
    "gm_finite": "static double gm_finite(double value) { return isfinite(value) ? value : NAN; }\n",
    "gm_fill": "static double gm_fill(double value, double otherwise) { return isnan(value) ? otherwise : value; }\n",
    "gm_among": """\
/* Whether the cell, with spaces trimmed and ASCII case folded, is in a list that ends with a null pointer. */
static int gm_among(const char *cell, const char *const *levels)
{
    if (!cell) cell = "";
    while (*cell == ' ') cell++;
    for (; *levels; levels++) {
        const char *a = cell, *b = *levels;
        for (; *b && (*a >= 'A' && *a <= 'Z' ? *a - 'A' + 'a' : *a) == *b; b++) a++;
        while (*a == ' ') a++;
        if (!*a && !*b) return 1;
    }
    return 0;
}
""",
    "gm_one_of": """\
/* Whether the value is in a list that ends with NAN. */
static int gm_one_of(double value, const double *numbers)
{
    for (; !isnan(*numbers); numbers++)
        if (value == *numbers) return 1;
    return 0;
}
""",
    "gm_code": """\
/* The number that a category's cell spells, whatever the locale, or NAN. 007 spells none. */
static double gm_code(const char *cell)
{
    double digits = 0, sign = 1;
    int shift = 0, zeros = 0, point = 0, exponent = 0, direction = 1;
    if (!cell) return NAN;
    while (*cell == ' ') cell++;
    if (*cell == '-') sign = -1, cell++;
    if (*cell < '0' || *cell > '9' || (*cell == '0' && cell[1] >= '0' && cell[1] <= '9')) return NAN;
    for (; (*cell >= '0' && *cell <= '9') || (*cell == '.' && !point); cell++) {
        if (*cell == '.') point = 1;
        else if (shift -= point, *cell == '0') zeros++;
        else digits = digits * pow(10, zeros + 1) + (*cell - '0'), zeros = 0;
    }
    if (*cell == 'e' || *cell == 'E') {
        if (*++cell == '-') direction = -1;
        if (*cell == '-' || *cell == '+') cell++;
        if (*cell < '0' || *cell > '9') return NAN;
        for (; *cell >= '0' && *cell <= '9' && exponent < 999; cell++) exponent = 10 * exponent + *cell - '0';
    }
    while (*cell == ' ') cell++;
    shift += zeros + direction * exponent;
    return *cell ? NAN : shift < 0 ? sign * digits / pow(10, -shift) : sign * digits * pow(10, shift);
}
""",
}


def _quoted(text: str) -> str:
    """In UTF-8. A question mark may open a trigraph."""
    plain = (chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?' else f"\\{byte:03o}" for byte in text.encode())
    return f'"{"".join(plain)}"'


class CReader(Reader):
    typed = True

    def among(self, key: Code, keys: Sequence[str]) -> Code:
        return fill_in("gm_among({0}, (const char *const[]){{1}, 0})", key, listed(keys, _quoted))

    def one_of(self, value: Code, numbers: Sequence[float]) -> Code:
        if len(numbers) == 1:
            return fill_in("{0} == {1}", value, literal(repr(numbers[0])))
        return fill_in("gm_one_of({0}, (const double[]){{1}, NAN})", value, listed(numbers, repr))

    def code(self, cell: Cell) -> Code:
        return step("gm_code({0})", f"{cell.name}_code", cell.code)

    def number(self, cell: Cell) -> Code:
        return fill_in("gm_finite({0})", cell.code)

    def days(self, cell: Cell, origin: date) -> Code:
        return fill_in("gm_finite(({0} - {1}) / 86400)", cell.code, literal(str(unix_seconds(origin))))


C = Language(
    targets=("c",),
    reader=CReader(),
    blank="NAN",
    is_blank="isnan({0})",
    fill="gm_fill({0}, {1})",
    indicator="(double)({0})",
    both=("{0}", " && "),
    either=("{0}", " || "),
    choose=chain("{0} ? {1} : ", "{0}", "({0})"),
    constant=repr,
    finite="gm_finite({0})",
)


def write(request: Request) -> str:
    # A prefix keeps every name clear of C's keywords, and of the functions and macros of its headers.
    names = Names(identifier, str, 63)
    used = request.model.used
    columns = {column: names.new(f"x_{column}") for column in request.inputs}

    def name(code: Code) -> str:
        return names.new(f"v_{code.label}")

    lowering = request.lowering(C, {column: literal(own) for column, own in columns.items()})
    steps, texts = lay_out(request.codes(lowering), name, 24)
    lines = [f"const double {step.name} = {step.text};" for step in steps]
    parameters = [
        ("const char *" if used[column].kind == "category" else "double ") + columns[column] for column in used
    ]
    outputs = {name: function_name(name) for name in (*request.outputs, request.calibrated) if name}
    if request.terms:
        lines += [f"out[{i}] = {text};" for i, text in enumerate(texts)]
        functions = [_function("void terms", [*parameters, "double *out"], lines)]
    else:
        functions = [_function(f"double {outputs[request.score_name]}", parameters, [*lines, f"return {texts[0]};"])]
    if request.calibrated:
        text = written_out(request.calibration(lowering, literal("score")))
        exposure = request.model.roles.exposure
        parameters = ["double score", *([] if exposure is None else [f"double {columns[exposure]}"])]
        functions.append(_function(f"double {outputs[request.calibrated]}", parameters, [f"return {text};"]))

    heading = [
        *request.heading(columns | request.renamed(outputs)),
        *request.expected(C.reader),
        "A blank is NAN, or a null pointer for text. Text is UTF-8, and a date is seconds since 1970 in UTC.",
        "Link with -lm. Do not use -ffast-math, which removes the tests for blanks.",
    ]
    helpers = [source for helper, source in _HELPERS.items() if any(f"{helper}(" in text for text in functions)]
    return "\n".join(["/* " + "\n * ".join(heading) + "\n */\n#include <math.h>\n", *helpers, *functions])


def _function(head: str, parameters: list[str], lines: list[str]) -> str:
    words = set(re.findall(r"\w+", " ".join(lines)))
    unused = [f"(void){name};" for each in parameters if (name := re.findall(r"\w+", each)[-1]) not in words]
    body = "".join("    " + line.replace("\n", "\n        ") + "\n" for line in [*unused, *lines])
    listing = ",".join(f"\n    {each}" for each in parameters) if len(parameters) > 1 else "".join(parameters) or "void"
    return f"{head}({listing})\n{{\n{body}}}\n"
