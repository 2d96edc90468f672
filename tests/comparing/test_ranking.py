import json
import statistics
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import predictions, write_file, write_run
from made_up_texts import quick
from scipy import stats

from dasbench import DasbenchError, Scorer, System, compare, leaderboard, render
from dasbench.rendering.formats import page_of
from dasbench.rendering.page import Grid
from dasbench.runs.record import RunRecord


def rows_of(paths, **options):
    (table,) = leaderboard(paths, **options).tables
    return {row.name: row for row in table.rows}


def test_a_large_difference_is_significant_among_20(tmp_path):
    scorer = Scorer(["rouge"])
    for seed in range(20):
        write_run(tmp_path / f"s{seed}", predictions(0.8 if seed == 7 else 0.5, seed), scorer)
    rows = rows_of(tmp_path)
    assert next(iter(rows)) == "s7"
    assert [row.tied_with_best["rouge1"] for row in rows.values()] == [True] + [False] * 19


def scored(name, rows):
    return System(name, name, Path(name), Scorer(["rouge", "length"]).score(rows), None)


def cells(board, value):
    (grid,) = (part for part in page_of(board) if isinstance(part, Grid))
    (column,) = (
        one for section in grid.sections for one in section if one.title == board.tables[0].values[value].heading
    )
    return dict(zip((cell.text for cell in grid.keys[-1].cells), column.cells, strict=True))


@quick
@given(st.lists(st.tuples(st.sampled_from([0.3, 0.5, 0.52]), st.integers(-2, 2)), min_size=2, max_size=4))
def test_ranks_follow_the_values_and_only_the_best_is_bold(kinds):
    board = leaderboard(
        [scored(f"s{at}", predictions(kept, n=8, extra=extra)) for at, (kept, extra) in enumerate(kinds)]
    )
    rows = board.tables[0].rows
    for value, loss in ("rouge1", lambda figure: -figure), ("delta_len", abs):
        losses = [round(loss(row.metrics[value].value), 8) for row in rows]
        assert [row.ranks[value] for row in rows] == stats.rankdata(losses, "min").tolist()
        bold = [cells(board, value.removeprefix("delta_"))[row.name].best for row in rows]
        assert bold == [one == min(losses) < max(losses) for one in losses]
    assert [row.rank for row in rows] == sorted(row.ranks["rouge1"] for row in rows)


def test_a_mark_sets_those_that_cannot_be_told_apart_from_the_best_in_every_format():
    board = leaderboard(
        [scored("a", predictions(seed=1)), scored("b", predictions()), scored("poor", predictions(0.2))]
    )
    best, second, poor = (f"{row.metrics['rouge1'].value:.1f}" for row in board.tables[0].rows)
    assert all(figure in render(board) for figure in (f"{best}*", f"{second}†", f"{poor} "))
    assert all(figure in render(board, "markdown") for figure in (f"**{best}** ", f" {second}† ", f" {poor} "))
    assert all(
        figure in render(board, "latex") for figure in (rf"\textbf{{{best}}} ", rf" {second}$^\dagger$", f" {poor} ")
    )
    rows = json.loads(render(board, "json"))["tables"][0]["rows"]
    assert [(row["rank"], row["metrics"]["rouge1"]["tied_with_best"]) for row in rows] == [
        (1, True),
        (2, True),
        (3, False),
    ]


def test_a_blank_system_is_last_and_unmarked_even_where_nothing_can_be_significant():
    rows = predictions(n=10)
    systems = [scored("blank", [replace(row, output="") for row in rows])]
    systems += [scored(f"s{seed}", predictions(seed=seed, n=10)) for seed in range(6)]
    board = leaderboard([*systems, scored("oracle", [replace(row, output=row.references[0]) for row in rows])])
    ranks = {row.name: row.rank for row in board.tables[0].rows}
    assert (ranks["oracle"], ranks["blank"], cells(board, "rouge1")["blank"].tied) == (1, 8, False)
    assert "Too few documents for any test" in " ".join(render(board).split())
    assert "too few for any difference to be significant" in render(board, "markdown")


@pytest.mark.parametrize(("second_seed", "tied"), [(0.2, False), (0.75, True)])
def test_a_second_seed_wins_the_mark_only_if_it_is_as_good_as_the_best(second_seed, tied, tmp_path):
    write_run(tmp_path / "beam", predictions(0.7))
    for seed, kept in enumerate([0.5, second_seed]):
        write_run(tmp_path / f"n{seed}", predictions(kept, seed + 1), decoder="nucleus", seed=seed)
    row = rows_of(tmp_path)["nucleus"]
    assert (row.rank, row.tied_with_best["rouge1"]) == (2, tied)


