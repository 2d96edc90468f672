"""`dasbench.render`: a comparison, a leaderboard or a gate's verdict as text."""

import json

from dasbench.comparing.comparison_page import check_page, comparison_page
from dasbench.comparing.differences import Comparison
from dasbench.comparing.junit import junit
from dasbench.comparing.latex import latex
from dasbench.comparing.leaderboard_page import leaderboard_page
from dasbench.comparing.markdown import markdown
from dasbench.comparing.pages import Page
from dasbench.comparing.spreadsheet import leaderboard_csv
from dasbench.comparing.standings import Leaderboard
from dasbench.comparing.terminal import plain_text
from dasbench.comparing.verdicts import Check
from dasbench.errors import unknown

Result = Comparison | Leaderboard | Check
_OF_PAGES = {"table": plain_text, "markdown": markdown, "latex": latex}
_OWN = {Leaderboard: ("csv",), Check: ("junit",), Comparison: ()}


def render(result: Result, format: str = "table") -> str:
    """`format` is table, markdown, latex or json; also csv for a leaderboard, and junit for a check."""
    if format in _OF_PAGES:
        return _OF_PAGES[format](page_of(result, for_print=format != "table"))
    if format == "json":
        return json.dumps(result.to_json(), indent=1, allow_nan=False) + "\n"
    if format == "csv" and isinstance(result, Leaderboard):
        return leaderboard_csv(result)
    if format == "junit" and isinstance(result, Check):
        return junit(result)
    raise unknown("format", format, [*_OF_PAGES, "json", *_OWN[type(result)]])


def page_of(result: Result, *, for_print: bool = False) -> Page:
    if isinstance(result, Leaderboard):
        return leaderboard_page(result, for_print=for_print)
    return comparison_page(result) if isinstance(result, Comparison) else check_page(result)
