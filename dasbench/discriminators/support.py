"""How far a summary is from being clauses of its source: the cost of its cheapest alignment, by Viterbi's method.

Pressed to be novel, a generator splices one sentence to another, and so states what the source does not. Leaving out
a filler or joining two whole clauses is novel too, and mostly harmless. `edits.py` prices each edit.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from dasbench.discriminators.edits import ROLES, Costs
from dasbench.discriminators.words import NO_KEY, Spelling, ngram_keys
from dasbench.search.scorer import Candidates, pick

NEVER = 1e4
CUT_WORD, NO_STOP = 1.5, 1.5
AHEAD, BEST_STARTS, PROMISE = 18, 3, 26.0
"""A clause costs more to start, the less its next `AHEAD` tokens are worth beside those of the best starts."""


class Places(NamedTuple):
    """For each token of a source, [..., tokens]."""

    skips_before: Tensor
    """The cost of skipping every word before the token's own."""
    skips_through: Tensor
    cut: Tensor
    start: Tensor
    end: Tensor


class Alignment:
    """The cost for each hypothesis of a search. The last word counts as it stands, and may yet grow."""

    def __init__(self, spelling: Spelling, lanes: int, beams: int, source_tokens: int) -> None:
        self.spelling, device = spelling, spelling.key.device
        self.costs = torch.tensor([costs for costs, _ in ROLES.values()], device=device)
        self.keys = spelling.key.new_full((lanes, source_tokens), NO_KEY)
        self.places = self.costs.new_full((len(Places._fields), lanes, source_tokens), NEVER)
        # By source token, the least cost at which: the last word began there, the next may begin there, the last ends.
        self.kept = self.costs.new_zeros(lanes, beams, 3, source_tokens)
        self.unstopped = self.costs.new_zeros(lanes, beams)

    def _column(self, name: str, tokens: Tensor) -> Tensor:
        return self.costs[:, Costs._fields.index(name)][self.spelling.role[tokens]]

    def start(self, lane: int, tokens: Tensor, worth: Tensor) -> None:
        """A source enters a lane. `worth` is what each token's word, as it stands there, would add to a summary."""
        spelling, real = self.spelling, ~self.spelling.blank[tokens]
        keys, joins = ngram_keys(spelling, tokens)[real, 0], spelling.joins(tokens)[real]
        self.keys[lane], self.places[:, lane] = NO_KEY, NEVER
        if len(keys):
            self.keys[lane, : len(keys)] = keys
            self.places[:, lane, : len(keys)] = torch.stack(self._places(tokens[real], keys, joins, worth[real]))
        self.kept[lane, :, :2], self.kept[lane, :, 2] = Places(*self.places[:, lane]).start, NEVER
        self.kept[lane, :, 2, 0], self.unstopped[lane] = Costs().end_before, 0

    def _places(self, tokens: Tensor, keys: Tensor, joins: Tensor, worth: Tensor) -> Places:
        order, skip = torch.arange(len(tokens), device=tokens.device), self._column("skip", tokens)
        whole, stops = functional.pad(~joins[1:], (0, 1), value=True), self.spelling.is_stop[tokens]
        through = skip.cumsum(0)
        before = (through - skip)[(order * ~joins).cummax(0).values]

        # Only a word of one token has the role of that token, as far as the bounds of clauses go.
        alone, usual = whole & ~joins, Costs()
        after = torch.where(alone, self._column("start_after", tokens), usual.start_after)
        end = functional.pad(torch.where(alone, self._column("end_before", tokens), usual.end_before)[1:], (0, 1))
        end = torch.where(self.spelling.has_letters[tokens], end, torch.minimum(end, after))
        start = functional.pad(after[:-1], (1, 0))
        start = (start + self._column("start_at", tokens) * (start > 0)).masked_fill_(joins, NEVER)

        promise = _promise(keys, worth, whole & (self.spelling.has_letters[tokens] | joins), stops)
        likely = promise[start <= 1]
        start += PROMISE * (likely.topk(min(BEST_STARTS, len(likely))).values[-1] - promise).clamp(min=0)
        return Places(before, through, CUT_WORD * ~whole, (start - before).cummin(0).values + before, end)

    def cost(self, candidates: Candidates, keys: Tensor, starts: Tensor) -> Tensor:
        """[lanes, candidates], given the `keys` of the candidates' last words, and which of their tokens start one."""
        tokens, parents, places = candidates.tokens, candidates.parents, Places(*self.places[:, :, None])
        edit = torch.where(starts, self._column("insert", tokens), self._column("lengthen", tokens))
        blank, stops = self.spelling.blank[tokens] & ~candidates.ends, self.spelling.is_stop[tokens]
        unstopped = self.unstopped.gather(1, parents)
        self.tried = tokens, parents, keys, starts, edit, torch.where(blank, unstopped, 1.0 * ~stops)

        entries = pick(self.kept.flatten(1, 2), 3 * parents + starts)
        copied = entries.masked_fill_(self.keys[:, None] != keys[..., None], NEVER).amin(2)
        least = self.kept[:, :, 1:].amin((2, 3)).gather(1, parents)
        closed = (self.kept[:, :, 2] + places.end).amin(2).gather(1, parents) + NO_STOP * unstopped * candidates.ends
        cost = torch.where(stops | candidates.ends, closed, torch.minimum(copied, least + edit))
        return torch.where(blank, least, cost).clamp_(min=0)

    def keep(self, chosen: Tensor) -> None:
        tokens, parents, keys, starts, edit, self.unstopped = (part.gather(1, chosen) for part in self.tried)
        places, old = Places(*self.places[:, :, None]), pick(self.kept, parents)
        began, next_begins, ends = old.unbind(2)
        began = torch.where(starts[..., None], next_begins, began)
        copied = (began + places.cut).masked_fill_(self.keys[:, None] != keys[..., None], NEVER)

        stops = self.spelling.is_stop[tokens, None]
        closed = (ends + places.end).amin(2, keepdim=True)
        ends = torch.minimum(copied, ends + edit[..., None])
        skipping = functional.pad((ends - places.skips_through).cummin(2).values[..., :-1], (1, 0), value=NEVER)
        leaping = (ends + places.end).amin(2, keepdim=True) + self._column("leap_after", tokens)[..., None]
        ways = torch.minimum(skipping + places.skips_before, leaping + places.start)
        next_begins = torch.where(stops, closed + places.start, torch.minimum(ways, next_begins + edit[..., None]))
        ends = torch.where(stops, closed + NEVER * places.end, ends)
        new = torch.stack([began, next_begins, ends], 2)
        self.kept = torch.where(self.spelling.blank[tokens, None, None], old, new)


def _promise(keys: Tensor, worth: Tensor, is_word: Tensor, stops: Tensor) -> Tensor:
    """The mean worth of the words from each token on, within its sentence. A word's second use gains nothing."""

    def ahead(values: Tensor, fill: int) -> Tensor:
        return functional.pad(values, (0, AHEAD - 1), value=fill).unfold(0, AHEAD, 1)

    sentence, later = stops.cumsum(0) - 1 * stops, ahead(keys, 0)
    counted = (ahead(sentence, -1) == sentence[:, None]) & ahead(is_word, 0)
    is_repeat = (later[:, :, None] == later[:, None]).tril(-1).any(2)
    gains = ahead(worth, 0)
    return (torch.where(is_repeat, gains.clamp(max=0), gains) * counted).sum(1) / (counted.sum(1) + 4)
