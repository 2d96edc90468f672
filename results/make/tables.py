"""Decoders against `beam` on a test split, read blind: the paper's Tables 4 and 5, and its Figures 4 and 5."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pages import ResultsPage
from reading import read_blind

import dasbench
from dasbench.rendering.markdown import markdown
from dasbench.rendering.page import Cell, Column, Grid, Heading, Note, estimate_cell, numbers, words
from dasbench.reports.charts import styles
from dasbench.reports.text_charts import word_charts
from dasbench.reports.texts import Texts
from dasbench.studies.results import StudyResults

METRICS = "rouge,length,novelty,repetition"
GAINS = {"rouge1": "ROUGE-1", "rouge2": "ROUGE-2", "rougeLsum": "ROUGE-Lsum"}
HABITS = {"len": "tokens", "nov1": "novel words %", "nov3": "novel trigrams %", "rep1": "repeated words %"}
HABITS |= {"rep3": "repeated trigrams %"}


@dataclass(frozen=True)
class Table:
    """`limit` test documents are scored, and `read` of them are read. `wider` ones give `das-retrain`'s ROUGE."""

    task: str
    model: str
    decoders: str
    train_limit: int
    limit: int
    read: int
    settings: Mapping[str, object] = field(default_factory=dict)
    wider: int = 0
    has_figures: bool = False

    def __call__(self, page: ResultsPage) -> None:
        sizes = {"limit": self.limit, "train_limit": self.train_limit, "settings": self.settings}
        options = page.options(self.task, self.model) | sizes
        runs = dasbench.run(f"beam,{self.decoders}", **options, metrics=METRICS, out=page.work / page.name)
        given = ", ".join(f"`{key}={value}`" for key, value in self.settings.items()) or "default settings"
        counts = f"{self.train_limit:,} training and {self.limit} test documents"
        parts = [f"In {page.dtype}, with {given}, seed 0, {counts}.\n"]
        if self.read and (ratings := read_blind(page, runs, self.read)):
            parts.append(_ratings(ratings))
        parts += [_measures(runs, "Automatic measures"), _tuning(runs)]
        if len(runs) > 2:
            parts.append(_against_das(runs))
        if self.wider:
            options |= {"limit": self.wider, "metrics": METRICS, "out": page.work / f"{page.name}-wider"}
            parts.append(_measures(dasbench.run("beam,das-retrain", **options), f"On {self.wider} test documents"))
        if self.has_figures:
            (table,) = dasbench.leaderboard(runs).tables
            texts = Texts.of([one for row in table.rows for one in row.systems])
            legend = dict(zip((row.name for row in table.rows), styles(), strict=False))
            parts += map(page.figure, word_charts(table, texts, legend))
        page.write(f"{self.model.split('/')[1]} on `{self.task}`", *parts)


def _name(run: dasbench.Run) -> str:
    return run.record.decoder


def _differences(baseline: dasbench.Run, runs: Sequence[dasbench.Run], values: Mapping[str, str]) -> list[Column]:
    contenders = dasbench.compare(baseline, runs, metrics=list(values)).contenders
    return [
        Column(f"Δ {title}", [estimate_cell(one.differences[value].difference, 2, sign="+") for one in contenders])
        for value, title in values.items()
    ]


def _ratings(results: StudyResults) -> str:
    systems, ratings = results.systems, results.ratings

    def levels(title: str, value: str, decimals: int) -> Column:
        return numbers(title, [f"{one.values[value].value:.{decimals}f}" for one in systems])

    def gains(title: str, value: str, decimals: int) -> Column:
        found = [one.differences.get(value) for one in systems]
        return Column(title, [estimate_cell(one.estimate, decimals, sign="+") if one else Cell() for one in found])

    columns = [
        levels("score, 1 to 5", "rated_score", 2),
        gains("Δ", "rated_score", 2),
        gains("Δ at equal length", "rated_score_at_equal_length", 2),
        levels("ungrammatical %", "rated_ungrammatical", 0),
        gains("Δ", "rated_ungrammatical", 0),
        levels("unsupported %", "rated_unsupported", 0),
        gains("Δ", "rated_unsupported", 0),
    ]
    grid = Grid([words("system", [one.name for one in systems])], [columns])
    note = Note(f"{ratings.description} Δ: minus {results.baseline}, with a 95% interval over documents.")
    return markdown([Heading("Blind reading"), grid, note])


def _measures(runs: Sequence[dasbench.Run], heading: str) -> str:
    beam, *others = runs
    levels = [
        numbers(
            title, [f"{one.value:.1f}" for one in (*(r.scores.metrics[name] for r in runs), beam.scores.human[name])]
        )
        for name, title in HABITS.items()
    ]
    start = ", ".join(f"{title} {beam.scores.metrics[name].value:.1f}" for name, title in GAINS.items())
    return markdown(
        [
            Heading(heading),
            Grid([words("system", list(map(_name, others)))], [_differences(beam, others, GAINS)]),
            Note(f"Δ: minus beam, with a 95% interval over documents. beam has {start}."),
            Grid([words("system", [*map(_name, runs), "human"])], [levels]),
        ]
    )


def _tuning(runs: Sequence[dasbench.Run]) -> str:
    chosen = {
        _name(run): [
            f"{key} {run.record.facts[key]:g}"
            for key in ("alpha", "rounds", "length_penalty")
            if key in run.record.facts
        ]
        for run in runs
    }
    return "Chosen on held-out documents: " + "; ".join(f"`{k}` {', '.join(v)}" for k, v in chosen.items() if v) + ".\n"


def _against_das(runs: Sequence[dasbench.Run]) -> str:
    das = next(run for run in runs if _name(run) == "das-retrain")
    others = [run for run in runs[1:] if run is not das]
    values = {"rouge1": "ROUGE-1"}
    if "rated_score" in dasbench.leaderboard(runs).tables[0].rows[0].metrics:
        values |= {"rated_score_at_equal_length": "score at equal length", "rated_unsupported": "unsupported %"}
    grid = Grid([words("system", list(map(_name, others)))], [_differences(das, others, values)])
    return markdown([Heading("Against das-retrain"), grid, Note("Δ: minus das-retrain, with a 95% interval.")])
