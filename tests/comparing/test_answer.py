import re
from dataclasses import replace

import pytest
from made_up_runs import predictions, write_run

import dasbench
from dasbench import Scorer, compare, leaderboard
from dasbench.plugins.metric import METRICS


def answers(folder):
    """The leaderboard's, and that of a comparison with `beam`."""
    return leaderboard(folder).tables[0].answer, compare(folder / "beam", folder).answer


@pytest.mark.parametrize("winner", ["das", "beam"])
def test_a_clear_lead_is_named_with_its_cost_whoever_is_the_baseline(winner, tmp_path):
    loser = {"das": "beam", "beam": "das"}[winner]
    write_run(tmp_path / winner, predictions(0.8), seconds=9, timing={"decode_seconds": 9, "prepare_seconds": 40})
    write_run(tmp_path / loser, predictions(0.5))
    ours, theirs = (Scorer().score(predictions(kept)).metrics["rouge1"].value for kept in (0.8, 0.5))
    for answer in answers(tmp_path):
        assert answer.startswith(
            f"{winner} leads on ROUGE-1, with {ours:.1f} against {theirs:.1f} for {loser}, which is beyond noise."
        )
        assert answer.endswith(f"After 40 s of training, it takes 150 ms a document, against 100 ms for {loser}.")
        assert "trade-off" not in answer and "grammar and faithfulness were not measured" in answer


def test_a_doubtful_lead_says_how_many_documents_would_settle_it(tmp_path):
    write_run(tmp_path / "das", predictions(0.5, 1))
    write_run(tmp_path / "beam", predictions(0.5))
    for answer in answers(tmp_path):
        needed = re.search(r"may be noise \(about ([\d,]+) documents would settle it\)", answer)
        assert int(needed[1].replace(",", "")) > 60 and "beyond noise" not in answer


def test_equal_systems_are_level(tmp_path):
    for name in ("das", "beam"):
        write_run(tmp_path / name, predictions(n=12))
    assert all("is level with" in answer and "leads" not in answer for answer in answers(tmp_path))


def test_a_lead_in_rouge_with_a_loss_in_grammar_is_a_trade_off_even_if_only_rouge_is_shown(tmp_path, monkeypatch):
    class Grammar(dasbench.MeanMetric):
        values = (dasbench.Value("grammar"),)

        def measure(self, pair):
            return 40 if pair.output.text.endswith("the") else 90

    monkeypatch.setattr(METRICS, "registered", {"grammar": Grammar})
    scorer = Scorer("rouge,grammar")
    for name, kept in ("das", 0.9), ("single", 0.8):
        write_run(tmp_path / name, [replace(row, output=f"{row.output} the") for row in predictions(kept)], scorer)
    write_run(tmp_path / "beam", predictions(0.5), scorer)
    for answer in (*answers(tmp_path), leaderboard(tmp_path, metrics="rouge1").tables[0].answer):
        assert answer.startswith("das leads on ROUGE-1")
        assert "That is a trade-off: it is worse than beam in grammar (40.0 against 90.0)" in answer
        assert len(re.findall(r"\.(?: |$)", answer)) == 3


def test_word_salad_with_the_same_rouge_1_is_never_made_to_sound_better(tmp_path):
    sound = [replace(row, output=" ".join(row.source.split()[:14])) for row in predictions()]
    write_run(tmp_path / "beam", sound)
    write_run(tmp_path / "salad", [replace(row, output=" ".join(row.output.split()[::-1])) for row in sound])
    for answer in leaderboard(tmp_path).tables[0].answer, compare(tmp_path / "salad", tmp_path / "beam").answer:
        assert answer.startswith("beam is level with salad") and "clearly better in broken outputs (0.0% ag" in answer
        assert "Most outputs of salad are broken" in answer and "further from the humans" not in answer
    answer = compare(tmp_path / "beam", tmp_path / "salad").answer
    assert "It is worse than beam in broken outputs" in answer and "trade-off" not in answer


