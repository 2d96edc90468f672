"""Decoding against other engines, DAS against beam, and half precision against full."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import torch
from peers import CTranslate2, Transformers, body
from timing import print_row, race
from workloads import BART, CHAT, T5, Context, Setting, decode

import dasbench
from dasbench import Candidates, CandidateScorer, Example, Generator, Prediction, Shape, Source
from dasbench.comparing.resampling import measure
from dasbench.decoders.beam import Beam
from dasbench.decoders.das_single import DasSingle
from dasbench.decoders.prefix_lm.network import PrefixLmNetwork
from dasbench.models.fast.kernels import Linear

BATCHES = {"cpu": (1, 4, 16), "cuda": (16, 64, 128)}


def product_rate(generator: Generator) -> float:
    """The machine's floating-point operations a second, in a large product of the fastest kind that we have."""
    x = torch.randn(2048, 2048, device=generator.device, dtype=generator.dtype)
    linear = Linear(x).requires_grad_(False)
    linear.pack()
    return 5 * 2 * 2048**3 / min(race({"products": lambda: [linear(x) for _ in range(5)]}, 3)["products"].seconds)


@contextmanager
def counting_products() -> Iterator[list[int]]:
    """Counts the operations of the linear layers. Attention's are left out."""
    counts, forward = [0], Linear.forward

    def counted(self: Linear, x: torch.Tensor, residual: torch.Tensor | None = None) -> torch.Tensor:
        y = forward(self, x, residual)
        counts[0] += 2 * x.numel() * y.shape[-1]
        return y

    Linear.forward = counted
    try:
        yield counts
    finally:
        Linear.forward = forward


