"""Messages that may be lost without harm."""

import os
import sys

import click

from genmodel.errors import printable


def remark(text: object) -> None:
    """One line on stderr. If nobody reads that any more, the command goes on."""
    try:
        click.echo(printable(text), err=True)
    except OSError:
        # What is left in the buffer would fail again at exit, and turn the status into a failure.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), sys.stderr.fileno())
