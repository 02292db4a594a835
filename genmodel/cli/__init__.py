"""The command line. Each command is the `command` of the module that has its name."""

import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from genmodel.cli.streams import remark
from genmodel.errors import GenmodelError, printable
from genmodel.version import __version__

COMMANDS = ("demo", "fit", "refit", "compare", "score", "export", "check", "experiment")


class Commands(click.Group):
    """Loads only the command that is asked for, and turns bad input into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"genmodel.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: remark(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # as from `| head`, which click ends quietly
            except (GenmodelError, OSError) as error:
                raise click.ClickException(printable(error)) from None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="genmodel")
def main() -> None:
    """A raw table in, a short ranking formula out."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a column's name may be outside the terminal's alphabet
