"""`dasbench.compare`: systems against a baseline, document by document."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Unpack

from dasbench.comparing.answer import Answer, Entry, Rival, no_lead
from dasbench.comparing.comparability import changed_outputs, require_alike, without_verdict
from dasbench.comparing.costs import cost_of
from dasbench.comparing.notes import by_reason, caveats_of, data_of, notes_on
from dasbench.comparing.ratings import ratings_of, with_ratings
from dasbench.comparing.resampling import direction, gains, measure
from dasbench.comparing.systems import (
    ReadOptions,
    System,
    SystemPath,
    SystemPaths,
    Unfinished,
    load_one,
    load_systems,
    named,
    with_ids_of,
)
from dasbench.comparing.value_names import choose_values, declared, main_values, split_names, to_score
from dasbench.errors import DasbenchError
from dasbench.plugins.metric import DELTA, Better, Value
from dasbench.stats.bootstrap import Estimate
from dasbench.stats.paired import ALPHA, ROUNDING, Paired, holm

Verdict = Literal["better", "worse", "differs", "open", "same", "undefined"]
_REVERSED: dict[str, str] = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class Difference:
    """One value of one system against the baseline's."""

    name: str
    better: Better
    baseline: float | None
    system: float | None
    difference: Estimate
    """System minus baseline. Where closer to zero is better, |system| minus |baseline|."""
    standard_error: float | None
    p: float
    p_holm: float
    verdict: Verdict
    wins: int
    ties: int
    losses: int
    """Documents where the value is undefined for either side count as none of the three."""
    detectable: float | None
    """The smallest difference that these documents show with 80% power; None where they can show none."""
    documents_needed: int | None
    """For an open verdict: how many documents would settle a difference of the observed size."""


@dataclass(frozen=True)
class Contender:
    system: System
    differing: int
    """The documents whose output is not the baseline's."""
    differences: dict[str, Difference]
    tests: dict[str, Paired] = field(repr=False, compare=False)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found: each contender's paired differences from the baseline."""

    baseline: System = field(repr=False)
    contenders: tuple[Contender, ...]
    data: str
    tests: int
    """The size of the family that Holm's correction covers: every difference here."""
    notes: tuple[str, ...]
    unfinished: tuple[Unfinished, ...] = ()
    shown: tuple[str, ...] = ()
    """The values that a table for reading shows."""
    asked: bool = False
    """Whether the user chose them."""
    answer: str = ""
    """Which system leads, whether that is beyond noise, what it is worse at and what it costs."""

    @cached_property
    def values(self) -> dict[str, Value]:
        """How each value is declared: its title and its meaning."""
        systems = (self.baseline, *(one.system for one in self.contenders))
        return {name: value for one in systems for name, value in declared(one.scores).items()}

    @property
    def family(self) -> str:
        """The tests that the p-values are corrected over, in words."""
        values = len({name for one in self.contenders for name in one.differences})
        systems = len(self.contenders)
        return (
            f"{self.tests} test{'s' * (self.tests != 1)} of this comparison "
            f"({values} value{'s' * (values != 1)}, {systems} system{'s' * (systems != 1)})"
        )

    def to_json(self) -> dict[str, Any]:
        """What `dasbench compare --json` prints."""
        scores = self.baseline.scores
        return {
            "baseline": {"name": self.baseline.name, "path": str(self.baseline.path)},
            "answer": self.answer,
            "data": self.data,
            "n": scores.n,
            "signature": scores.signature,
            "family": {"correction": "holm", "alpha": ALPHA, "tests": self.tests, "description": self.family},
            "systems": [
                {
                    "name": one.system.name,
                    "path": str(one.system.path),
                    "differing": one.differing,
                    "metrics": {name: asdict(difference) for name, difference in one.differences.items()},
                }
                for one in self.contenders
            ],
            "unfinished": [one.to_json() for one in self.unfinished],
            "notes": list(self.notes),
        }


def compare(
    baseline: SystemPath,
    systems: SystemPaths,
    *,
    metrics: str | Sequence[str] | None = None,
    **reading: Unpack[ReadOptions],
) -> Comparison:
    """Each of `systems` against `baseline`, with p-values corrected over all the differences together.

    Args:
        baseline: A run or a file of outputs.
        systems: Runs, folders of runs or files of outputs.
        metrics: The values or whole metrics to test. By default, every value for which one way is better.
        reading: `columns`, `encoding` and the metrics' `settings`, as in `dasbench.score`.
    """
    names = split_names(metrics)
    base = load_one(baseline, "baseline", to_score(names), **reading)
    loaded = load_systems(systems, to_score(names), **reading)
    if not loaded.systems:
        raise DasbenchError(f"Unfinished: {loaded.unfinished[0]}. Run its command again to finish it.")
    others = [one for one in loaded.systems if one.path.resolve() != base.path.resolve()] or loaded.systems
    everyone = with_ratings(named([base, *(with_ids_of(base, one) for one in others)]))
    for other in everyone[1:]:
        require_alike(everyone[0], other)
    directed = [name for one in everyone for name, way in one.scores.better.items() if way != "neither"]
    values = choose_values(everyone, names, directed)
    main = (name if name in values else DELTA + name for name in main_values(everyone))
    shown = tuple(values if names else (name for name in main if name in values))
    comparison = compare_alike(everyone[0], everyone[1:], values, loaded.unfinished)
    comparison = replace(comparison, shown=shown, asked=bool(names))
    return replace(comparison, answer=_answer(comparison))


