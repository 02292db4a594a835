"""The names that a C function cannot have: keywords, and what the standard library or a compiler defines."""

import re

from genmodel.export.names import identifier

_KEYWORDS = """
    alignas alignof asm auto bool break case char const constexpr continue default do double else enum extern false
    float for goto if inline int long nullptr register restrict return short signed sizeof static static_assert struct
    switch thread_local true typedef typeof typeof_unqual union unsigned void volatile while main linux unix
"""
_MATHS = """
    a?(sin|cos|tan)(h|pi)? atan2(pi)? cbrt ceil copysign drem erfc? exp(2|10)?(m1)? fabs fdim finite floor fma fmax fmin
    fmod frexp [lt]?gamma hypot ilogb [jy][01n] ldexp l{0,2}(rint|round) log(b|2|10)?(p1)? log1p modf nan nearbyint
    next(after|toward|up|down) pow(10|n|r)? remainder remquo rootn roundeven r?sqrt scalb(l?n)? significand sincos trunc
    arg imag real conj proj canonicalize compoundn llogb u?fromfpx? [fd](add|sub|mul|div) f(max|min)(imum\\w*|mag)
"""
_OTHERS = """
    abort l{0,2}abs l{0,2}div (m|c|re)alloc alloca free exit atexit ato(f|i|l|ll) s?rand s?random qsort bsearch system
    getenv time clock (asc|c|gm|local|mk|diff)time signal raise remove rename index rindex errno assert signgam
    v?(f|s|sn)?(printf|scanf) f?(get|put)(c|s|char) f(open|close|read|write|seek|tell|flush|eof|error) perror rewind
    std(in|out|err) read write open close fork ffs bcmp bcopy bzero fpclassify signbit math_errhandling to(lower|upper)
    is(al(num|pha)|ascii|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit|finite|inf|nan|normal|unordered)
    is(greater|less)(equal|greater)? mem(chr|cmp|cpy|move|set) strn?(cat|cmp|cpy|dup|len|r?chr|str|tok|c?spn|to[dful]+)
    \\w+_t NAN INFINITY NULL (HUGE|FP|M|MATH)_\\w+ (_|gm_|x_|v_)\\w*
"""
_TAKEN = re.compile("|".join([*_KEYWORDS.split(), f"c?({'|'.join(_MATHS.split())})[fl]?", *_OTHERS.split()]))


def function_name(wanted: str) -> str:
    name = identifier(wanted)
    return f"model_{name}" if _TAKEN.fullmatch(name) else name
