import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_runs import predictions, write_file, write_run

from dasbench import DasbenchError, Scorer, assert_no_regression, check, compare, render, update_baseline

GOOD, WORSE = predictions(0.7), predictions(0.5, seed=1)
VERSION_1 = Path(__file__).parents[1] / "fixtures" / "baseline_v1.json"


@pytest.fixture
def baseline(tmp_path):
    return update_baseline(write_file(tmp_path / "good.jsonl", GOOD), tmp_path / "baseline.json")


@pytest.fixture
def file(tmp_path):
    return lambda rows, **options: write_file(tmp_path / "run.jsonl", rows, **options)


def results(verdict):
    return {one.difference.name: one.result for one in verdict.findings}


def test_a_baseline_is_small_repeatable_and_free_of_text(baseline, file, tmp_path):
    text = baseline.read_text()
    assert update_baseline(write_file(tmp_path / "b" / "good.jsonl", GOOD[::-1]), baseline).read_text() == text
    assert len(text) < 400 * len(GOOD)
    assert not any(" ".join(row.output.split()[:2]) in text or row.source[:9] in text for row in GOOD)


def test_the_same_outputs_pass_exactly(baseline, file):
    verdict = check(file(GOOD), baseline, tolerance=0)
    assert (verdict.exit_code, len(verdict.findings)) == (0, 11)
    assert {(one.drop, one.difference.p, one.could_miss) for one in verdict.findings} == {(0, 1, 0)}


def test_a_pass_says_what_it_could_miss_as_compare_does(baseline, file, tmp_path):
    run = file(predictions(0.7, seed=3))
    verdict = check(run, baseline)
    rouge1 = compare(tmp_path / "good.jsonl", run, metrics=list(results(verdict))).contenders[0].differences["rouge1"]
    assert verdict.status == "pass"
    assert verdict.findings[0].could_miss == pytest.approx(rouge1.detectable, rel=1e-4)
    assert f"could have missed a drop of up to {rouge1.detectable:.3g} in rouge1" in verdict.headline


def test_a_regression_names_its_values_and_the_documents_that_fell_most(baseline, file):
    best = max(range(len(GOOD)), key=lambda at: len({*GOOD[at].output.split()} & {*GOOD[at].references[0].split()}))
    verdict = check(
        file([replace(row, output="x y z") if at == best else row for at, row in enumerate(WORSE)]), baseline
    )
    assert (verdict.exit_code, bool(verdict)) == (1, False)
    assert "rouge1" in verdict.headline
    assert (verdict.findings[0].fell[0].id, verdict.findings[0].fell[0].run) == (GOOD[best].id, 0)
    assert GOOD[best].id in render(verdict)


def test_improvement_passes_and_overshooting_the_humans_fails(baseline, file, tmp_path):
    assert results(check(file(predictions(0.95)), baseline, metrics="rouge1")) == {"rouge1": "better"}
    long = write_run(tmp_path / "long", predictions(extra=2))
    assert results(check(file(predictions(extra=-2, seed=1)), long, metrics="length"))["delta_len"] != "regression"
    assert results(check(file(predictions(extra=-5)), long, metrics="length")) == {"delta_len": "regression"}


def test_a_config_sets_values_and_tolerances_and_keywords_win(baseline, file, tmp_path):
    config = tmp_path / "gate.toml"
    config.write_text('metrics = ["rouge1", "bleu"]\n[tolerance]\ndefault = 90\nbleu4 = 1\n')
    found = results(check(file(WORSE), baseline, config=config))
    assert found == {"rouge1": "tolerated", "bleu1": "tolerated", "bleu4": "regression"}
    assert check(file(WORSE), baseline, config=config, tolerance={"bleu4": 90})


@pytest.mark.parametrize("text", ["tolerence = 1", "tolerance = -1", "tolerance = nan", "metrics = 3", "metrics = []"])
def test_a_bad_config_is_an_error(text, baseline, file, tmp_path):
    (tmp_path / "gate.toml").write_text(text)
    with pytest.raises(DasbenchError, match=r"tolerance|metrics"):
        check(file(GOOD), baseline, config=tmp_path / "gate.toml")


def test_values_that_the_baseline_lacks_are_named(file, tmp_path):
    baseline = update_baseline(file(GOOD, sources=False), tmp_path / "baseline.json")
    verdict = check(file(GOOD), baseline)
    assert verdict
    assert "Not watched, as the baseline lacks them: delta_nov1, delta_nov2, delta_nov3." in verdict.notes


def test_it_cannot_judge_what_is_not_comparable(baseline, file, tmp_path):
    def reason(run, against=baseline, **options):
        verdict = check(run, against, **options)
        assert verdict.exit_code == 2
        assert 'errors="0"' not in render(verdict, "junit")
        return verdict.headline

    def altered(old, new):
        path = tmp_path / "altered.json"
        path.write_text(baseline.read_text().replace(old, new))
        return path

    assert "different documents" in reason(file(GOOD[1:]))
    assert "Only the baseline has delta_nov1" in reason(file(GOOD, sources=False))
    assert "Only the baseline has delta_len" in reason(write_run(tmp_path / "a", GOOD, Scorer(["rouge"])))
    assert "unfinished" in reason(write_run(tmp_path / "b", GOOD, finished=False))
    assert "does not exist" in reason(file(GOOD), tmp_path / "none.json")
    assert "Did you mean" in reason(file(GOOD), tolerance={"ruoge1": 1})
    assert "neither better" in reason(file(GOOD), metrics="len")
    assert "define 'rouge' differently" in reason(file(GOOD), altered("porter", "snowball"))
    assert "Upgrade dasbench" in reason(file(GOOD), altered('"format_version": 1', '"format_version": 2'))
    assert "damaged" in reason(file(GOOD), altered("]}", ""))
    assert "a metric has changed" in reason(file(GOOD), altered(",1,0,1,", ",1,9,1,"))
    assert "undefined" in reason(file([replace(row, output="") for row in GOOD]), metrics="delta_rep3")
    assert "Use at least 9" in reason(file(WORSE[:5]), write_run(tmp_path / "c", GOOD[:5]))
    assert check(file(GOOD), altered("smooth-exp", "an unwatched definition"))


def test_update_replaces_nothing_but_a_baseline(baseline, file, tmp_path):
    with pytest.raises(DasbenchError, match="is not a baseline"):
        update_baseline(file(WORSE), tmp_path / "good.jsonl")
    assert check(file(WORSE), update_baseline(file(WORSE), baseline))


def test_the_pytest_helper_fails_with_the_table_and_updates_on_request(baseline, file, monkeypatch):
    monkeypatch.delenv("DASBENCH_UPDATE_BASELINES", raising=False)
    with pytest.raises(AssertionError, match=r"(?s)Regression.*fell most.*DASBENCH_UPDATE_BASELINES=1"):
        assert_no_regression(file(WORSE), baseline)
    with pytest.raises(AssertionError, match="Cannot judge"):
        assert_no_regression(file(GOOD[1:]), baseline)
    monkeypatch.setenv("DASBENCH_UPDATE_BASELINES", "1")
    assert assert_no_regression(file(WORSE), baseline).findings[0].drop == 0


def test_a_baseline_of_format_version_1_still_opens(file, tmp_path):
    """Never write this fixture again: users have files like it."""
    assert json.loads(VERSION_1.read_text())["format_version"] == 1
    copy = shutil.copy(VERSION_1, tmp_path)
    assert check(file(predictions(0.9, n=12)), copy, tolerance=0).status == "pass"
    assert check(file(predictions(0.1, n=12)), copy).status == "regression"
