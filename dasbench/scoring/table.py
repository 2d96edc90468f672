"""Scores as a table for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.table import Table
from rich.text import Text

from dasbench.scoring.scores import Scores
from dasbench.stats.bootstrap import Estimate

Line = Sequence[str]
GAP = 2
LEGEND = "[low, high]: 95% interval. delta_: human minus system; closer to 0 is better."


def scores_table(rows: Mapping[str, Scores]) -> RenderableType:
    """A column for each system where they all fit; otherwise a row for each, in blocks of metrics."""
    return _ScoresTable(rows)


@dataclass(frozen=True)
class _ScoresTable:
    systems: Mapping[str, Scores]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        header, *lines = _grid(self.systems)
        if _width([header, *lines]) <= options.max_width:
            yield _table([header, *lines])
        else:
            for block in _blocks(header, lines, options.max_width):
                yield _table(block)
                yield Text()
        yield Text(LEGEND, style="dim")
        for line in _notes(self.systems):
            yield Text(printable(line))


def _grid(systems: Mapping[str, Scores]) -> list[Line]:
    """A header, and a line for each value. Systems on different documents each bring their human figures."""
    humans: dict[object, tuple[str, dict[str, Estimate]]] = {}
    for name, scores in systems.items():
        if scores.human:
            documents = (scores.references_fingerprint, scores.sources_fingerprint, scores.tokenizer)
            humans.setdefault(documents, (f"human ({name})", {}))[1].update(scores.human)
    columns = [(name, scores.metrics) for name, scores in systems.items()]
    columns += [(name if len(humans) > 1 else "human", figures) for name, figures in humans.values()]

    values = dict.fromkeys(value for scores in systems.values() for value in scores.metrics)
    no_figure = [""] * len(humans)
    return [
        ["", *(printable(name) for name, _ in columns)],
        *([value, *(_cell(figures.get(value)) for _, figures in columns)] for value in values),
        ["documents", *(f"{scores.n:,}" for scores in systems.values()), *no_figure],
        ["empty outputs", *(f"{scores.empty_outputs:,}" for scores in systems.values()), *no_figure],
    ]


def _cell(estimate: Estimate | None) -> str:
    if estimate is None:
        return ""
    if estimate.value is None:
        return "n/a"
    interval = "" if estimate.low is None else f" [{estimate.low:z.2f}, {estimate.high:z.2f}]"
    return f"{estimate.value:z.2f}{interval}"


def _blocks(header: Line, lines: Sequence[Line], width: int) -> Iterator[list[Line]]:
    """The grid turned on its side, in pieces that fit `width` and that keep like values together."""
    families: dict[str, list[Line]] = {}
    for line in lines:
        families.setdefault(line[0].rstrip("0123456789").removesuffix("sum").rstrip("L"), []).append(line)

    def turned(chosen: Sequence[Line]) -> list[Line]:
        return [row for row in zip(header, *chosen, strict=True) if any(row[1:])]

    block: list[Line] = []
    for family in families.values():
        for piece in [family] if _width(turned(family)) <= width else [[line] for line in family]:
            if block and _width(turned(block + piece)) > width:
                yield turned(block)
                block = []
            block += piece
    yield turned(block)


def _aligned(cells: Sequence[str]) -> list[str]:
    """A column's cells, padded so that the values line up, and so do the intervals."""
    parts = [cell.partition(" [") for cell in cells]
    longest = max(len(bracket + interval) for _, bracket, interval in parts)
    return [value + (bracket + interval).ljust(longest) for value, bracket, interval in parts]


def _columns(grid: Sequence[Line]) -> list[list[str]]:
    labels, *columns = zip(*grid, strict=True)
    return [list(labels), *([title, *_aligned(cells)] for title, *cells in columns)]


def _width(grid: Sequence[Line]) -> int:
    return sum(max(map(cell_len, column)) + GAP for column in _columns(grid)) - GAP


def _table(grid: Sequence[Line]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, GAP - 1, 0, 0), pad_edge=False)
    columns = _columns(grid)
    for title, *_ in columns:
        table.add_column(Text(title), overflow="fold")
    widths = [max(map(cell_len, column[1:])) for column in columns]
    for label, *cells in list(zip(*columns, strict=True))[1:]:
        texts = [Text(cell.rjust(width).rstrip()) for cell, width in zip(cells, widths[1:], strict=True)]
        for text in texts:
            text.highlight_regex(r"\[.*", "dim")
        table.add_row(Text(label), *texts)
    return table


def _notes(systems: Mapping[str, Scores]) -> Iterator[str]:
    """Each note and signature once, with the systems' names where it does not hold for all."""
    holders: dict[str, list[str]] = {}
    for name, scores in systems.items():
        for note in (*scores.notes, f"Signature: {scores.signature}"):
            holders.setdefault(note, []).append(name)
    for note, names in holders.items():
        yield note if len(names) == len(systems) else f"{', '.join(names)}: {note}"


def printable(text: str) -> str:
    """`text` with control characters written out, so that a name cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