def test_other_weights_and_other_models_are_named(tmp_path):
    rows = predictions(n=12)
    beam, greedy = (write_run(tmp_path / name, rows) for name in ("beam", "greedy"))
    assert not any("weights" in note or "differ" in note for note in leaderboard(tmp_path).tables[0].notes)
    record = RunRecord.load(greedy)
    record.model_copy(update={"model": record.model.model_copy(update={"fingerprint": "0ld"})}).save(greedy)
    note = "Different weights share a model's name: m with weights m for beam; m with weights 0ld for greedy."
    assert note in leaderboard(tmp_path).tables[0].notes
    assert note in compare(beam, greedy).notes
    other = write_run(tmp_path / "mbr", rows, model="big")
    assert "The models differ: m for beam; big for mbr." in leaderboard([beam, other]).tables[0].notes


def test_without_references_there_is_no_human_row_and_blank_outputs_rank_last(tmp_path):
    rows = [replace(row, references=(), output=" ".join(row.source.split()[:9])) for row in predictions(n=12)]
    write_run(tmp_path / "blank", [replace(row, output="") for row in rows])
    write_run(tmp_path / "lead", rows)
    board = leaderboard(tmp_path)
    assert [(row.name, row.rank) for row in board.tables[0].rows] == [("lead", 1), ("blank", 2)]
    assert {name: cell.text for name, cell in cells(board, "len").items()} == {"lead": "9.0", "blank": "0.0"}
    assert not any("human" in render(board, format) for format in ("table", "markdown", "latex", "csv"))
    assert board.tables[0].answer.startswith("Without references, only a blind study can say")


def test_systems_with_different_metrics_share_a_table(tmp_path):
    rows = predictions(n=12)
    write_run(tmp_path / "a", rows, Scorer(["length", "bleu"]))
    write_run(tmp_path / "b", rows, Scorer(["rouge"]))
    write_run(tmp_path / "c", [replace(row, references=()) for row in rows])
    (table,) = leaderboard(tmp_path).tables
    assert [(row.name, row.rank) for row in table.rows] == [("b", 1), ("a", None), ("c", None)]
    assert all(f"|{name}:" in table.signature for name in ("rouge", "bleu", "length", "unsourced"))


def test_figures_are_those_of_score_and_closer_to_zero_ranks_first(tmp_path):
    systems = {"long": predictions(extra=6), "near": predictions(seed=1, extra=1), "short": predictions(extra=-3)}
    rows = rows_of(
        [write_file(tmp_path / f"{name}.jsonl", rows) for name, rows in systems.items()], rank_by="delta_len"
    )
    assert [(name, row.rank) for name, row in rows.items()] == [("near", 1), ("short", 2), ("long", 3)]
    for name, expected in Scorer().score(systems["near"]).metrics.items():
        found = rows["near"].metrics[name]
        assert (found.value, found.low, found.high) == pytest.approx((expected.value, expected.low, expected.high))


def test_each_task_and_set_of_documents_has_its_own_table(tmp_path):
    write_run(tmp_path / "a", predictions(n=12), decoder="beam")
    write_run(tmp_path / "b", predictions(n=10), decoder="beam")
    write_run(tmp_path / "c", predictions(n=12), decoder="beam", task="other")
    write_run(tmp_path / "d", predictions(n=12), finished=False)
    board = leaderboard([tmp_path, write_file(tmp_path / "lead.jsonl", predictions(n=10), sources=False)])
    tables = [(table.task, table.n, {row.name for row in table.rows}) for table in board.tables]
    assert tables == [("toy", 12, {"beam"}), ("toy", 10, {"beam", "lead"}), ("other", 12, {"beam"})]
    assert "Unfinished, and left out: d (12 of 12" in render(board)


