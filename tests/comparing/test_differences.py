import json
from dataclasses import replace

import numpy as np
import pytest
from made_up_runs import predictions, write_file, write_run
from rouge_score.rouge_scorer import RougeScorer
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from scipy import stats

from dasbench import DasbenchError, Scorer, compare, render


def differences(tmp_path, baseline, system, **options):
    files = write_file(tmp_path / "a.jsonl", baseline), write_file(tmp_path / "b.jsonl", system)
    return compare(*files, **options).contenders[0].differences


def test_intervals_are_scipys_paired_bootstrap(tmp_path):
    systems = predictions(0.5, 0, 150, extra=4), predictions(0.55, 1, 150, extra=-2)
    found = differences(tmp_path, *systems)
    scorer = RougeScorer(["rouge1"], use_stemmer=True)
    rouge = [[100 * scorer.score(row.references[0], row.output)["rouge1"].fmeasure for row in rows] for rows in systems]
    deltas = [[len(row.references[0].split()) - len(row.output.split()) for row in rows] for rows in systems]
    for name, samples in {"rouge1": rouge, "delta_len": deltas}.items():

        def statistic(baseline, system, axis=-1):
            return abs(np.mean(system, axis)) - abs(np.mean(baseline, axis))

        theirs = stats.bootstrap(samples, statistic, paired=True, method="percentile", rng=0)
        ours = found[name].difference
        assert ours.value == pytest.approx(statistic(*samples))
        assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.25 * theirs.standard_error)
    gain = np.round(np.subtract(*rouge[::-1]), 9)
    assert (found["rouge1"].wins, found["rouge1"].losses) == ((gain > 0).sum(), (gain < 0).sum())
    assert found["delta_len"].baseline < 0 < found["delta_len"].system
    assert found["delta_len"].verdict == "better"


@pytest.mark.parametrize(("kept", "extra"), [(0.6, 0), (0.62, 0), (0.64, -1), (0.65, 1)])
def test_bleu_p_values_are_sacrebleus_approximate_randomisation(kept, extra, tmp_path):
    systems = predictions(0.6, 0, 120), predictions(kept, 1, 120, extra)
    found = differences(tmp_path, *systems, metrics="bleu")
    references = [[row.references[0] for row in systems[0]]]
    for order in (1, 4):
        metric = BLEU(lowercase=True, max_ngram_order=order, references=references)
        outputs = [(str(place), [row.output for row in rows]) for place, rows in enumerate(systems)]
        _, results = PairedTest(outputs, {"bleu": metric}, None, test_type="ar", n_samples=3000)()
        theirs = results["BLEU"][1].p_value
        assert found[f"bleu{order}"].p == pytest.approx(theirs, abs=3.5 * (theirs * (1 - theirs) / 3000) ** 0.5 + 0.002)


def test_identical_outputs_give_p_of_1(tmp_path):
    found = differences(tmp_path, predictions(), predictions()[::-1])
    assert {(row.p, row.p_holm, row.verdict, row.wins, row.losses) for row in found.values()} == {(1, 1, "same", 0, 0)}


def test_holm_covers_every_system_and_value(tmp_path):
    files = [write_file(tmp_path / f"{seed}.jsonl", predictions(0.3 + seed / 20, seed)) for seed in range(4)]
    comparison = compare(files[0], files[1:], metrics="rouge1,bleu")
    rows = sorted((row for one in comparison.contenders for row in one.differences.values()), key=lambda row: row.p)
    assert (comparison.tests, rows[0].p_holm) == (9, pytest.approx(9 * rows[0].p))
    assert rows[0].p < 1e-5
    assert all((row.documents_needed or 0) > 60 for row in rows if row.verdict == "open")
    assert "9 tests of this comparison (3 values, 3 systems)" in " ".join(render(comparison).split())


ROWS = predictions(n=12)


@pytest.mark.parametrize(
    ("rows", "settings", "reason"),
    [
        (ROWS[:10], {}, "different documents .12 and 10, with 10 in common"),
        ([replace(ROWS[0], references=("other",)), *ROWS[1:]], {}, "references differ in 1 document .d000"),
        ([replace(ROWS[0], source="other"), *ROWS[1:]], {}, "sources differ"),
        (ROWS, {"tokenizer": "unicode"}, "different tokenizers"),
    ],
)
def test_unlike_runs_are_refused_with_the_reason(rows, settings, reason, tmp_path):
    with pytest.raises(DasbenchError, match=reason):
        compare(write_run(tmp_path / "a", ROWS), write_run(tmp_path / "b", rows, Scorer(None, settings)))


def test_the_same_documents_under_other_ids_are_paired_by_their_texts(tmp_path):
    renamed = [replace(row, id=f"x{99 - place}") for place, row in enumerate(ROWS)]
    (contender,) = compare(write_run(tmp_path / "a", ROWS), write_run(tmp_path / "b", renamed)).contenders
    assert contender.differing == 0


def test_values_that_one_side_lacks_are_named(tmp_path):
    comparison = compare(write_run(tmp_path / "a", ROWS), write_file(tmp_path / "b.jsonl", ROWS, sources=False))
    assert "delta_nov1" not in comparison.contenders[0].differences
    assert any("one side lacks them: delta_nov1" in note for note in comparison.notes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [1, 2, 12])
def test_degenerate_input_gives_nulls_and_no_nan(size, tmp_path):
    empty = [replace(row, output="") for row in ROWS[:size]]
    comparison = compare(write_run(tmp_path / "beam", ROWS[:size]), write_run(tmp_path / "empty", empty))
    metrics = json.loads(render(comparison, "json"))["systems"][0]["metrics"]
    assert (metrics["delta_nov1"]["verdict"], metrics["delta_nov1"]["difference"]["value"]) == ("undefined", None)
    assert metrics["rouge1"]["verdict"] == ("worse" if size == 12 else "open")
    assert "nan" not in render(comparison)


@pytest.mark.parametrize("sources", [True, False])
def test_repeated_rows_make_no_significance(sources, tmp_path):
    def compared(copies):
        systems = (predictions(kept, seed, 20) for seed, kept in enumerate((0.5, 0.55)))
        repeated = ([replace(row, id=f"{row.id}-{n}") for row in rows for n in range(copies)] for rows in systems)
        return compare(*(write_file(tmp_path / f"{n}.jsonl", rows, sources) for n, rows in enumerate(repeated)))

    once, tenfold = compared(1), compared(10)
    ours, theirs = (one.contenders[0].differences["rouge1"] for one in (tenfold, once))
    assert (ours.p, ours.difference.low) == pytest.approx((theirs.p, theirs.difference.low))
    assert tenfold.baseline.scores.metrics["rouge1"].low == pytest.approx(once.baseline.scores.metrics["rouge1"].low)
    assert "180 of the 200 rows repeat" in tenfold.notes[-2]
    assert "With 20 documents" in tenfold.notes[-1]


def test_other_references_under_other_ids_are_not_blamed_on_the_ids(tmp_path):
    rows = predictions(n=12)
    others = [replace(row, id=f"x{row.id}", references=(row.output,)) for row in rows]
    with pytest.raises(DasbenchError, match="the same sources, but their references differ"):
        differences(tmp_path, rows, others)
