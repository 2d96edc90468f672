"""The records of a leaderboard. Renderers read them, and compute nothing."""

from dataclasses import asdict, dataclass, field
from typing import Any

from dasbench.comparing.costs import Cost, default_baseline
from dasbench.comparing.pairwise import PairedDifference, PairwiseTests
from dasbench.comparing.systems import System, Unfinished
from dasbench.plugins.metric import DELTA, Better, Value
from dasbench.stats.bootstrap import Estimate

DISTANCES = ("delta_len", "delta_nov1", "delta_nov3", "delta_rep1", "delta_rep3")
"""The five distances to the human summaries that Scialom et al. 2020 report."""
USUAL = ("rouge1", "rouge2", "rougeLsum", "bleu1", *(name.removeprefix(DELTA) for name in DISTANCES))
"""What the paper's tables have, and so ours."""


@dataclass(frozen=True)
class Row:
    """One system. Where it ran with several seeds, every figure is their mean."""

    name: str
    systems: tuple[System, ...] = field(repr=False)
    """One for each seed."""
    rank: int | None
    """By the table's `rank_by`; None where the system lacks that value."""
    metrics: dict[str, Estimate]
    ranks: dict[str, int]
    """For each value: one more than the number of systems whose value is better."""
    tied_with_best: dict[str, bool]
    """For each value that the documents suffice to test: whether it is the best, or not told apart from the best."""
    place: int = field(repr=False)
    """Its place in the order that the systems were given, which the table's tests go by."""
    spread: dict[str, float]
    """For each value, the standard deviation over seeds. Empty for one seed."""
    discriminator: str | None
    cost: Cost | None
    empty: float
    capped: float | None
    cut_sources: float | None

    @property
    def seeds(self) -> list[int]:
        return [one.record.seed for one in self.systems if one.record and one.record.seed is not None]

    def to_json(self) -> dict[str, Any]:
        record = self.systems[0].record
        return {
            "name": self.name,
            "rank": self.rank,
            "decoder": record and record.decoder,
            "model": record and record.model and record.model.name,
            "weights": record and record.model and record.model.fingerprint,
            "edited": self.systems[0].edited,
            "paths": [str(one.path) for one in self.systems],
            "seeds": self.seeds,
            "discriminator": self.discriminator,
            "metrics": {name: asdict(estimate) | self._standing(name) for name, estimate in self.metrics.items()},
            "cost": self.cost and asdict(self.cost),
            "empty": self.empty,
            "capped": self.capped,
            "cut_sources": self.cut_sources,
        }

    def _standing(self, name: str) -> dict[str, float | None]:
        return {
            "rank": self.ranks.get(name),
            "tied_with_best": self.tied_with_best.get(name),
            "spread": self.spread.get(name),
        }


@dataclass(frozen=True)
class Table:
    """The systems that share a task, its documents and the metrics' definitions, best first."""

    task: str | None
    data: str
    """Names the data that they really ran on."""
    fingerprint: str
    n: int
    signature: str
    rank_by: str
    better: dict[str, Better]
    """Every value that the rows hold."""
    shown: tuple[str, ...]
    """Those that a table for reading shows."""
    rows: tuple[Row, ...]
    human: dict[str, Estimate]
    """The references' own `len`, `nov1` and so on."""
    caveats: tuple[str, ...]
    notes: tuple[str, ...]
    tests: dict[str, PairwiseTests] = field(repr=False, compare=False)
    values: dict[str, Value] = field(repr=False)
    """How each value is declared: its title and its meaning."""
    asked: bool
    """Whether the user chose what is shown."""
    answer: str = ""
    """Which system leads, whether that is beyond noise, what it is worse at and what it costs."""

    @property
    def baseline(self) -> Row:
        """Plain beam search, or else the first system that was given."""
        rows = sorted(self.rows, key=lambda row: row.place)
        heads = [row.systems[0] for row in rows]
        return rows[heads.index(default_baseline(heads))]

    def judged_by(self, value: str) -> str:
        """The value itself or, where neither way is better, its distance to the human summaries."""
        return DELTA + value if self.better[value] == "neither" and DELTA + value in self.better else value

    def difference(self, row: Row, baseline: Row, value: str) -> PairedDifference | None:
        """`row` minus `baseline`, with the verdict that the table's marks rest on. None if either lacks `value`."""
        return self.tests[value].difference(row.place, baseline.place)

    def to_json(self) -> dict[str, Any]:
        plain = ("task", "data", "fingerprint", "n", "signature", "rank_by", "answer", "better", "caveats", "notes")
        return {name: getattr(self, name) for name in plain} | {
            "human": {name: asdict(estimate) for name, estimate in self.human.items()},
            "rows": [row.to_json() for row in self.rows],
        }


@dataclass(frozen=True)
class Leaderboard:
    """One table for each task and set of documents, and the runs that were left out as unfinished."""

    tables: tuple[Table, ...]
    unfinished: tuple[Unfinished, ...]

    @property
    def systems(self) -> list[System]:
        """Every run and file that is ranked."""
        return [one for table in self.tables for row in table.rows for one in row.systems]

    def to_json(self) -> dict[str, Any]:
        """What `dasbench leaderboard --format json` prints."""
        return {
            "tables": [table.to_json() for table in self.tables],
            "unfinished": [one.to_json() for one in self.unfinished],
        }