def best_batch(peer: Transformers | CTranslate2, prompts: Sequence[Sequence[int]], beams: int, setting: Setting) -> int:
    """Tries larger batches on documents of middle length, until one is clearly worse.

    `generate()` is too slow to try in full: it gets one batch of each size, and writes only the first tokens.
    """
    sizes = sorted({min(size, len(prompts)) for size in BATCHES[setting.device]})
    ordered, seconds = sorted(prompts, key=len), {}
    for size in sizes if len(sizes) > 1 else ():
        count, tokens = (size, 12) if isinstance(peer, Transformers) else (sizes[-1], setting.max_tokens)
        trial = partial(peer, ordered[(len(ordered) - count) // 2 :][:count], size, beams, tokens)
        seconds[size] = race({f"{peer.name}, batch {size}": trial}, 1).popitem()[1].median / count
        if seconds[size] > 1.2 * min(seconds.values()):
            break
    return min(seconds, key=seconds.get, default=sizes[0])


def peers_of(
    generator: Generator, prompts: Sequence[Sequence[int]], beams: int, setting: Setting
) -> dict[Transformers | CTranslate2, int]:
    """The other engines, warmed up, each with its best batch size."""
    peers = [Transformers(generator), *([CTranslate2(generator)] if setting.device == "cpu" else [])]
    for peer in peers:
        peer([prompts[0][:8]], 1, beams, 2)
    return {peer: best_batch(peer, prompts, beams, setting) for peer in peers}


def against_peers(setting: Setting, model: str, task: str, count: int, beams: int = 5, joined: int = 1) -> None:
    """Each of the `count` documents is made of `joined` of the task's."""
    generator, parts = setting.generator(model), setting.examples(task, count * joined)
    examples = tuple(
        replace(parts[first], source="\n\n".join(one.source for one in parts[first : first + joined]))
        for first in range(0, len(parts), joined)
    )
    decoder = Beam(beams=beams, max_tokens=setting.max_tokens)
    prompts = [decoder.reader(generator).read(example.document).tokens for example in examples]
    peers = peers_of(generator, prompts, beams, setting)
    batches = {peer.name: batch for peer, batch in peers.items()}
    contenders = {peer.name: partial(peer, prompts, batch, beams, decoder.max_tokens) for peer, batch in peers.items()}
    with counting_products() as operations:
        timings = race({"ours": partial(decode, decoder, examples, Context(generator)), **contenders}, setting.repeats)
    ours = timings.pop("ours")
    share = operations[0] / sum(ours.seconds) / product_rate(generator)
    work = f"`{'beam' if beams > 1 else 'greedy'}`, {Path(model).name}, {count} × `{task}`"
    work += f", {max(map(len, prompts)):,} tokens" * (joined > 1)
    for name, theirs in timings.items():
        same = sum(body(one.tokens, generator) == other for one, other in zip(ours.result, theirs.result, strict=True))
        note = f"their batch {batches[name]}; {same}/{count} the same; we reach {share:.0%} of the product rate"
        print_row(work, name, ours, theirs, note)


def t5(setting: Setting) -> None:
    against_peers(setting, T5, "cnndm", setting.scaled(32))
    against_peers(setting, T5, "tldr", setting.scaled(32))


def bart(setting: Setting) -> None:
    against_peers(setting, BART, "cnndm", setting.scaled(8))


def single(setting: Setting) -> None:
    against_peers(setting, T5, "cnndm", 1)


def chat(setting: Setting) -> None:
    against_peers(setting, CHAT, "tldr", setting.scaled(4))
    against_peers(setting, CHAT, "tldr", setting.scaled(4), beams=1)


def long(setting: Setting) -> None:
    """A source that fills the chat model's 8,192 positions."""
    against_peers(setting, CHAT, "cnndm", 1, beams=1, joined=16)


def backend(setting: Setting) -> None:
    """The `transformers` back end, on documents of mixed length, and on the same ones cut to one length."""
    for model, count, beams in (T5, 32, 5), (T5, 32, 1), (BART, 8, 5), (CHAT, 4, 5):
        generator, examples = (
            setting.generator(model, backend="transformers"),
            setting.examples("tldr", setting.scaled(count)),
        )
        peer, mixed = Transformers(generator), Beam(beams=beams, max_tokens=setting.max_tokens)
        shortest = min(len(mixed.reader(generator).read(example.document).tokens) for example in examples)
        for lengths, decoder in ("mixed", mixed), ("one", replace(mixed, max_source_tokens=shortest)):
            prompts = [decoder.reader(generator).read(example.document).tokens for example in examples]
            batch = best_batch(peer, prompts, beams, setting)
            contenders = {"ours": partial(decode, decoder, examples, Context(generator))}
            contenders |= {peer.name: partial(peer, prompts, batch, beams, decoder.max_tokens)}
            ours, theirs = race(contenders, setting.repeats).values()
            same = sum(
                body(one.tokens, generator) == other for one, other in zip(ours.result, theirs.result, strict=True)
            )
            work = f"`transformers`, {beams} beams, {Path(model).name}, {len(examples)} × `tldr`, {lengths} length"
            print_row(work, peer.name, ours, theirs, f"their batch {batch}; {same}/{len(examples)} the same")


def das(setting: Setting) -> None:
    model, lengths = T5 if setting.device == "cpu" else BART, {"max_tokens": setting.max_tokens}
    generator = setting.generator(model)
    for kind, task in product(("adapter", "head"), ("tldr", "cnndm")):
        settings = {"discriminator": kind, **lengths}
        options = {"model": setting.model(model), "train_limit": setting.train_limit, "device": setting.device}
        trained = dasbench.train_discriminator(**setting.task(task), **options, settings=settings)
        examples = setting.examples(task, setting.scaled(64))
        contenders = {
            "das": partial(decode, DasSingle(**settings), examples, Context(generator, trained)),
            "beam": partial(decode, Beam(**lengths), examples, Context(generator)),
        }
        timings = race(contenders, setting.repeats)
        ours, plain = (sum(len(output.tokens) for output in timing.result) for timing in timings.values())
        note = f"{timings['das'].median / timings['beam'].median:.2f}× the time, for {ours / plain:.2f}× the tokens"
        work = f"`das-single` (`{kind}`), {Path(model).name}, {len(examples)} × `{task}`"
        print_row(work, "our `beam`", timings["das"], timings["beam"], note)


class Rereading(CandidateScorer):
    """`prefix-lm` with no cache: every candidate's source and prefix are read anew, in one batch."""

    def __init__(self, model: PrefixLmNetwork, generator: Generator) -> None:
        self.model, self.generator = model, generator

    def allocate(self, shape: Shape, candidates: int) -> None:
        assert shape.lanes == 1

    def start(self, lanes: Sequence[int], sources: Sequence[Source]) -> None:
        self.source = self.model.source_tokens(self.generator, sources[0])

    def score(self, candidates: Candidates) -> torch.Tensor:
        scores, real = torch.zeros_like(candidates.s_gen), (candidates.s_gen[0] > -torch.inf).nonzero()[:, 0]
        prefixes = candidates.of_parents(candidates.prefixes)[0, real, : candidates.steps[0]]
        if texts := torch.cat([prefixes, candidates.tokens[0, real, None]], 1).tolist():
            logits = self.model([[self.source, text] for text in texts])
            scores[0, real] = torch.nn.functional.logsigmoid(torch.stack([text[-1] for (text,) in logits]))
        return scores


def prefix_lm(setting: Setting) -> None:
    if setting.random_weights:
        return
    generator, decoder = setting.generator(T5), DasSingle.configure({"preset": "paper", "max_tokens": 30})
    posts = sorted(setting.examples("tldr", 8), key=lambda example: len(example.source))
    model = PrefixLmNetwork.pretrained(decoder.plugin.encoder, generator, decoder.max_tokens, True).eval()
    torch.nn.init.normal_(model.classifier.weight, std=0.05)
    scorers = {"cached": model.scorer(generator), "anew": Rereading(model, generator)}

    def search(post: Example, scorer: CandidateScorer) -> list[dasbench.Output]:
        return list(decoder.search([post.document], Context(generator), scorer, shortlist=decoder.k_rerank))

    for post in posts[0], posts[len(posts) // 2]:
        contenders = {name: partial(search, post, scorer) for name, scorer in scorers.items()}
        cached, anew = race(contenders, setting.repeats).values()
        work = f"`das-single` (`prefix-lm`, K=10), a post of {len(post.source.split())} words"
        note = f"{'the same' if cached.result == anew.result else 'another'} output"
        print_row(work, "reading anew at each step", cached, anew, note)


def _change(examples: Sequence[Example], exact: Sequence[str], texts: Sequence[str]) -> str:
    def scores(side: Sequence[str]) -> dasbench.Scores:
        rows = [Prediction(one.id, None, one.references, text) for one, text in zip(examples, side, strict=True)]
        return dasbench.Scorer(["rouge"]).score(rows)

    before, after = measure([scores(exact), scores(texts)], ["rouge1"])
    gain = after.against(before, "rouge1").estimate
    changed = f"{after.differing(before)}/{len(texts)} outputs change"
    return f"{changed}, ROUGE-1 {gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}]"


def precision(setting: Setting) -> None:
    if setting.device != "cpu":
        return
    for model, count in (T5, setting.scaled(32)), (BART, setting.scaled(8)):
        examples, decoder = setting.examples("cnndm", count), Beam(max_tokens=setting.max_tokens)
        full, half = setting.generator(model), setting.generator(model, "bfloat16")
        exact = [output.text for output in decode(decoder, examples, Context(full))]
        peer = CTranslate2(full, "int8")
        prompts = [decoder.reader(full).read(example.document).tokens for example in examples]
        peer([prompts[0][:8]], 1, 5, 2)
        int8 = partial(peer, prompts, best_batch(peer, prompts, 5, setting), 5, decoder.max_tokens)
        ours, theirs = race(
            {"ours": partial(decode, decoder, examples, Context(half)), "int8": int8}, setting.repeats
        ).values()
        note = f"ours: {_change(examples, exact, [output.text for output in ours.result])}; "
        note += f"theirs: {_change(examples, exact, list(map(full.text, theirs.result)))}"
        print_row(f"`beam`, bfloat16, {Path(model).name}, {count} × `cnndm`", peer.name, ours, theirs, note)
