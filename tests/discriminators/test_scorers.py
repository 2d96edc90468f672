"""Step-by-step scores equal those of one uncached pass, which cannot see later tokens."""

import random
from dataclasses import replace

import pytest
import tiny
import torch
from torch.nn.functional import logsigmoid

from dasbench import Candidates, CandidateScorer, Document
from dasbench.decoders.beam import Beam
from dasbench.discriminators import head as head_module
from dasbench.discriminators import traits as column
from dasbench.discriminators.head import Head
from dasbench.discriminators.head_scorer import EASY_NATS, STALL
from dasbench.discriminators.prefix_lm import PrefixLm, Reading
from dasbench.discriminators.traits import trace
from dasbench.discriminators.words import token_pieces
from dasbench.models.lanes import Shape
from dasbench.models.locating import locate

DOCUMENTS = tiny.documents([4, 25, 90, 11])
DECODER = Beam(max_tokens=9)


class Recorder(CandidateScorer):
    """Notes a few of each step's candidates, with the scores that `inner` gave them."""

    def __init__(self, inner):
        self.inner, self.sources, self.seen = inner, {}, []
        self.allocate, self.keep = inner.allocate, inner.keep

    def start(self, lanes, sources):
        self.sources.update(zip(lanes, sources, strict=True))
        self.inner.start(lanes, sources)

    def drop(self, lanes):
        self.inner.drop(lanes)

    def score(self, candidates):
        scores, prefixes = self.inner.score(candidates), candidates.of_parents(candidates.prefixes)
        for lane, place in (candidates.s_gen > -torch.inf).nonzero().tolist():
            text = [*(t for t in prefixes[lane, place].tolist() if t >= 0), candidates.tokens[lane, place].item()]
            self.seen.append((self.sources[lane], text, scores[lane, place].item()))
        return scores


def recorded(generator, scorer):
    recorder = Recorder(scorer)
    context = tiny.context(replace(generator, max_batch_tokens=300))
    list(DECODER.search(DOCUMENTS, context, recorder, beams=3, shortlist=30, ending="shortlist", alpha=2))
    endings = [seen for seen in recorder.seen if seen[1][-1] == tiny.EOS]
    return random.Random(0).sample(recorder.seen, 30) + endings[:5]


def randomised(module):
    torch.manual_seed(0)
    for name, weight in module.state_dict().items():
        if weight.is_floating_point() and not name.startswith("stack."):
            weight.normal_(std=0.3)
    return module.eval()


@pytest.mark.parametrize("family", ["bart", "t5", "llama"])
@torch.no_grad()
def test_head(family, tiny_model, any_cache):
    generator = tiny_model(family).generator
    head = randomised(Head.untrained(generator))
    head.spelling.learn(token_pieces(generator.tokenizer, generator.network.vocabulary_size))
    vectors = head_module._token_vectors(generator)
    for source, text, score in recorded(generator, head.scorer(generator, without=["support", "fluency"])):
        longer, last = [*text, 5, 6, 7], len(text) - 1
        ((rows,),), tokens = trace(head.spelling, [source.uncut], [[longer]]), torch.tensor(longer)
        worth = head.content.worth(head.content.token(vectors[tokens]), rows) * head.spelling.has_letters[tokens]
        room = head.room(torch.tensor(source.uncut))
        logits = {
            "content": worth[: last + 1].sum(),
            "length": head.length(rows[last, column.WORDS] / room) if text[-1] == tiny.EOS else torch.tensor(torch.inf),
            "repetition": head.repetition(rows[last]),
            "loops": head.loops(rows[last]),
            "novelty": head.novelty(rows[last]),
        }
        whole = sum(head_module.WEIGHTS[part] * logsigmoid(logit) for part, logit in logits.items())
        assert score == pytest.approx(whole.item(), abs=2e-3)


def test_fluency_charges_unlikely_tokens_inside_a_sentence_and_idling(tiny_model):
    generator = tiny_model("bart").generator
    head = Head.untrained(generator)
    head.spelling.learn(token_pieces(generator.tokenizer, generator.network.vocabulary_size))
    ferry, sank, stop = generator.tokenizer.convert_tokens_to_ids(["ferry", "sank", "."])

    def cost(*steps):
        scorer = head.scorer(generator, without=set(head_module.WEIGHTS) - {"fluency"})
        scorer.allocate(Shape(1, 1, 9, 32), 1)
        scorer.start([0], [generator.reader(9).read(Document("a", "the ferry sank ."))])
        first, s_gen = torch.zeros(1, 1, dtype=torch.long), torch.zeros(1, 1)
        for token, log_p in steps:
            s_gen, tokens = s_gen + log_p, first + token
            score = scorer.score(Candidates(tokens, first, s_gen, tokens == tiny.EOS, torch.zeros(1, 1, 9), None, None))
            scorer.keep(first)
        return -score.item() / head_module.WEIGHTS["fluency"]

    opening = (tiny.BOS, 0), (ferry, -9)
    assert cost(*opening, (sank, -2), (stop, 0), (ferry, -9), (tiny.EOS, -9)) == 0
    assert cost(*opening, (sank, -9), (stop, 0)) == pytest.approx(9 - EASY_NATS)
    assert cost(*[(tiny.BOS, 0)] * 3) == 2 * STALL


@pytest.mark.parametrize("reads_source", [True, False])
@torch.no_grad()
def test_prefix_lm(reads_source, tiny_model, tiny_encoder, any_cache):
    generator = tiny_model("t5").generator
    model = randomised(PrefixLm.pretrained(locate(tiny_encoder), generator, 12, reads_source))
    for source, text, score in recorded(generator, model.scorer(generator)):
        reading = Reading(model.source_tokens(generator, source), [[9, 8], [*text, 5, 6, 7]])
        assert score == pytest.approx(logsigmoid(model.logits([reading])[1][len(text) - 1]).item(), abs=1e-4)


@pytest.mark.parametrize("kind", ["bert", "roberta"])
@torch.no_grad()
def test_prefix_lm_is_the_encoder_under_unilms_mask(kind, tiny_model, tmp_path):
    encoder = tiny.save_encoder(tmp_path, kind)
    model = randomised(PrefixLm.pretrained(locate(tmp_path), tiny_model("t5").generator, 12, True))
    sources, text = [[5, 6, 7, 8, 9], [11, 12]], [10, 11, 12, 13]
    logits = model.logits([Reading(source, [text]) for source in sources])
    for source, ours in zip(sources, logits, strict=True):
        order = torch.arange(len(source) + len(text))
        visible = (order < len(source)) | (order <= order[:, None])
        states = encoder(torch.tensor([source + text]), attention_mask=visible[None, None]).last_hidden_state
        torch.testing.assert_close(ours, model.judge(states[0, len(source) :])[:, 0], atol=1e-4, rtol=0)
