"""The answer in plain sentences: which system leads, whether beyond noise, what it is worse at, and its cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from dasbench.comparing.costs import Cost
from dasbench.comparing.ratings import AT_EQUAL_LENGTH, RATED, Ratings, is_rated
from dasbench.plugins.metric import DELTA, Value
from dasbench.stats.bootstrap import Estimate

SAFEGUARDS = ("grammar", "faithfulness", "broken")
"""A lead that comes with a loss in one of these, or in a rating, is a trade-off."""
STAND_INS = {"grammar": f"{RATED}ungrammatical", "faithfulness": f"{RATED}unsupported"}
"""The safeguards whose absence is mentioned, each with the rating that does its work."""
MOSTLY_BROKEN = 50
"""Above this percentage, a system's other figures describe no summaries, so losing to it means nothing."""
MOST_LOSSES = 3
MOST_DOCUMENTS = 1_000_000


@dataclass(frozen=True)
class Entry:
    name: str
    figures: Mapping[str, Estimate]
    cost: Cost | None

    @property
    def is_mostly_broken(self) -> bool:
        return "broken" in self.figures and (self.figures["broken"].value or 0) > MOSTLY_BROKEN


@dataclass(frozen=True)
class Rival:
    """A system that the leader was tested against."""

    entry: Entry
    verdicts: Mapping[str, str]
    """For each value that has one: whether the leader is `better` or `worse`, or that is `open`."""
    documents_needed: int | None
    """To settle an open difference in the main value."""
    is_baseline: bool


