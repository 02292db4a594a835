"""What a run depends on, as a hash: a stored result is used only while that hash is unchanged.

joblib hashes the values. It would take a function or a class by its name alone, so `Dependencies` says what stands for
one: a user's by its code and all that it names, a library's by the version, and genmodel's by the source. A method that
does not use genmodel therefore keeps its results when genmodel changes.
"""

import dis
import random
import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module, metadata
from importlib.util import resolve_name
from itertools import takewhile
from modulefinder import ModuleFinder
from pathlib import Path
from types import BuiltinMethodType, CodeType, FunctionType, LazyImportType, MethodType, ModuleType
from typing import Any, cast

import cloudpickle
import joblib
import numpy as np
import pandas as pd
from joblib.hashing import NumpyHasher

PACKAGE = Path(__file__).parents[1]
_PRESENTATION = ("cli", "report")  # genmodel's folders that cannot change a fit
_NUMERICAL = ("deap", "numpy", "pandas", "scipy", "sklearn")  # its libraries that can
_INTERFACE = "genmodel.runner.trial"  # every method names it, without using genmodel to fit
CachedFunction: Any = type(cache(len))
_DESCRIBED = (ModuleType, FunctionType, type, CodeType, pd.DataFrame)
# The global random generators, whose state differs from process to process.
_GENERATORS = [method.__self__ for method in (random.random, np.random.normal)]  # type: ignore[attr-defined]
_CODE = ("code", "consts", "names", "varnames", "argcount", "kwonlyargcount", "exceptiontable")
_INCIDENTAL = {"__name__", "__file__", "__loader__", "__annotate__", "__annotate_func__", "_abc_impl"}


def digest(*parts: Any) -> str:
    """A hash of plain values, short enough to name a file."""
    return joblib.hash(repr(parts), "sha1")[:20]


def content(values: Any) -> Any:
    """A table's or an array's names, kinds and values, whatever their layout in memory. Other values pass unchanged."""
    if isinstance(values, pd.DataFrame):
        return [
            (name, list(cells.cat.categories), content(cells.cat.codes.to_numpy()))
            if isinstance(cells.dtype, pd.CategoricalDtype)
            else (name, content(cells.to_numpy()))
            for name, cells in values.items()
        ]
    return joblib.hash(np.ascontiguousarray(values)) if isinstance(values, np.ndarray) else values


@cache
def source() -> str:
    """A hash of all of genmodel that can change a fit."""
    paths = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))
    return digest([(PACKAGE / path).read_text("utf-8") for path in paths if path.parts[0] not in _PRESENTATION])


LOADED = source()  # a process goes on running this, whatever is edited later


def resolved(namespace: dict[str, Any], name: str) -> Any:
    """A global's value. A lazy import is carried out, as its first use would do: until then it cannot be pickled."""
    if isinstance(namespace[name], LazyImportType):
        namespace[name] = namespace[name].resolve()
    return namespace[name]


class Dependencies(NumpyHasher):
    """Hashes a value with the code that it reaches, and notes the modules of that code."""

    dispatch_table = cloudpickle.Pickler.dispatch_table  # for properties, class methods and the like

    def __init__(self) -> None:
        super().__init__()
        self.own: set[str] = set()  # the user's modules
        self.libraries: set[str] = set()
        self._described: dict[int, tuple[Any, list[Any]]] = {}  # holds each value, so that its id is not reused

    def save(self, value: Any) -> None:
        if isinstance(value, CachedFunction):  # pickled by its name
            value = value.__wrapped__
        if isinstance(value, MethodType | BuiltinMethodType) and any(value.__self__ is each for each in _GENERATORS):
            value = [type(value.__self__), value.__name__]
        if isinstance(value, _DESCRIBED) or type(value) in (dict, set, frozenset):
            # One list for each value, so that the pickler's memo ends a recursion.
            if id(value) not in self._described:
                self._described[id(value)] = value, self._describe(value)
            value = self._described[id(value)][1]
        super().save(value)

    def memoize(self, value: Any) -> None:
        if not isinstance(value, tuple):  # whether equal tuples are one object is an accident
            super().memoize(value)

    def _describe(self, value: Any) -> list[Any]:
        match value:
            case dict():  # joblib would ignore the order
                return ["dict", *value.items()]
            case set() | frozenset():
                return ["set", *sorted(value, key=repr)]
            case pd.DataFrame():
                return [content(value), value.index]
            case CodeType():  # without its file and lines: comments and layout do not count
                return [getattr(value, f"co_{part}") for part in _CODE]
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        name = getattr(value, "__qualname__", "")
        if not is_own(home):
            if isinstance(value, ModuleType):
                self.libraries.add(home)
            made_by_a_call = isinstance(value, FunctionType) and "<locals>" in value.__code__.co_qualname
            return [home, name, _release(home), _closure(value) if made_by_a_call else None]
        self.own.add(home)
        if isinstance(value, FunctionType):
            reached = [item for code in _nested(value.__code__) for item in self._reached(code, value.__globals__)]
            return [value.__code__, value.__defaults__, value.__kwdefaults__, _closure(value), reached]
        members = {key: resolved(vars(value), key) for key in sorted(vars(value)) if key not in _INCIDENTAL}
        kept = [(key, item) for key, item in members.items() if callable(item) or not key.startswith("__")]
        return [name, kept, getattr(value, "__bases__", ())]

    def _reached(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        """The globals that the code names, and the modules that it imports."""
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        for place, step in enumerate(steps, 1):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace.keys() - _INCIDENTAL:
                value = resolved(namespace, step.argval)
                yield step.argval, value
                # `lazy import a.b` loads `b` only when `a.b` is read, and a worker would not know to.
                for attribute in takewhile(lambda later: later.opname == "LOAD_ATTR", steps[place:]):
                    if isinstance(value, ModuleType):
                        value = getattr(value, attribute.argval, None)
                        if isinstance(value, ModuleType) and not is_own(value.__name__):
                            self.libraries.add(value.__name__)
        for kind, details in ModuleFinder().scan_opcodes(code):
            if kind != "store":
                level, members, name = cast(Any, details if kind == "relative_import" else (0, *details))
                name = resolve_name("." * level + name, namespace.get("__package__"))
                __import__(name, fromlist=members)
                yield import_module(name)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _closure(function: FunctionType) -> list[Any]:
    return [cell.cell_contents for cell in function.__closure__ or ()]


def is_own(module: str) -> bool:
    """Whether a module is the user's, and neither genmodel's nor an installed library's."""
    top = module.partition(".")[0]
    if top == "genmodel" or top in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or getattr(sys.modules.get(top), "__file__", None)
    return file is None or not {"site-packages", "dist-packages"} & set(Path(file).parts)


def _release(module: str) -> str:
    top = module.partition(".")[0]
    if module == _INTERFACE or top in sys.stdlib_module_names:
        return ""
    return repr((LOADED, source(), list(map(_version, _NUMERICAL))) if top == "genmodel" else _version(top))


@cache
def _version(top: str) -> list[str]:
    return sorted({metadata.version(name) for name in _distributions().get(top, ())})


_distributions = cache(metadata.packages_distributions)
