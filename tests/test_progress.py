"""The plan and the estimate of the time, on a clock that the tests move."""

import io
import random
import re
import sys
from types import SimpleNamespace

import pytest

import dasbench
from dasbench import Stage, progress
from dasbench.progress import Progress, track
from dasbench.runs import forecast
from dasbench.search import meter


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0)
    clock.monotonic = clock.perf_counter = lambda: clock.now
    for module in progress, meter:
        monkeypatch.setattr(module, "time", clock)
    return clock


def work(clock, label, count, seconds):
    for _ in track(range(count), label, count):
        clock.now += seconds


@pytest.mark.parametrize(("seconds", "line"), [(2, "about 2.0 h in all. Try less."), (0.1, "about 6 min in all.")])
def test_the_total_covers_all_runs_and_is_given_once_within_a_minute(seconds, line, clock, capsys):
    first = [Stage("decode", 1000), Stage("train", 1000, cost=0.5), Stage("again", 200, cost=2, chance=0.25)]
    with Progress([first, [Stage("evaluate", 2000)]], clock.now, "Try less.") as display:
        display.next_run()
        for _ in track(range(1000), "decode", 1000):
            clock.now += seconds
            if 59 < clock.now <= 61:
                break
        assert re.findall("This will take (.*)", capsys.readouterr().err) == [line]


def test_the_first_document_of_a_batch_gives_no_estimate(clock, capsys):
    """32 documents finish in the last 10 seconds of every 50."""
    with Progress([[Stage("decode", 3200)]], clock.now) as display:
        display.next_run()
        for number in track(range(3200), "decode", 3200):
            clock.now += 10 / 32 + 40 * (number % 32 == 0)
    totals = re.findall(r"This will take about (\S+) (\w+)", capsys.readouterr().err)
    minutes = [float(count) * {"min": 1, "h": 60}[unit] for count, unit in totals]
    assert minutes and all(83 / 1.5 < one < 83 * 1.5 for one in minutes)


def test_cached_stages_drop_out_and_unplanned_work_counts(clock, capsys):
    with Progress([[Stage("cached", 5000), Stage("evaluate", 60)]], clock.now) as display:
        display.next_run()
        work(clock, "evaluate", 60, 1)
        assert "about 60 s in all" in capsys.readouterr().err
        work(clock, "Scoring", 60, 20)
    assert "Scoring: 30/60; 10 min left" in capsys.readouterr().err


def test_one_epoch_is_not_taken_for_all_that_is_left(clock, capsys):
    with Progress([[Stage("cached", 5000), Stage("train", 5000), Stage("evaluate", 600)]], clock.now) as display:
        display.next_run()
        work(clock, "Training, epoch 1", 60, 1)
    lines = capsys.readouterr().err
    assert "epoch 1: 30/60" in lines
    assert "in all" not in lines


def test_a_terminal_gets_one_bar_for_all_stages(clock, monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    with Progress([[Stage("first", 30), Stage("second", 90)]], clock.now) as display:
        display.next_run()
        work(clock, "first", 30, 1)
        bar, (task,) = display.bar, display.bar.tasks
        assert task.percentage == pytest.approx(25)
        work(clock, "second", 90, 1)
        assert (display.bar, task.percentage) == (bar, pytest.approx(100))


@pytest.mark.parametrize("usual_steps", [50, 90])
def test_a_search_is_estimated_before_any_document_finishes(usual_steps, clock):
    rng = random.Random(0)
    sources = sorted(
        (SimpleNamespace(tokens=range(rng.randint(100, 1000))) for _ in range(500)), key=lambda s: -len(s.tokens)
    )
    total = sum(len(source.tokens) for source in sources) * 0.001 + 500 * usual_steps * 0.01
    counter, started = meter.Meter(sources, 140), clock.now
    with counter.prefill(range(32), sources[:32]):
        clock.now += sum(len(source.tokens) for source in sources[:32]) * 0.001
    with counter.stepping(1):
        clock.now += 12  # It compiles the kernels.
    assert counter.ahead() == 0
    for _ in range(8):
        with counter.stepping(1):
            clock.now += 32 * 0.01
    assert 1 / 1.25 < (clock.now - started) * 500 / counter.ahead() / total < 1.25


@pytest.mark.parametrize("settings", [{"discriminator": "adapter"}, {"discriminator": "head", "alpha": 1}])
def test_the_plan_lists_what_is_then_decoded(settings, options, capsys, monkeypatch):
    monkeypatch.setattr("dasbench.decoders.held_out.LEAST_TO_TUNE", 2)
    options |= {"train_limit": 10, "limit": 3, "metrics": "length"}
    options["settings"] = {"max_tokens": 4, "beams": 2, "rounds": 1, **settings}
    dasbench.run("das-single,das-retrain", **options)
    err = capsys.readouterr().err
    planned = re.findall(r"^  (\S.*?) +(\d+)$", err, re.MULTILINE)
    decoded = re.findall(r"^(.*): (?:decoding )?(\d+) documents\.$", err, re.MULTILINE)
    assert len(decoded) >= 5
    assert [stage for stage in planned if stage in decoded] == decoded
    assert re.search(r"Memory: 0.0 GB of weights, and up to 0.0 GB", err)

    dasbench.run("das-single,das-retrain", **options)
    assert "The plan" not in capsys.readouterr().err


def test_the_advice_names_flags_that_apply():
    engine = SimpleNamespace(model=SimpleNamespace(device="cpu"), cluster=None, endpoint=None)
    advice = forecast._advice([forecast.Work("beam", engine, None, None, range(5000), {})])
    assert re.findall(r"--[\w-]+", advice) == ["--limit", "--model", "--device"]
