"""A page as LaTeX tables that need no package, and compile under pdfLaTeX."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from dasbench.rendering.page import TIED, AnswerNote, Cell, Column, Grid, Heading, Page, printable

COLUMNS_ACROSS, HEADING_WIDTH = 7, 14
_GREEK = "alpha beta gamma delta epsilon eta theta lambda mu rho sigma tau"
# tabulate's own escaping knows only ASCII, and would leave accents and Greek letters to break pdfLaTeX.
_SYMBOLS = {
    **{character: "\\" + character for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*-"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\`{}",
    "‘": "{`}",
    "’": "{'}",
    "“": "{``}",
    "”": "{''}",
    "–": "{--}",
    "—": "{---}",
    TIED: r"$\dagger$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "…": r"\dots{}",
    "Δ": r"$\Delta$",
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in _GREEK.split()
    },
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0304\u0308\u030a\u030c\u0327", "`'^~=\"rvc", strict=True))


def latex(page: Page) -> str:
    """A float for each grid, with the first heading above it as its caption."""
    floats: list[list[str]] = []
    has_grid = False
    for part in page:
        if (isinstance(part, Heading) and has_grid) or not floats:
            has_grid = False
            floats.append([r"\begin{table*}", r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"])
        if isinstance(part, Grid):
            floats[-1] += _tabulars(part)
            has_grid = True
        elif isinstance(part, Heading) and len(floats[-1]) == 2:
            floats[-1].append(rf"\caption{{{_escaped(part.text)}}}\smallskip")
        elif isinstance(part, AnswerNote):  # A paper draws its own conclusions.
            floats[-1].append(f"% {_escaped(part.text)}")
        else:
            text = _escaped(part.text).replace(r"\textbar{}", r"\textbar\allowbreak{}")
            floats[-1].append(rf"{{\scriptsize\raggedright {text}\par}}")
    return "\n".join("\n".join([*lines, r"\end{table*}", ""]) for lines in floats)


def _tabulars(grid: Grid) -> Iterator[str]:
    keys = grid.keys
    for section in grid.sections:
        across = COLUMNS_ACROSS if any(cell.interval for one in section for cell in one.cells) else len(section) + 1
        for start in range(0, len(section), across):
            yield from _tabular(keys, section[start : start + across])
            keys = grid.keys[-1:]


def _tabular(keys: Sequence[Column], figures: Sequence[Column]) -> Iterator[str]:
    """Each interval stands under its value, which keeps a table within a page's width."""
    columns = [*keys, *figures]
    rows = []
    for cells in zip(*(column.cells for column in columns), strict=True):
        if any(cell.text for cell in cells[len(keys) :]):
            rows.append([_value(cell, column) for cell, column in zip(cells, columns, strict=True)])
        for small in filter(any, ([cell.interval for cell in cells], [cell.remark for cell in cells])):
            rows.append([text and rf"{{\tiny {_signed(text)}}}" for text in small])
    if rows:
        titles = [_stacked(column.title) for column in columns]
        aligned = ["center" if column.numeric else "left" for column in columns]
        yield tabulate(rows, titles, "latex_raw", colalign=aligned, disable_numparse=True) + r"\par\medskip"


def _stacked(title: str) -> str:
    lines = [_escaped(line) for line in textwrap.wrap(title, HEADING_WIDTH, break_long_words=False)]
    return lines[0] if len(lines) == 1 else r"\shortstack{" + r"\\".join(rf"\strut {line}" for line in lines) + "}"


def _value(cell: Cell, column: Column) -> str:
    text = _signed(cell.text) if column.numeric else _escaped(cell.text)
    return rf"\textbf{{{text}}}" if cell.best else text + r"$^\dagger$" * cell.tied


def _signed(figures: str) -> str:
    return _escaped(figures).replace("{-}", "$-$").replace("{[}", "[").replace("{]}", "]")


def _escaped(text: str) -> str:
    return "".join(map(_character, unicodedata.normalize("NFC", printable(text))))


def _character(character: str) -> str:
    """What pdfLaTeX has no glyph for is written as its code point."""
    if character in _SYMBOLS or character.isascii():
        return _SYMBOLS.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"
