"""What a comparison and a gate's verdict show, whatever the format."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from dasbench.comparing.answer import MOST_DOCUMENTS, roughly
from dasbench.comparing.differences import Comparison, Contender, Difference
from dasbench.comparing.verdicts import Check, Fault, FaultCount, Finding
from dasbench.plugins.metric import DELTA
from dasbench.rendering.leaderboard_page import unfinished_notes
from dasbench.rendering.page import (
    AnswerNote,
    Column,
    Grid,
    Heading,
    Note,
    Page,
    decimals_for,
    estimate_cell,
    number,
    numbers,
    p_value,
    short_notes,
    verdict_words,
    words,
)
from dasbench.stats.bootstrap import Estimate
from dasbench.stats.paired import ALPHA, Paired

FAULTS_NAMED = 10
_DIFFERENCE = "difference: system minus baseline, with its uncorrected 95% interval; for delta_, in distance from 0."


def comparison_page(comparison: Comparison, *, for_print: bool = False) -> Page:
    """Unless its values were asked for, it shows the main ones, and a terminal has room for only a few notes."""
    page: list[Heading | Grid | Note] = [
        Heading(comparison.data),
        *([AnswerNote(comparison.answer)] if comparison.answer else []),
    ]
    base = comparison.baseline
    for one in comparison.contenders:
        page.append(
            Heading(f"{one.system.name} against {base.name}: {one.differing:,} of {base.scores.n:,} outputs differ")
        )
        page.append(_full_grid(one, comparison) if comparison.asked else _short_grid(one, comparison))
    notes = [*(note.text for note in unfinished_notes(comparison.unfinished)), *comparison.notes]
    if not (comparison.asked or for_print):
        legend = f"[ ] 95% interval. needs: documents to settle it. Corrected for {comparison.tests} tests."
        hidden = comparison.values.keys() - comparison.shown
        return [*page, short_notes(legend, notes, hidden, "compare")]
    legend = (
        f"Differences are system minus baseline, with uncorrected 95% intervals. Verdicts are two-sided at 5%, and "
        f"Holm-corrected over the {comparison.family}."
    )
    if comparison.asked:
        legend += (
            " Δ is the humans' figure minus a system's, and its difference is that of the distances from 0. "
            "Detectable: the smallest difference that these documents show with 80% power."
        )
        if any(comparison.values[name].better == "neither" for name in comparison.shown):
            legend += " Where neither way is better, won means higher."
    else:
        legend += " Needs: the documents that would settle a difference of this size."
    return [*page, Note(legend, legend=True), *map(Note, notes)]


def _short_grid(one: Contender, comparison: Comparison) -> Grid:
    """A measure of style has its own figures, beside the humans'. Its verdict is on the distance to theirs."""
    names = [name for name in comparison.shown if name in one.differences] or list(one.differences)
    own = [name.removeprefix(DELTA) for name in names]
    rows, human = [one.differences[name] for name in names], comparison.baseline.scores.human

    def figures(title: str, estimates: Mapping[str, Estimate], priority: int) -> Column:
        texts = [
            number(estimates[name].value, decimals[at]) if name in estimates else "" for at, name in enumerate(own)
        ]
        return replace(numbers(title, texts), priority=priority)

    def difference(row: Difference) -> Estimate:
        test = one.tests[row.name]
        return (
            Paired(test.baseline, test.system, one.differing).estimate if row.name.startswith(DELTA) else row.difference
        )

    decimals = [decimals_for([row.difference]) for row in rows]
    columns = [
        figures("baseline", comparison.baseline.scores.metrics, 3),
        figures("system", one.system.scores.metrics, 1),
        *([figures("human", human, 2)] if human.keys() & own else []),
        Column("difference", [estimate_cell(difference(row), decimals[at], sign="+") for at, row in enumerate(rows)]),
        words("verdict", [verdict_words(row.verdict, row.better) for row in rows]),
    ]
    if any(needs := [_documents(row.documents_needed) for row in rows]):
        columns.append(replace(numbers("needs", needs), priority=4))
    return Grid([words("measure", [comparison.values[name].heading for name in own])], [columns])


def _full_grid(one: Contender, comparison: Comparison) -> Grid:
    rows = list(one.differences.values())
    power = [
        numbers("won/tied/lost", [f"{row.wins}/{row.ties}/{row.losses}" for row in rows]),
        numbers("detectable", [number(row.detectable, _decimals(row)) for row in rows]),
        numbers("documents to settle it", [_documents(row.documents_needed) for row in rows]),
    ]
    verdicts = words("verdict", [verdict_words(row.verdict, row.better) for row in rows])
    return Grid(
        [words("measure", [comparison.values[row.name].heading for row in rows])],
        [[*_differences(rows, [row.p_holm for row in rows]), verdicts], power],
    )


def _documents(count: int | None) -> str:
    if count is None:
        return ""
    return f">{MOST_DOCUMENTS:,}" if count > MOST_DOCUMENTS else roughly(count).removeprefix("about ")


def _decimals(row: Difference) -> int:
    return max(decimals_for([row.difference]), 2)


def _differences(rows: Sequence[Difference], p_values: Sequence[float]) -> list[Column]:
    return [
        numbers("baseline", [number(row.baseline, _decimals(row)) for row in rows]),
        numbers("system", [number(row.system, _decimals(row)) for row in rows]),
        Column("difference", [estimate_cell(row.difference, _decimals(row), sign="+") for row in rows]),
        numbers("p", map(p_value, p_values)),
    ]


def check_page(check: Check) -> Page:
    page: list[Heading | Grid | Note] = [Heading(check.headline)]
    if check.comparison:
        findings, rows = check.findings, [finding.difference for finding in check.findings]
        limits = [
            numbers("tolerance", [f"{one.tolerance:g}" for one in findings]),
            numbers("could miss", [number(one.could_miss, _decimals(one.difference)) for one in findings]),
        ]
        results = words("result", [one.result for one in findings])
        page.append(Note(check.comparison.data))
        differences = _differences(rows, [one.p_worse for one in findings])
        page.append(Grid([words("value", [row.name for row in rows])], [[*differences, results], limits]))
        named: set[Fault] = set()
        for count in check.counts:
            if not named.issuperset(count.new):
                page.append(Note(count_account(count)))
                named.update(count.new)
        counted = {count.name for count in check.counts}
        worse = [one for one in findings if one.result == "regression"]
        page += [Note(account(one)) for one in worse if one.difference.name not in counted]
        legend = (
            f"{_DIFFERENCE} p is for a drop, corrected over the {len(findings)} watched, and counts up to {ALPHA}. "
            "could miss: a smaller drop passes more than one time in five. unproven: it may be noise."
        )
        page.append(Note(legend, legend=True))
    return [*page, *map(Note, check.notes)]


def count_account(count: FaultCount) -> str:
    """A count of faults in one sentence, with the new ones."""
    new = [one.id if one.kind == count.name else f"{one.id} ({one.kind})" for one in count.new[:FAULTS_NAMED]]
    new += ["…"] * (len(count.new) > FAULTS_NAMED)
    return f"{count.name}: {count.run:,}, against {count.baseline:,} in the baseline. New: {'; '.join(new) or 'none'}."


def account(finding: Finding) -> str:
    """A regression in one sentence, with the documents that fell most."""
    row, decimals = finding.difference, _decimals(finding.difference)
    fallen = "; ".join(f"{one.id} ({one.baseline:z.{decimals}f} to {one.run:z.{decimals}f})" for one in finding.fell)
    return f"{row.name} is worse by {number(finding.drop, decimals)}." + (fallen and f" It fell most in: {fallen}.")
