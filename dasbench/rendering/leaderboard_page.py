"""What a leaderboard shows, whatever the format."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from dasbench.comparing.answer import SAFEGUARDS
from dasbench.comparing.costs import Cost
from dasbench.comparing.leaderboard import USUAL, Leaderboard, Row, Table
from dasbench.comparing.ratings import is_rated
from dasbench.comparing.systems import Unfinished
from dasbench.plugins.metric import DELTA
from dasbench.rendering.page import (
    TIED,
    AnswerNote,
    Cell,
    Column,
    Grid,
    Heading,
    Note,
    Page,
    decimals_for,
    estimate_cell,
    numbers,
    short_notes,
    verdict_words,
    words,
)

_TIME = "time (ms/doc)"
_IN_A_TERMINAL = ("rouge1", "len", _TIME, "rep3", "nov3", "rouge2")
"""Of the usual columns, those of the short table, in the order in which a narrow terminal keeps them."""
_MEANINGS = {
    "discriminator": "The model that steers DAS's search toward human-like text.",
    _TIME: "The time from a document's text to its summary, without loading or training.",
    "time (× beam)": "The same, over plain beam search's on the same model and hardware.",
    "training (s)": "The time to train and tune before the first document, with cached steps at their first cost.",
    "outputs at max_tokens": "Summaries that the limit on length cut off.",
    "truncated sources": "Documents of which the model read only the start.",
}


def leaderboard_page(board: Leaderboard, *, for_print: bool = False) -> Page:
    """In a terminal each table is short, unless its values were asked for. `for_print` adds the metrics' signature."""
    page: list[Heading | Grid | Note] = []
    for table in board.tables:
        page += [Heading(table.data), *([AnswerNote(table.answer)] if table.answer else [])]
        unfinished = [note.text for note in unfinished_notes(board.unfinished)] * (table is board.tables[-1])
        notes = [*unfinished, *table.notes, *table.caveats, *_hardware(table.rows)]
        if for_print or table.asked:
            legend = Note(" ".join(_legend(table, "Bold" if for_print else "*")), legend=True)
            page += [_grid(table), legend, *map(Note, notes)]
            page += [Note(f"Signature: {table.signature}", legend=True)] * for_print
        else:
            notes += _incidents(table.rows)
            hidden = table.better.keys() - table.shown
            page += [_short_grid(table), short_notes(_short_legend(table), notes, hidden, "leaderboard")]
    return page or unfinished_notes(board.unfinished)


def differences_page(table: Table, baseline: Row) -> Page:
    """Each row minus `baseline`, with the verdicts of the table's own tests."""
    rows = [row for row in table.rows if row is not baseline]

    def column(name: str) -> Column:
        found = [table.difference(row, baseline, name) for row in rows]
        decimals, value = decimals_for(one.estimate for one in found if one), table.values[name]
        cells = [
            replace(estimate_cell(one.estimate, decimals, sign="+"), remark=verdict_words(one.verdict, value.better))
            if one
            else Cell()
            for one in found
        ]
        own = table.values[name.removeprefix(DELTA)]
        return Column(value.heading if own is value else f"{own.label}: distance to human", cells)

    names = list(dict.fromkeys(map(table.judged_by, table.shown)))
    sections = [[column(name) for name in part] for part in _quality_and_style(table, names)]
    legend = (
        "[low, high]: 95% interval, uncorrected. The verdicts are from paired tests at 5%, Holm-corrected over all "
        "pairs of systems, measure by measure."
    )
    grid = Grid([words("system", [row.name for row in rows])], sections)
    return [Heading(f"Each system minus {baseline.name}, on {table.data}"), grid, Note(legend, legend=True)]


def unfinished_notes(runs: Sequence[Unfinished]) -> list[Note]:
    return [Note(f"Unfinished, and left out: {one}.") for one in runs]


def _quality_and_style(table: Table, names: Sequence[str]) -> list[list[str]]:
    style = [name for name in names if table.better[name] in ("zero", "neither")]
    return [[name for name in names if name not in style], style]


def _grid(table: Table) -> Grid:
    sections = [[_values(table, name) for name in part] for part in _quality_and_style(table, table.shown)]
    return _with_keys(table, table.shown, [*sections, list(_circumstances(table.rows))])


def _short_grid(table: Table) -> Grid:
    """Only the ranking value has its intervals."""

    def is_shown(name: str) -> bool:
        if name == "broken":
            return any(row.metrics[name].value for row in table.rows if name in row.metrics)
        return name in _IN_A_TERMINAL or name not in USUAL

    names = [name for name in table.shown if name == table.rank_by or is_shown(name)]
    first = [table.rank_by, *filter(is_rated, names), *SAFEGUARDS[:2], *_IN_A_TERMINAL[:2], "broken"]
    kept_longest = [*first, *(name for name in names if name not in USUAL), *_IN_A_TERMINAL]
    columns = []
    for name in (name for part in _quality_and_style(table, names) for name in part):
        column = _values(table, name)
        cells = [replace(cell, remark="", interval=cell.interval * (name == table.rank_by)) for cell in column.cells]
        columns.append(replace(column, cells=cells, priority=kept_longest.index(name)))
    times = (column for column in _circumstances(table.rows) if column.title == _TIME)
    columns += [replace(column, priority=kept_longest.index(_TIME)) for column in times]
    return _with_keys(table, names, [columns])


