import math
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dasbench import Candidates, Document, Source, TrainingExample
from dasbench.decoders.adapter.calibration import Calibration, recalibrate
from dasbench.decoders.adapter.repetition import candidate_repeat_lengths, repeat_lengths

SOURCE = Source(Document("", ""), [1] * 50, [1] * 50)
TEN_TOKENS = Calibration([0, 10], [10, 10], 0, 0.5, 0, [0] * 5, [])


def data(human, generated):
    examples = [TrainingExample(SOURCE, *pair) for pair in zip(human, generated, strict=True)]
    return SimpleNamespace(train=[], decoded=[], held_out=examples, max_tokens=40)


def distinct(*lengths):
    return [list(range(length)) for length in lengths * 20]


def test_repeat_lengths_worked_out_on_paper():
    assert repeat_lengths([1, 2, 3, 1, 2, 3, 1, 2, 9, 2]) == [0, 0, 0, 1, 2, 3, 4, 4, 0, 1]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), max_size=9), min_size=1, max_size=3))
def test_the_search_counts_repeats_as_the_calibration_does(prefixes):
    width, tokens = max(map(len, prefixes)) + 1, torch.arange(3).repeat(len(prefixes), 1)
    padded = torch.tensor([[prefix + [-1] * (width - len(prefix))] for prefix in prefixes])
    steps = torch.tensor([len(prefix) for prefix in prefixes])
    candidates = Candidates(tokens, tokens * 0, None, None, padded, steps, None)
    expected = [[repeat_lengths([*prefix, token])[-1] for token in range(3)] for prefix in prefixes]
    assert candidate_repeat_lengths(candidates).tolist() == expected


def test_outputs_like_the_humans_change_nothing():
    assert recalibrate(TEN_TOKENS, data(distinct(7, 13), distinct(12, 8))) == TEN_TOKENS


def test_short_outputs_raise_the_aim_and_the_penalty_for_ending_early():
    new = recalibrate(TEN_TOKENS, data(distinct(7, 13), distinct(4, 6)))
    assert (new.length_shift, new.short_penalty, new.long_penalty) == (5, 1, 0)


def test_long_outputs_lower_the_aim_and_get_a_penalty():
    new = recalibrate(TEN_TOKENS, data(distinct(8, 12), distinct(29, 31)))
    assert new.length_shift == -20
    assert new.long_penalty == pytest.approx(1 / 2 - 1 / 20, abs=0.02)


def test_only_the_repeats_that_humans_avoid_are_penalised_and_rounds_add_up():
    human = [[1, 2, 3, 4, 5, 6, 7, 8, 1, 9]] * 40
    looping = data(human, [[1, 2, 3, 4, 5, 6, 7, 8, 1, 2]] * 40)
    once = recalibrate(TEN_TOKENS, looping)
    assert once.repeat_penalties == pytest.approx([0, 0, *[2 * math.log(41)] * 3])
    assert recalibrate(once, looping).repeat_penalties[2] == pytest.approx(4 * math.log(41))
