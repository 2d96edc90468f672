"""The figures that need only the scores: paired differences, quality against cost, and distributions."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dasbench.comparing.leaderboard import Row, Table
from dasbench.comparing.systems import System
from dasbench.plugins.metric import DELTA, HUMAN, Better
from dasbench.reports.charts import HUMAN_STYLE, LINE_HEIGHT, MUTED, Chart, Panel, Style, legend_of, wrapped
from dasbench.reports.plotting import draw_curve, draw_estimates, numbers
from dasbench.stats.bootstrap import Array

Styles = Mapping[str, Style]
"""By the name of a row."""

DISTRIBUTIONS = {
    "len": ("Length", "tokens"),
    "nov1": ("Novel words", "% of words"),
    "nov3": ("Novel trigrams", "% of trigrams"),
    "rep1": ("Repeated words", "% of words"),
    "rep3": ("Repeated trigrams", "% of trigrams"),
    "density": ("Length of copied fragments", "tokens"),
}
_AXIS_LABELS: dict[Better, str] = {
    "higher": "better →",
    "lower": "← better",
    "zero": "← closer to human",
    "neither": "higher →",
}


def forest(table: Table, baseline: Row, styles: Styles) -> Chart | None:
    rows = [row for row in table.rows if row is not baseline]
    labels = [wrapped(row.name, 20) for row in rows]
    differences = {
        value: [table.difference(row, baseline, value) for row in rows] for value in map(table.judged_by, table.shown)
    }
    values = [value for value in differences if any(differences[value])]
    if not values:
        return None

    def draw(value: str, axes: Axes) -> None:
        axes.axvline(0, color=MUTED, linewidth=0.9)
        for at, (row, one) in enumerate(zip(rows, differences[value], strict=True)):
            if one:
                style, estimate = styles[row.name], [one.estimate]
                fill = "white" if one.verdict in ("open", "same") else style.color
                axes.hlines([at], numbers(estimate, "low"), numbers(estimate, "high"), color=style.color)
                axes.plot(numbers(estimate), [at], color=style.color, marker=style.marker, mfc=fill, ms=5.5)
        axes.set_yticks(range(len(labels)), labels)
        axes.set(ylim=(len(labels) - 0.4, -0.6), xlabel=_AXIS_LABELS[table.better[value]])
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.tick_params(left=False)
        axes.grid(False, axis="y")
        axes.spines.left.set_visible(False)

    return Chart(
        "differences",
        "Paired differences",
        f"Each system minus {baseline.name} on the same documents, with 95% intervals. For a measure of style "
        "it is the change in the distance to the human summaries. A filled marker is significant at 5% by the "
        "leaderboard's own tests; a hollow one is not, even where its own interval excludes zero.",
        [Panel(table.values[value.removeprefix(DELTA)].heading, partial(draw, value)) for value in values],
        height=0.85 + len(labels) * LINE_HEIGHT * max(label.count("\n") + 1.3 for label in labels),
        shares_rows=True,
        reference=f"Each system minus {baseline.name}, with 95% intervals. Filled: beyond noise."
        + " In a measure of style, it is the change in the distance to the human summaries."
        * any(table.better[value] == "zero" for value in values),
    )


def quality_against_cost(table: Table, styles: Styles) -> Chart | None:
    """Each kind of hardware has panels of its own."""
    machines: dict[str, list[tuple[Row, float]]] = {}
    for row in table.rows:
        if row.cost and row.cost.seconds_per_document > 0:
            machines.setdefault(row.cost.hardware, []).append((row, row.cost.seconds_per_document))
    machines = {name: rows for name, rows in machines.items() if len(rows) > 1}

    def draw(hardware: str, axes: Axes) -> None:
        for row, seconds in machines[hardware]:
            draw_estimates(axes, [seconds], [row.metrics.get(table.rank_by)], styles[row.name])
        where = f"\n{wrapped(hardware, 40)}" if len(machines) > 1 else ""
        axes.set_xlabel(f"decoding seconds a document{where}")
        axes.set_xlim(0, 1.1 * max(seconds for _, seconds in machines[hardware]))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))

    panels = [
        Panel(table.values[table.rank_by].heading, partial(draw, hardware))
        for hardware, rows in machines.items()
        if any(row.rank for row, _ in rows)
    ]
    caption = (
        f"Decoding time on {'; and on '.join(machines)}, without training. Bars are 95% intervals. "
        "A system is shown only beside others that ran on like hardware."
    )
    legend = {row.name: replace(styles[row.name], linestyle="") for rows in machines.values() for row, _ in rows}
    return Chart("cost", "Quality against cost", caption, panels, legend) if panels else None


def distributions(table: Table, styles: Styles) -> Chart | None:
    def draw(value: str, axes: Axes) -> None:
        runs = [one for row in table.rows for one in row.systems if value in one.scores.human]
        lines = [(_sorted_values(runs[:1], value, HUMAN), HUMAN_STYLE)]
        lines += [(_sorted_values(row.systems, value), styles[row.name]) for row in table.rows]
        lines = [(values, style) for values, style in lines if len(values)]
        top = max([1.0, *(float(np.quantile(values, 0.995)) for values, _ in lines)])
        grid = np.linspace(0, top, 201)
        for order, (values, style) in enumerate(lines):
            draw_curve(axes, grid, 100 * np.searchsorted(values, grid, side="right") / len(values), style, order)
        axes.set(xlabel=DISTRIBUTIONS[value][1], ylabel="summaries at or below (%)")

    known = {value for row in table.rows for one in row.systems for value in one.scores.metrics}
    panels = [Panel(title, partial(draw, value)) for value, (title, _) in DISTRIBUTIONS.items() if value in known]
    human = any(one.scores.human for row in table.rows for one in row.systems)
    caption = (
        "Cumulative distributions over the documents. Novel is what the source lacks, "
        "and repeated is what a summary has twice."
    )
    if human:
        caption += " A system can match the human mean and still miss the spread: compare its curve with the solid one."
    return (
        Chart("distributions", "Length, novelty and repetition", caption, panels, legend_of(styles, human))
        if panels
        else None
    )


def _sorted_values(systems: Sequence[System], value: str, prefix: str = "") -> Array:
    """Each document's figure in each of these runs, where it is defined."""
    parts = [part for one in systems for part in one.scores.statistics.values() if value in part.better]
    values = np.concatenate([[], *(part.metric().evaluate(part.rows)[prefix + value] for part in parts)])
    return np.sort(values[np.isfinite(values)])
