import csv
import json
import random

import numpy as np
import openpyxl
import pytest
from made_up_runs import predictions, write_run
from scipy import stats

import dasbench
from dasbench import DasbenchError, collect_study, create_study
from dasbench.studies.agreement import agreement


def rate(source, summary):
    """A reader who likes length, and words of the source."""
    words, rng = summary.rstrip(".").split(), random.Random(summary)
    score = len(words) / 7 + 2 * np.mean([word in source.split() for word in words]) + rng.random()
    return [rng.randint(0, 1), int(len(words) > 15), min(max(round(score), 1), 5)]


def save(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)


@pytest.fixture
def study(runs, tmp_path, fill):
    study = create_study(runs, tmp_path / "s", documents=24, readers=2, overlap=4)
    for sheet in study.sheets:
        save(study.folder / "returned" / sheet.name, fill(sheet, rate))
    return study


def rated_rows(study):
    with (study.folder / "ratings.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_differences_are_those_of_a_paired_t_test_and_of_least_squares(study):
    results = collect_study(study.folder)
    rows = rated_rows(study)
    outputs = {row.id: row.output for row in predictions(0.9, 2, n=40, extra=-4)}
    assert all(row["output"] == outputs[row["article_id"]] for row in rows if row["system"] == "short")
    assert [float(row["score"]) for row in rows] == [rate(row["source"], row["output"])[2] for row in rows]

    others, documents = ["long", "short", "human"], sorted({row["article_id"] for row in rows})
    design = [
        [
            *(row["system"] == one for one in others),
            *(row["article_id"] == one for one in documents),
            np.log2(len(row["output"].split())),
        ]
        for row in rows
    ]
    fit = np.linalg.lstsq(np.array(design, dtype=float), [float(row["score"]) for row in rows])[0]
    scores = {name: [float(row["score"]) for row in rows if row["system"] == name] for name in ["beam", *others]}
    assert (results.baseline, [one.name for one in results.systems[1:]]) == ("beam", others)
    for one, coefficient in zip(results.systems[1:], fit, strict=False):
        plain, adjusted = (one.differences[f"rated_score{ending}"].estimate for ending in ("", "_at_equal_length"))
        assert plain.value == pytest.approx(np.mean(scores[one.name]) - np.mean(scores["beam"]))
        assert adjusted.low < adjusted.value == pytest.approx(coefficient)

    runs = study.folder.parent / "runs"
    (contender,) = dasbench.compare(runs / "beam", runs / "long", metrics="rated_score").contenders
    difference = contender.differences["rated_score"]
    assert difference.p == pytest.approx(max(stats.ttest_rel(scores["long"], scores["beam"]).pvalue, 2**-23))
    assert difference.difference == results.systems[1].differences["rated_score"].estimate


def test_tables_and_reports_show_the_ratings_and_who_read(study, runs, tmp_path):
    results = collect_study(study.folder)
    made = dasbench.report(runs, tmp_path / "r.html", figures="none", metrics="rated_score,rouge1")
    assert "24 documents by a model (judge-1)" in made.page.read_text()
    (table,) = dasbench.leaderboard(runs).tables
    assert table.shown[:3] == (table.rank_by, "rated_score_at_equal_length", "rated_ungrammatical")
    found = {row.name: row.metrics["rated_score"] for row in table.rows} | {"human": table.human["rated_score"]}
    assert found == {one.name: one.values["rated_score"] for one in results.systems}
    assert table.answer.startswith(f"In a blind reading by a model (judge-1), {table.rows[0].name} leads on score")
    assert "at equal length it is" in table.answer
    collect_study(study.folder, by="people")
    assert "documents by people" in dasbench.render(dasbench.leaderboard(runs), "latex")


def test_ratings_never_pass_to_other_outputs_or_mix_with_another_studys(study, runs, tmp_path, fill):
    collect_study(study.folder)
    second = create_study([runs / "beam"], tmp_path / "t", documents=5)
    save(second.sheets[0], fill(second.sheets[0], lambda *_: [0, 0, 1], who="Person"))
    collect_study(second.folder)
    write_run(runs / "short", predictions(0.1, n=40))
    (table,) = dasbench.leaderboard(runs).tables
    rated = {row.name: row.metrics["rated_score"].value for row in table.rows if "rated_score" in row.metrics}
    assert (set(rated), rated["beam"] > 1, table.rank_by) == ({"beam", "long"}, True, "rated_score")
    assert any(note.startswith("short: Its ratings are left out") for note in table.notes)
    assert dasbench.leaderboard(runs / "beam").tables[0].rows[0].metrics["rated_score"].value == 1


def test_one_rated_seed_speaks_for_its_row(tmp_path, fill):
    seeds = [
        write_run(tmp_path / f"r/{seed}", predictions(seed=seed, n=9), decoder="das", seed=seed) for seed in (0, 1)
    ]
    study = create_study(seeds[1], tmp_path / "s")
    save(study.sheets[0], fill(study.sheets[0], lambda *_: [1, 0, 4]))
    collect_study(study.folder)
    (row,) = dasbench.leaderboard(seeds).tables[0].rows
    assert (row.metrics["rated_score"].value, row.metrics["rated_ungrammatical"].value) == (4, 100)


def test_files_as_people_save_them_give_the_same_result(study, fill):
    clean = collect_study(study.folder).to_json()
    first, second = (fill(sheet, rate) for sheet in study.sheets)
    for path in (study.folder / "returned").iterdir():
        path.unlink()
    words = {0: "No", 1: "yes "}
    rows = [[row[0].upper(), f"{row[4]},0", words[row[3]], row[2]] for row in first[1:] if row[4]]
    top = [["My ratings"], [], ["Item", "Score", "Unsupported", "Ungrammatical"]]
    save(
        study.folder / "returned" / "mine.CSV",
        [*top, *reversed(rows), [first[6][0], "", "", first[6][2]]],
        delimiter=";",
    )
    book = openpyxl.Workbook()
    for row in second:
        book.active.append(row)
    book.save(study.folder / "returned" / "theirs.xlsx")
    assert collect_study(study.folder).to_json() == clean


def test_what_is_missing_is_named_and_left_out_for_all_systems(study, fill):
    (study.folder / "returned" / "reader-2.csv").unlink()
    rows = fill(study.sheets[0], rate, who="")
    rows[8][4] = ""
    save(study.folder / "returned" / "reader-1.csv", rows[:-5])
    results = collect_study(study.folder)
    assert results.notes[:2] == (
        f"Missing from reader 1: documents 1 (no score for {rows[8][0]}), 14.",
        "Missing: all of reader 2's sheet.",
    )
    assert (len(rated_rows(study)), results.agreement) == (12 * 4, {})
    assert "did not say" in results.ratings.read_by


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        (8, 4, "6", "line 9: score is '6'"),
        (8, 2, "0.5", "whole number from 0 to 1"),
        (7, 4, "3", "beside 'document 1'"),
        (8, 0, "aaaa-1-1A", "another study"),
        (6, 2, "Ann", "does not say who read"),
        (0, 4, "mark", "no column 'score'"),
    ],
)
def test_a_wrong_cell_is_named_and_nothing_is_written(row, column, cell, message, study, runs, fill):
    rows = fill(study.sheets[0], rate)
    rows[row][column] = cell
    save(study.folder / "returned" / "reader-1.csv", rows)
    with pytest.raises(DasbenchError, match=message):
        collect_study(study.folder)
    assert not list(runs.glob("*/ratings"))