def _with_keys(table: Table, names: Sequence[str], sections: Sequence[Sequence[Column]]) -> Grid:
    """The columns of values have one more cell, for the human row, which is there only if it has a figure."""
    systems = [row.name + (f" ({len(row.seeds)} seeds)" if len(row.seeds) > 1 else "") for row in table.rows]
    systems += ["human"] * any(name in table.human for name in names)

    def fitted(column: Column) -> Column:
        return replace(column, cells=[*column.cells, Cell()][: len(systems)])

    keys = [numbers("rank", [str(row.rank or "") for row in table.rows]), words("system", systems)]
    ranked = len(table.rows) > 1 and any(row.rank for row in table.rows)
    return Grid([fitted(key) for key in keys[not ranked :]], [list(map(fitted, section)) for section in sections])


def _values(table: Table, name: str) -> Column:
    """A value that is neither better high nor low is marked by its distance to the humans'. Equal ones are not."""
    human, judged = table.human.get(name), table.judged_by(name)
    decimals = decimals_for([*(row.metrics.get(name) for row in table.rows), human])
    differ = any(row.ranks.get(judged, 1) > 1 for row in table.rows)

    def cell(row: Row) -> Cell:
        plain = estimate_cell(row.metrics.get(name), decimals, spread=row.spread.get(name))
        first = row.ranks.get(judged) == 1
        return replace(plain, best=differ and first, tied=not first and row.tied_with_best.get(judged, False))

    value = table.values[name]
    return Column(value.heading, [*map(cell, table.rows), estimate_cell(human, decimals)], meaning=value.meaning)


def _circumstances(rows: Sequence[Row]) -> Iterator[Column]:
    machines = _machines(rows)

    def cost(text: Callable[[Cost], str]) -> list[str]:
        return [text(row.cost) if row.cost else "" for row in rows]

    columns = [
        words("discriminator", [row.discriminator or "" for row in rows]),
        numbers(_TIME, cost(lambda one: _milliseconds(one.seconds_per_document))),
        numbers("time (× beam)", cost(lambda one: "" if one.times_beam is None else f"{one.times_beam:.2f}")),
        numbers("training (s)", cost(lambda one: f"{one.prepare_seconds:,.0f}" if one.prepare_seconds >= 1 else "")),
        words("machine", cost(lambda one: machines[one.hardware] if len(machines) > 1 else "")),
        numbers("empty outputs", [_count(row.empty) for row in rows]),
        numbers("outputs at max_tokens", [_count(row.capped) for row in rows]),
        numbers("truncated sources", [_count(row.cut_sources) for row in rows]),
    ]
    shown = (column for column in columns if any(cell.text not in ("", "0") for cell in column.cells))
    return (replace(column, meaning=_MEANINGS.get(column.title, "")) for column in shown)


def _incidents(rows: Sequence[Row]) -> Iterator[str]:
    """What the short table has no column for."""
    for what, counts in (
        ("Outputs at max_tokens", [row.capped for row in rows]),
        ("Truncated sources", [row.cut_sources for row in rows]),
    ):
        if some := [f"{_count(count)} for {row.name}" for row, count in zip(rows, counts, strict=True) if count]:
            yield f"{what}: {', '.join(some)}."


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.{0 if seconds >= 0.01 else 2}f}"


def _count(mean: float | None) -> str:
    return "" if mean is None else f"{mean:,.1f}".removesuffix(".0")


def _machines(rows: Sequence[Row]) -> dict[str, str]:
    kinds = dict.fromkeys(row.cost.hardware for row in rows if row.cost)
    return {kind: f"#{number}" for number, kind in enumerate(kinds, 1)}


def _hardware(rows: Sequence[Row]) -> Iterator[str]:
    machines = _machines(rows)
    if len(machines) == 1:
        yield f"Timed on {next(iter(machines))}."
    elif machines:
        listed = "; ".join(f"{mark} is {kind}" for kind, mark in machines.items())
        yield f"Times compare only on like hardware: {listed}."


def _short_legend(table: Table) -> str:
    if len(table.rows) == 1:
        return "[ ] 95% interval."
    untested = table.tests[table.rank_by].too_few_documents
    ties = "Too few documents for any test." if untested else f"{TIED} not told apart from it."
    return f"* best{', or closest to human' * bool(table.human)}. {ties} [ ] 95% interval."


def _legend(table: Table, mark: str) -> Iterator[str]:
    yield "[low, high]: 95% interval."
    if len(table.rows) > 1:
        if any(row.rank for row in table.rows):
            yield f"Ranks follow {table.values[table.rank_by].label}."
        by_distance = any(table.judged_by(name) != name for name in table.shown)
        yield f"{mark}: the best value{', or in a measure of style the closest to the human one' * by_distance}."
        if untested := [name for name in table.shown if table.tests[name].too_few_documents]:
            where = (
                ""
                if len(untested) == len(table.shown)
                else f" in {', '.join(table.values[name].label for name in untested)}"
            )
            yield f"The documents are too few for any difference{where} to be significant."
        if len(untested) < len(table.shown):
            yield f"{TIED}: not told apart from it (paired tests at 5%, Holm-corrected over a column's pairs)."
    if any(row.spread for row in table.rows):
        yield "±: standard deviation over seeds."
    if any(name.startswith(DELTA) for name in table.shown):
        yield "Δ: the humans' figure minus the system's, so 0 is best."