@dataclass(frozen=True)
class Answer:
    """Its `str` is two or three sentences. They claim no more than the verdicts that it is given.

    Args:
        leader: The system with the best figure for `main`.
        rivals: The others, best first.
        main: The value that decides who leads.
        shown: The values that the reader is shown. Losses are looked for in these, in ratings and in `SAFEGUARDS`.
        values: How each value is declared.
        human: The human summaries' figures.
        ratings: The study that rated values come from.
        runner_up: A system that is ahead of the rivals too, and that the leader was not tested against.
    """

    leader: Entry
    rivals: Sequence[Rival]
    main: str
    shown: Sequence[str]
    values: Mapping[str, Value]
    human: Mapping[str, Estimate]
    ratings: Ratings | None
    runner_up: Entry | None = None

    def __str__(self) -> str:
        tested = [one for one in self.rivals if self.main in one.verdicts]
        sentences = [
            self._lead(tested) if tested else self._alone(),
            self._losses(),
            self._cost(),
        ]
        if not self.rivals:
            sentences.append("Add a second system to learn whether that is good.")
        if self.main == "broken" and self.rivals and not self.human:
            caveat = "Without references, only a blind study can say which system summarises best"
            sentences[0] = f"{caveat}; {sentences[0]}" if sentences[0] else f"{caveat}."
        return " ".join(filter(None, sentences))

    def _alone(self) -> str:
        name, main = self.leader.name, self.main.removeprefix(DELTA)
        figures = [
            f"{self.values[one].label} {self._with_human(one)}"
            for one in dict.fromkeys([main, "len"])
            if self._has(one)
        ]
        return f"{self._readers()}{name} has {' and '.join(figures)}." if figures else ""

    def _lead(self, rivals: Sequence[Rival]) -> str:
        closest = next((one for one in rivals if one.verdicts[self.main] != "better"), rivals[0])
        start, other = f"{self._readers()}{self.leader.name}", closest.entry.name
        ours, theirs = self._figures(self.main, closest.entry)
        if self._is_level(closest):
            text = f"{start} is level with {other} on {self._topic(self.main)} ({ours})"
        else:
            text = f"{start} leads on {self._topic(self.main)}, with {ours} against {theirs} for {other}"
            text += ", which is beyond noise" if closest.verdicts[self.main] == "better" else _may_be_noise(closest)
        if closest.verdicts[self.main] != "better":
            others = (name for name in self._serious if name != self.main + AT_EQUAL_LENGTH)
            if won := next((name for name in others if closest.verdicts.get(name) == "better"), None):
                text += f"; it is clearly better in {self._against(won, closest.entry)}"
        elif self.runner_up:
            text += f"; it was not tested against {self.runner_up.name} ({self._figures(self.main, self.runner_up)[1]})"
        beaten = [one for one in rivals if one.verdicts[self.main] == "better" and one is not closest]
        if named := [one for one in beaten if one.is_baseline] or (
            beaten if closest.verdicts[self.main] != "better" else []
        ):
            text += f"; it is clearly ahead of {named[0].entry.name} ({self._figures(self.main, named[0].entry)[1]})"
        if verdict := closest.verdicts.get(self.main + AT_EQUAL_LENGTH):
            outcome = {"better": "clearly ahead of", "worse": "clearly behind"}.get(verdict, "not told apart from")
            figures = " against ".join(self._figures(self.main + AT_EQUAL_LENGTH, closest.entry))
            text += f"; at equal length it is {outcome} {other} ({figures})"
        return f"{text}."

    def _losses(self) -> str:
        """A loss to the baseline is named before one to another system."""
        sound = [one for one in self.rivals if not one.entry.is_mostly_broken]
        rivals, serious = sorted(sound, key=lambda one: not one.is_baseline), self._serious
        names = dict.fromkeys([*serious, *self.shown, *(DELTA + name for name in self.shown if self._is_style(name))])
        losses = {
            name: winner
            for name in names
            if (winner := next((one for one in rivals if one.verdicts.get(name) == "worse"), None))
        }
        quality = {name: one for name, one in losses.items() if not name.startswith(DELTA)}
        clauses = [*self._worse(dict(list(quality.items())[:MOST_LOSSES]))]
        if len(quality) < 2 and (style := {name: one for name, one in losses.items() if name not in quality}):
            rival = min(style.values(), key=rivals.index)
            labels = [self._label(name) for name, one in style.items() if one is rival]
            clauses.append(f"further from the humans than {rival.entry.name} in {_listed(labels[:MOST_LOSSES])}")
        gap = self._gap()
        broken = [one.name for one in self._entries if one.is_mostly_broken]
        if broken and not clauses:
            return f"Most outputs of {_listed(broken)} are broken{gap}."
        if not clauses:
            return f"It is not clearly worse on any measure here{gap}." if self.rivals else ""
        is_trade_off = any(
            name in serious and (is_rated(name) or not is_rated(self.main)) and not self._is_level(rival)
            for name, rival in quality.items()
        )
        return f"{'That is a trade-off: it' if is_trade_off else 'It'} is {', and '.join(clauses)}{gap}."

    def _gap(self) -> str:
        """The safeguards on which the leader has no verdict, and so could be worse unseen."""
        judged = {name for one in self.rivals for name in one.verdicts}
        lacking = [name for name, rating in STAND_INS.items() if judged.isdisjoint((name, rating))]
        if not (lacking and self.rivals):
            return ""
        known = {name for one in self._entries for name in one.figures}
        verb = "measured" if known.isdisjoint([*lacking, *map(STAND_INS.get, lacking)]) else "compared"
        return f"; {_listed(lacking)} {'was' if len(lacking) == 1 else 'were'} not {verb}"

    def _worse(self, losses: Mapping[str, Rival]) -> Iterator[str]:
        for rival in {one.entry.name: one for one in losses.values()}.values():
            names = [name for name, one in losses.items() if one is rival]
            items = [self._against(name, rival.entry) for name in names]
            yield f"worse than {rival.entry.name} in {_listed(items)}"

    def _against(self, name: str, rival: Entry) -> str:
        return f"{self._label(name)} ({' against '.join(self._figures(name, rival))})"

    @property
    def _entries(self) -> list[Entry]:
        return [self.leader, *(one.entry for one in self.rivals)]

    @property
    def _serious(self) -> list[str]:
        return [*(self.ratings.main_values if self.ratings else ()), *SAFEGUARDS]

    def _cost(self) -> str:
        if (cost := self.leader.cost) is None:
            return ""
        start = f"After {duration(cost.prepare_seconds)} of training, it" if cost.prepare_seconds >= 1 else "It"
        text = f"{start} takes {duration(cost.seconds_per_document)} a document"
        for rival in sorted(self.rivals, key=lambda one: not one.is_baseline):
            if (theirs := rival.entry.cost) and theirs.hardware == cost.hardware:
                text += f", against {duration(theirs.seconds_per_document)} for {rival.entry.name}"
                break
        return f"{text}."

    def _readers(self) -> str:
        return f"In a blind reading by {self.ratings.read_by}, " if self.ratings and is_rated(self.main) else ""

    def _has(self, name: str) -> bool:
        return name in self.leader.figures and self.leader.figures[name].value is not None

    def _is_style(self, name: str) -> bool:
        return self.values[name].better == "neither"

    def _is_level(self, rival: Rival) -> bool:
        if self.main not in rival.entry.figures:
            return False
        ours, theirs = (one.figures[self.main].value or 0 for one in (self.leader, rival.entry))
        if self.values[self.main].better == "zero":
            ours, theirs = abs(ours), abs(theirs)
        return math.isclose(ours, theirs, abs_tol=1e-9)

    def _label(self, name: str) -> str:
        label = self.values.get(name.removeprefix(DELTA), self.values[name]).label
        if self.ratings and is_rated(name) and not is_rated(self.main):
            return f"{label} as rated by {self.ratings.read_by}"
        return label

    def _topic(self, name: str) -> str:
        if not name.startswith(DELTA):
            return self._label(name)
        human = self.human.get(name.removeprefix(DELTA))
        return f"closeness to the humans' {self._label(name)}" + (
            f" of {human.value:.1f}" if human and human.value else ""
        )

    def _with_human(self, name: str) -> str:
        human = self.human.get(name)
        sign = "%" * (self.values[name].unit == "%")
        return f"{self.leader.figures[name].value:z.1f}{sign}" + (
            f" (humans {human.value:z.1f}{sign})" if human and human.value else ""
        )

    def _figures(self, name: str, rival: Entry) -> tuple[str, str]:
        """The leader's and the rival's, with as many decimals as it takes to tell them apart."""
        own = name.removeprefix(DELTA)
        ours, theirs = (one.figures.get(own, one.figures[name]).value or 0 for one in (self.leader, rival))
        fewest = 2 if is_rated(name) and self.values[name].unit != "%" else 1
        decimals = next((n for n in range(fewest, 4) if round(ours, n) != round(theirs, n)), fewest)
        sign = "%" * (self.values[name].unit == "%")
        return f"{ours:z.{decimals}f}{sign}", f"{theirs:z.{decimals}f}{sign}"


def no_lead(shown: Sequence[str], values: Mapping[str, Value], human: Mapping[str, Estimate]) -> str:
    """The answer where no value that was asked for can rank systems; empty if there is another cause."""
    if not shown or any(values[name].better != "neither" for name in shown):
        return ""
    text = f"No system leads, since more is neither better nor worse in {_listed([values[n].label for n in shown])}."
    if distances := [DELTA + name for name in shown if name in human]:
        text += f" To learn which is closer to the humans, give --metrics {','.join(distances)}."
    return text


def _may_be_noise(rival: Rival) -> str:
    needed = f" ({roughly(rival.documents_needed)} documents would settle it)" if rival.documents_needed else ""
    return f", but that may be noise{needed}"


def roughly(documents: int) -> str:
    """Rounded up to two digits, since the count rests on an estimated difference."""
    step = 10 ** max(len(str(documents)) - 2, 0)
    return "over a million" if documents > MOST_DOCUMENTS else f"about {math.ceil(documents / step) * step:,}"


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{1000 * seconds:.0f} ms" if seconds >= 0.001 else "under 1 ms"
    return f"{seconds:.{int(seconds < 10)}f} s" if seconds < 120 else f"{seconds / 60:,.0f} min"


def _listed(items: Sequence[str]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"