def test_two_files_that_disagree_are_refused(study, fill):
    save(study.folder / "returned" / "again.csv", fill(study.sheets[0], lambda *_: [0, 0, 1]))
    with pytest.raises(DasbenchError, match=r"is not as in .*again\.csv"):
        collect_study(study.folder)


def test_agreement_is_krippendorffs():
    # Ten units, 14 zeros and 6 ones, of which 4 units disagree: 1 - 19 * 4 / (14 * 6).
    found = agreement(list(zip([0, 1, 0, 0, 0, 0, 0, 0, 1, 0], [1, 1, 1, 0, 0, 1, 0, 0, 0, 0], strict=True)))
    assert (found.same, found.alpha) == (60, pytest.approx(1 - 19 * 4 / (14 * 6)))
    assert agreement([(3, 3), (3, 3)]).alpha is None


def test_the_commands_take_other_questions(runs, tmp_path, fill, command):
    (tmp_path / "c.yaml").write_text("questions:\n- {name: waffle, text: How much?, scale: [0, 3], better: lower}\n")
    assert (
        command("study", "create", runs, "--out", tmp_path / "s", "--readers", "2", "--config", tmp_path / "c.yaml")[0]
        == 0
    )
    for sheet in (tmp_path / "s" / "sheets").glob("*.csv"):
        save(sheet, fill(sheet, lambda _, summary: [min(len(summary.split()) // 8, 3)]))
    printed = json.loads(command("study", "collect", tmp_path / "s", "--json", "--baseline", "short")[1])
    assert printed["agreement"] == {"waffle": {"summaries": 32, "same": 100, "alpha": 1}}
    assert printed["systems"][1]["differences"]["rated_waffle"]["verdict"] == "worse"


def test_the_answer_gives_equal_length_once_and_says_who_read(runs, tmp_path, fill):
    study = create_study(runs, tmp_path / "s")

    def by_length(source, summary):
        """`short` gets about what `beam` gets, with fewer words."""
        return [0, int(summary in short), min(max(round(len(summary.split()) / 4) + (summary in short) - 1, 1), 5)]

    short = {row.output for row in predictions(0.9, 2, n=40, extra=-4)}
    save(study.sheets[0], fill(study.sheets[0], by_length))
    collect_study(study.folder)
    answer = dasbench.compare(runs / "beam", runs / "short").answer
    assert "beyond noise" not in answer and answer.partition(". ")[0].count("at equal length") == 1
    assert "at equal length it is clearly" in answer
    answer = dasbench.leaderboard([runs / "short", runs / "beam"], rank_by="rouge1").tables[0].answer
    assert "in unsupported as rated by a model (judge-1)" in answer


def test_a_moved_run_does_not_mix_its_earlier_ratings_with_the_later(study, runs, tmp_path):
    late = study.folder / "returned" / study.sheets[1].name
    late.rename(tmp_path / "late.csv")
    collect_study(study.folder)
    (runs / "short").rename(runs / "moved")
    (tmp_path / "late.csv").rename(late)
    collect_study(study.folder)
    (table,) = dasbench.leaderboard(runs).tables
    assert {row.name for row in table.rows if "rated_score" in row.metrics} == {"beam", "long"}
    assert any(note.startswith("short: Its ratings are left out") for note in table.notes)


def test_a_study_with_other_questions_does_not_hide_that_grammar_was_not_measured(runs, tmp_path, fill):
    (tmp_path / "q.toml").write_text('[[questions]]\nname = "useful"\ntext = "Is it?"\n')
    study = create_study(runs, tmp_path / "s", config=tmp_path / "q.toml")
    save(study.sheets[0], fill(study.sheets[0], lambda *texts: rate(*texts)[2:]))
    collect_study(study.folder)
    assert "grammar and faithfulness were not measured" in dasbench.leaderboard(runs).tables[0].answer