def test_only_runs_that_differ_in_nothing_but_the_seed_are_merged(tmp_path):
    outputs = [predictions(seed=seed, n=12) for seed in range(3)]
    for seed, rows in enumerate(outputs):
        write_run(tmp_path / f"das{seed}", rows, decoder="das", seed=seed, facts={"discriminator": "head"})
    training = {"origin": "x", "split": "train", "n": 5, "total": 9, "fingerprint": "t"}
    others = [{"settings": {"alpha": 9}}, {"model": "big"}, {"decoder_code": "1"}, {"training": training}, {"seed": 0}]
    for number, fields in enumerate(others):
        write_run(tmp_path / f"other{number}", outputs[0], decoder="das", **{"seed": 5 + number} | fields)
    rows = rows_of(tmp_path).values()
    assert sorted(len(row.systems) for row in rows) == [1, 1, 1, 1, 1, 3]
    (merged,) = (row for row in rows if row.spread)
    values = [Scorer(["rouge"]).score(rows).metrics["rouge1"].value for rows in outputs]
    assert (merged.seeds, merged.discriminator) == ([0, 1, 2], "head")
    assert merged.metrics["rouge1"].value == pytest.approx(statistics.mean(values))
    assert merged.spread["rouge1"] == pytest.approx(statistics.stdev(values))


def test_cost_is_held_against_the_same_models_plain_beam(tmp_path):
    forced = {"beams": 5, "min_tokens": 30, "max_tokens": 140}
    write_run(tmp_path / "a", predictions(extra=12), decoder="beam", label="forced", settings=forced)
    write_run(tmp_path / "beam", predictions(extra=8))
    write_run(tmp_path / "das", predictions(0.9, 1, extra=2), seconds=9)
    write_run(tmp_path / "elsewhere", predictions(extra=2), hardware="gpu B")
    write_run(tmp_path / "big", predictions(extra=2), model="big")
    rows = rows_of(tmp_path)
    assert [rows[name].cost.times_beam for name in ("das", "elsewhere", "big")] == [1.5, None, None]
    assert rows["das"].cost.seconds_per_document == 9 / 60
    assert "Times compare only on like hardware" in render(leaderboard(tmp_path), "markdown")


@pytest.mark.parametrize("option", ["rank_by", "metrics"])
def test_asking_for_gap_closed_says_what_to_use(tmp_path, option):
    with pytest.raises(DasbenchError, match=r"removed.*rouge1.*delta_len"):
        leaderboard(tmp_path, **{option: "gap_closed"})


def test_a_run_of_the_first_release_gains_the_new_default_metrics_and_no_other_columns(tmp_path):
    released = Scorer("rouge,bleu,length,novelty,repetition,extractiveness,unsourced")
    old, new = write_run(tmp_path / "old", predictions(n=12), released), write_run(tmp_path / "new", predictions(n=12))
    assert leaderboard(old).tables[0].shown == leaderboard(new).tables[0].shown
    assert "broken" in leaderboard(old).tables[0].shown


def test_lower_casing_invented_names_wins_no_rank():
    rows = [replace(row, output=f"Then Ann met {row.output} Zed.") for row in predictions(n=12)]
    systems = {
        "cased": rows,
        "lower": [replace(row, output=f"{row.output.lower()} {row.source.split()[0][1:]}") for row in rows],
    }
    loaded = [System(name, name, Path(name), Scorer().score(some), None) for name, some in systems.items()]
    (table,) = leaderboard(loaded, metrics="unsourced").tables
    assert [(row.name, row.rank) for row in table.rows] == [("cased", 1), ("lower", None)]
    assert table.rows[1].metrics["unsourced"].value < table.rows[0].metrics["unsourced"].value


def test_the_compact_table_adds_what_was_asked_for(tmp_path):
    plain = write_run(tmp_path / "a", predictions(n=12))
    asked = write_run(tmp_path / "b", predictions(n=12), Scorer(["rouge", "unsourced"]))
    assert "unsourced" not in leaderboard(plain).tables[0].shown
    assert "unsourced" in leaderboard(asked).tables[0].shown
    assert set(leaderboard(plain, metrics="all").tables[0].shown) == set(Scorer().score(predictions(n=1)).metrics)
    assert leaderboard(plain, metrics="len").tables[0].shown == ("rouge1", "len")
    with pytest.raises(DasbenchError, match="Did you mean 'rouge"):
        leaderboard(plain, metrics="ruge1")


def test_a_file_with_other_ids_joins_the_runs_table_wherever_it_is_named(tmp_path):
    run = write_run(tmp_path / "beam", predictions(n=12))
    file = write_file(tmp_path / "mine.jsonl", [replace(row, id=f"x{row.id}") for row in predictions(0.9, n=12)])
    assert list(rows_of([file, run])) == list(rows_of([run, file])) == ["mine", "beam"]