def _answer(comparison: Comparison) -> str:
    """Systems are tested only against the baseline, so one that leads is set against that alone."""
    base, contenders = comparison.baseline, comparison.contenders
    verdicts = {
        one.system.name: {name: row.verdict for name, row in one.differences.items() if row.verdict != "undefined"}
        for one in contenders
    }
    judged = (name for name in comparison.shown if any(name in some for some in verdicts.values()))
    if not (main := next((name for name in judged if comparison.values[name].better != "neither"), None)):
        return no_lead(comparison.shown, comparison.values, base.scores.human)

    def gain(one: Contender) -> float:
        return direction(comparison.values[main].better) * (one.differences[main].difference.value or 0)

    def entry(system: System) -> Entry:
        return Entry(system.name, system.scores.metrics, cost_of([system.record] if system.record else [], None))

    ranked = sorted((one for one in contenders if main in verdicts[one.system.name]), key=gain, reverse=True)
    if gain(best := ranked[0]) >= 0:
        needed = best.differences[main].documents_needed
        leader, rivals = best.system, [Rival(entry(base), verdicts[best.system.name], needed, is_baseline=True)]
    else:
        leader, rivals = base, []
        for one in ranked:
            turned = {name: _REVERSED.get(verdict, verdict) for name, verdict in verdicts[one.system.name].items()}
            rivals.append(Rival(entry(one.system), turned, one.differences[main].documents_needed, is_baseline=False))
    runner_up = next((entry(one.system) for one in ranked[1:] if gain(one) > 0), None)
    ratings, human = ratings_of([base, *(one.system for one in contenders)]), base.scores.human
    return str(Answer(entry(leader), rivals, main, comparison.shown, comparison.values, human, ratings, runner_up))


def compare_alike(
    base: System, others: Sequence[System], values: Sequence[str], unfinished: tuple[Unfinished, ...] = ()
) -> Comparison:
    """The comparison of systems that are known to share their documents and definitions."""
    reference, *measured = measure([one.scores for one in (base, *others)], values)
    tests = {
        (place, name): one.against(reference, name)
        for place, one in enumerate(measured)
        for name in values
        if name in one.series and name in reference.series
    }
    adjusted = dict(zip(tests, holm([test.p for test in tests.values()]), strict=True))
    contenders, notes = [], [*notes_on([base, *others])]
    for place, other in enumerate(others):
        own = {name: tests[place, name] for name in values if (place, name) in tests}
        differences = {
            name: _difference(name, other, base, test, adjusted[place, name], ALPHA / len(tests))
            for name, test in own.items()
        }
        withheld = without_verdict(other.scores, base.scores, own)
        differences |= {name: _without_verdict(differences[name]) for name in withheld}
        notes += by_reason(f"{other.name}: no verdict", withheld)
        if not differences:
            raise DasbenchError(f"'{base.name}' and '{other.name}' have no value in common. Name some in --metrics.")
        if lacking := [name for name in values if name not in differences]:
            notes.append(f"{other.name}: left out, as one side lacks them: {', '.join(lacking)}.")
        differing = int(changed_outputs(other.scores, base.scores).sum())
        contenders.append(Contender(other, differing, differences, own))
    notes += caveats_of([base, *others])
    return Comparison(base, tuple(contenders), data_of([base, *others]), len(tests), tuple(notes), unfinished)


def _without_verdict(row: Difference) -> Difference:
    nothing = Difference(row.name, row.better, None, None, Estimate(None), None, 1, 1, "undefined", 0, 0, 0, None, None)
    return replace(nothing, baseline=row.baseline, system=row.system)


def _defined(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _difference(name: str, system: System, base: System, test: Paired, p_holm: float, alpha: float) -> Difference:
    better, gain = base.scores.better[name], gains(system.scores, base.scores, name)
    wins, losses = int((gain > ROUNDING).sum()), int((gain < -ROUNDING).sum())
    verdict: Verdict
    if not math.isfinite(test.value):
        verdict = "undefined"
    elif p_holm <= ALPHA:
        verdict = "differs" if better == "neither" else "better" if direction(better) * test.value > 0 else "worse"
    else:
        verdict = "open" if wins or losses or abs(test.value) > ROUNDING else "same"
    return Difference(
        name=name,
        better=better,
        baseline=_defined(test.baseline.value),
        system=_defined(test.system.value),
        difference=test.estimate,
        standard_error=test.error,
        p=test.p,
        p_holm=p_holm,
        verdict=verdict,
        wins=wins,
        ties=int((abs(gain) <= ROUNDING).sum()),
        losses=losses,
        detectable=test.detectable(alpha),
        documents_needed=test.documents_needed(alpha) if verdict == "open" else None,
    )
