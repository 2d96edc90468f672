"""The curves of a training, as a table and as a figure."""

import csv
import io
import math
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from dasbench.storage import write_atomically
from dasbench.training.record import History, Measures

PANELS = {
    "summary_loss": "Summary loss (nats a token)",
    "domain_loss": "Domain loss (nats a document)",
    "domain_accuracy": "Domain accuracy (%)",
    "reversal": "λ",
}
MOST_POINTS = 50


def save_curves(folder: Path, history: History, domains: int) -> None:
    table = io.StringIO()
    writer = csv.DictWriter(table, ["documents", *Measures.model_fields], lineterminator="\n")
    writer.writeheader()
    for documents, rows in ("train", history.steps), ("held_out", history.validations):
        writer.writerows({"documents": documents, **row.model_dump()} for row in rows)
    write_atomically(folder / "curves.csv", table.getvalue())
    picture = io.BytesIO()
    _figure(history, domains).savefig(picture, format="png", dpi=110)
    write_atomically(folder / "curves.png", picture.getvalue())


def _figure(history: History, domains: int) -> Figure:
    panels = [name for name in PANELS if getattr(history.steps[0], name) is not None]
    side = math.isqrt(len(panels))
    figure = Figure(figsize=(3 + 3.5 * side, 1.5 + 2.5 * side), layout="constrained")
    size = math.ceil(len(history.steps) / MOST_POINTS)
    spans = [history.steps[first : first + size] for first in range(0, len(history.steps), size)]
    chance = {"domain_loss": math.log(domains), "domain_accuracy": 100 / domains}
    for name, axes in zip(panels, figure.subplots(side, side, squeeze=False).flat, strict=True):
        steps, values = (
            [sum(getattr(row, key) for row in span) / len(span) for span in spans] for key in ("step", name)
        )
        axes.plot(steps, values, color="#0072B2", label="training")
        marks = [(name, "held out", "o-", "#D55E00")]
        if name == "domain_accuracy":
            marks.append(("probe_accuracy", "fresh probe, held out", "s:", "#009E73"))
        for key, label, style, colour in marks:
            if points := [(row.step, value) for row in history.validations if (value := getattr(row, key)) is not None]:
                axes.plot(*zip(*points, strict=True), style, color=colour, label=label)
        if name in chance:
            axes.axhline(chance[name], color="grey", linestyle="--", label="chance")
        if name == "summary_loss" and history.best:
            axes.axvline(history.best.step, color="grey", linestyle=":", label="kept")
        axes.set(title=PANELS[name], xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        if name != "reversal":
            axes.legend(frameon=False)
    return figure