def test_a_blank_system_wins_nothing_and_costs_no_other_its_rank(tmp_path):
    write_run(tmp_path / "beam", [replace(row, output=f"{row.output} in 1999") for row in predictions()])
    write_run(tmp_path / "blank", [replace(row, output="") for row in predictions()])
    (table,) = leaderboard(tmp_path, metrics="all").tables
    beam, blank = table.rows
    assert "worse than blank" not in table.answer
    assert [name for name, rank in blank.ranks.items() if rank == 1] == []
    assert beam.ranks["unsourced"] == 1


def test_a_lead_beyond_noise_names_a_runner_up_that_it_was_not_tested_against(tmp_path):
    for seed, (name, kept) in enumerate({"beam": 0.4, "das": 0.81, "close": 0.8}.items()):
        write_run(tmp_path / name, predictions(kept, seed))
    assert re.search(r"beyond noise; it was not tested against (close|das) \(", answers(tmp_path)[1])


def test_a_safeguard_that_only_the_leader_has_is_not_passed_off_as_compared(tmp_path, monkeypatch):
    class Grammar(dasbench.MeanMetric):
        values = (dasbench.Value("grammar"),)

        def measure(self, pair):
            return 10

    monkeypatch.setattr(METRICS, "registered", {"grammar": Grammar})
    write_run(tmp_path / "das", predictions(0.9), Scorer("rouge,grammar"))
    write_run(tmp_path / "beam", predictions(0.5), Scorer("rouge"))
    assert all("grammar and faithfulness were not compared" in answer for answer in answers(tmp_path))


def test_opposite_figures_are_not_level(tmp_path, monkeypatch):
    class Tone(dasbench.MeanMetric):
        values = (dasbench.Value("tone"),)

        def measure(self, pair):
            return 1 if pair.output.text == "good" else -1

    monkeypatch.setattr(METRICS, "registered", {"tone": Tone})
    for name, output in ("das", "good"), ("beam", "bad"):
        write_run(tmp_path / name, [replace(row, output=output) for row in predictions()], Scorer("tone"))
    assert all(answer.startswith("das leads on tone, with 1.0 against -1.0") for answer in answers(tmp_path))


def test_a_leader_with_broken_outputs_is_named_too(tmp_path):
    blank = [replace(row, output="") for row in predictions(n=12)]
    write_run(tmp_path / "beam", blank)
    assert "Most outputs of beam are broken." in leaderboard(tmp_path).tables[0].answer
    write_run(tmp_path / "das", blank)
    assert "Most outputs of beam and das are broken" in leaderboard(tmp_path).tables[0].answer


def test_no_number_of_documents_settles_what_seeds_disagree_on(tmp_path):
    write_run(tmp_path / "beam", predictions(0.6))
    for seed, kept in enumerate([0.3, 0.95]):
        write_run(tmp_path / f"n{seed}", predictions(kept, seed + 1), decoder="nucleus", seed=seed)
    answer = leaderboard(tmp_path).tables[0].answer
    assert "may be noise" in answer and "would settle it" not in answer


def test_a_measure_of_style_names_no_leader_and_points_to_the_one_that_does(tmp_path):
    write_run(tmp_path / "beam", predictions(0.5))
    write_run(tmp_path / "das", predictions(0.8))
    answer = compare(tmp_path / "beam", tmp_path, metrics=["len"]).answer
    assert answer.startswith("No system leads") and answer.endswith("give --metrics delta_len.")
    assert "closeness to the humans' length" in compare(tmp_path / "beam", tmp_path, metrics=["delta_len"]).answer


def test_without_references_the_answer_still_gives_the_cost(tmp_path):
    for name, kept in ("beam", 0.5), ("das", 0.8):
        write_run(tmp_path / name, [replace(row, references=()) for row in predictions(kept)])
    for answer in answers(tmp_path):
        assert answer.startswith("Without references") and "It takes 100 ms a document" in answer
