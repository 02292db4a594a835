"""A setting's method, in the form in which it is sent to a worker."""

import io
import sys
from annotationlib import Format, get_annotations
from collections.abc import Mapping
from functools import lru_cache, partial
from importlib import import_module
from types import FunctionType
from typing import Any

import cloudpickle

from genmodel.formula.primitives import BUILT_IN, PRIMITIVES, register
from genmodel.runner.fingerprint import CachedFunction, Dependencies, is_own
from genmodel.runner.trial import Method


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # A cached function would go by its name, and a worker does not know the user's names.
        if isinstance(value, CachedFunction) and is_own(value.__module__):
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType) and is_own(value.__module__ or ""):
            try:
                get_annotations(value)
            except NameError:  # a name under TYPE_CHECKING, on which cloudpickle would fail
                value.__annotations__ = get_annotations(value, format=Format.STRING)
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


class PickledMethod:
    """A method with its options and the user's primitives, pickled for a worker that has none of the user's files."""

    def __init__(self, method: Method, options: Mapping[str, Any]) -> None:
        primitives = [primitive for name, primitive in PRIMITIVES.items() if name not in BUILT_IN]
        value, found = (method, dict(sorted(options.items())), primitives), Dependencies()
        self.fingerprint: str = found.hash(value)
        self._libraries = sorted(found.libraries & sys.modules.keys())
        unregistered = found.own - set(cloudpickle.list_registry_pickle_by_value())
        own = [sys.modules[name] for name in unregistered & sys.modules.keys()]
        for module in own:
            cloudpickle.register_pickle_by_value(module)
        try:
            _Pickler(pickled := io.BytesIO()).dump(value)
            self._pickled = pickled.getvalue()
        finally:
            for module in own:
                cloudpickle.unregister_pickle_by_value(module)

    def load(self) -> Method:
        """The method with its options bound. Its libraries are imported now, so that no fit is timed with them."""
        for name in self._libraries:
            import_module(name)
        method, options, primitives = cloudpickle.loads(self._pickled)
        for primitive in primitives:
            register(primitive)
        return partial(method, **options)
