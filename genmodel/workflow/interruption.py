"""Ctrl-C in a command, which must not cost the model. Library calls use none of this, and raise."""

import signal
import threading
from collections.abc import Callable
from typing import Self

from genmodel.model import Model


class Interruption:
    """A context in which, once `defer` is called, a first Ctrl-C is only recorded. A second one raises."""

    def __init__(self) -> None:
        self.pressed = False
        self.unsaved: Callable[[], Model] | None = None  # makes the model, from the end of the first search on
        self._deferring = self._passed_on = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._deferring:
            signal.signal(signal.SIGINT, signal.default_int_handler)

    def defer(self) -> None:
        main = threading.current_thread() is threading.main_thread()
        if main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            self._deferring = True
            signal.signal(signal.SIGINT, self._record)

    def pass_on(self) -> None:
        """Raise a recorded Ctrl-C, once. A search is told between generations, and ends with its best formula."""
        if self.pressed and not self._passed_on:
            self._passed_on = True
            raise KeyboardInterrupt

    def _record(self, *_: object) -> None:
        if self.pressed:
            raise KeyboardInterrupt
        self.pressed = True
