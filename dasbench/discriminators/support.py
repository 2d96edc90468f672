"""Where a summary's sentence leaps from one place of the source to another.

Pressed to be novel, a generator splices the start of one sentence to the end of another, and so states what the
source does not. Leaving words out is novel too, and mostly harmless. So a word is supported if the source has it
shortly after each of the summary's two words before it, within one sentence. Words that the source lacks are
passed over: the `content` part judges those.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dasbench.discriminators.words import NO_KEY, SHIFT, SOURCE_TOKENS, Spelling, Words, ngram_keys
from dasbench.search.scorer import Candidates, pick

REACH = 6
"""The most words by which a supported word follows another in the source."""


def source_pairs(spelling: Spelling, tokens: Tensor) -> Tensor:
    """The sorted keys of each word, whole or in the making, with each whole word within reach before it."""
    keys = ngram_keys(spelling, tokens)[:, 0]
    joined = spelling.joins(tokens)
    counts = spelling.has_letters[tokens] | joined
    word = ((counts & ~joined).cumsum(0) + REACH)[counts]
    keys, sentence = keys[counts], spelling.is_stop[tokens].cumsum(0)[counts]
    is_whole = functional.pad(word[1:] != word[:-1], (0, 1), value=True)[: len(word)]
    whole_keys, sentences = keys.new_zeros(len(tokens) + REACH + 1), sentence.new_full([len(tokens) + REACH + 1], -1)
    whole_keys[word[is_whole]], sentences[word[is_whole]] = keys[is_whole], sentence[is_whole]
    earlier = word[:, None] - torch.arange(1, REACH + 1, device=tokens.device)
    pairs = whole_keys[earlier] * SHIFT + keys[:, None]
    return pairs[sentences[earlier] == sentence[:, None]].sort().values


class Leaps:
    """The count for each hypothesis of a search. The last word counts as it stands, and may yet grow."""

    def __init__(self, spelling: Spelling, lanes: int, beams: int) -> None:
        self.spelling = spelling
        self.pairs = spelling.key.new_full((lanes, REACH * SOURCE_TOKENS + 1), NO_KEY)
        # Without the last word and with it: the keys of the sentence's two latest words, or 0, and the leaps.
        self.kept = spelling.key.new_zeros(lanes, beams, 2, 3)

    def start(self, lanes: Sequence[int], sources: Sequence[Sequence[int]]) -> None:
        for lane, source in zip(lanes, sources, strict=True):
            pairs = source_pairs(self.spelling, self.pairs.new_tensor(source[:SOURCE_TOKENS], dtype=torch.long))
            self.pairs[lane], self.kept[lane] = NO_KEY, 0
            self.pairs[lane, : len(pairs)] = pairs

    def count(self, candidates: Candidates, words: Words, starts: Tensor) -> Tensor:
        """[lanes, candidates], given the candidates' `words`, and which of their tokens start one."""
        spelling, tokens, old = self.spelling, candidates.tokens, candidates.of_parents(self.kept)
        before = torch.where(starts[..., None], old[:, :, 1], old[:, :, 0])
        earlier, key = before[..., :2], words.keys[..., 0]
        wanted = (earlier * SHIFT + key[..., None]).flatten(1)
        found = (self.pairs.gather(1, torch.searchsorted(self.pairs, wanted)) == wanted).view_as(earlier)
        leaps = ((earlier != 0) & ~found).any(2)
        moved_on = torch.stack([key, earlier[..., 0] * ~leaps, before[..., 2] + leaps], 2)

        is_source_word = (spelling.has_letters[tokens] | ~starts) & (words.last[..., 0] == 0)
        after = torch.where(is_source_word[..., None], moved_on, before)
        after[..., :2] *= ~spelling.is_stop[tokens, None]
        self.tried = torch.where(spelling.blank[tokens, None, None], old, torch.stack([before, after], 2))
        return self.tried[:, :, 1, 2]

    def keep(self, chosen: Tensor) -> None:
        self.kept = pick(self.tried, chosen)
