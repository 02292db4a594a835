"""A card as a table to look a row up in: points for an event, relativities under a log link, or else amounts."""

from collections.abc import Callable

from genmodel.errors import GenmodelError, quoted
from genmodel.export.request import Request
from genmodel.export.scorecard import writing
from genmodel.export.scorecard.card import Scorecard, scorecard

_FORMATS: dict[str, Callable[[Scorecard], str | bytes]] = {
    "text": writing.as_text,
    "csv": writing.as_csv,
    "excel": writing.as_workbook,
}


def write(request: Request) -> str | bytes:
    if request.format not in _FORMATS:
        raise GenmodelError(f"a scorecard's format is text, csv or excel, not {quoted(request.format)}")
    return _FORMATS[request.format](scorecard(request))
