"""`nucleus` against the other engines' sampling, and what `mbr` adds to it."""

from functools import partial

from decoding import peers_of
from peers import Transformers, body
from timing import print_row, race
from workloads import CHAT, Context, Setting, decode

from dasbench.decoders.mbr import Mbr
from dasbench.decoders.nucleus import Nucleus

TOKENS = 1000


def sampling(setting: Setting) -> None:
    """The engines draw other samples, of other lengths, so the times are for a thousand tokens."""
    generator, examples = setting.generator(CHAT), setting.examples("tldr", setting.scaled(4))
    nucleus, context = Nucleus(max_tokens=setting.max_tokens), Context(generator)
    prompts = [nucleus.reader(generator).read(example.document).tokens for example in examples]
    contenders = {"ours": lambda: [body(output.tokens, generator) for output in decode(nucleus, examples, context)]}
    for peer, batch in peers_of(generator, prompts, 1, setting).items():
        theirs = {"do_sample": True, "top_k": 0, "top_p": nucleus.top_p}
        options = theirs if isinstance(peer, Transformers) else {"sampling_topk": 0, "sampling_topp": nucleus.top_p}
        contenders[peer.name] = partial(peer, prompts, batch, 1, nucleus.max_tokens, **options)
    timings = race(contenders, setting.repeats, per=lambda texts: sum(map(len, texts)) / TOKENS)
    ours = timings.pop("ours")
    for name, timing in timings.items():
        print_row(f"`nucleus`, SmolLM2, {len(examples)} × `tldr`", name, ours, timing, f"for {TOKENS:,} tokens")

    mbr, documents = Mbr(max_tokens=setting.max_tokens), [example.document for example in examples[:2]]
    drawn = race({"sampling": lambda: list(mbr.sample(documents, context, mbr.sampling, mbr.samples))}, 1)["sampling"]
    texts = [[sample.text for sample in samples] for samples in drawn.result]
    chosen = race({"selection": lambda: [mbr.select(its, "") for its in texts]}, setting.repeats)["selection"]
    print_row(f"`mbr`'s selection, {len(documents)} × `tldr`", "its sampling", chosen, drawn)
