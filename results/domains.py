"""Does a domain adversary help a summariser, and is it better to adapt in training or at decoding?

    python results/domains.py --data DIR                  # about two hours of one core
    python results/domains.py --data DIR --size full      # for a GPU

It trains a model on each of four domains, and a mixed and an adversarial one on each pair, and scores them all on
all four. The same command resumes. It writes domains.md, domains.json and domains.png into --out.
"""

import argparse
import json
import math
import shlex
import sys
from dataclasses import asdict, dataclass
from itertools import combinations
from pathlib import Path

from matplotlib.figure import Figure

import dasbench

DOMAINS = ("cnndm", "titlegen", "tldr", "wikihow")
PAIRS = tuple(combinations(DOMAINS, 2))
MAIN_PAIR, NEW_DOMAIN = ("titlegen", "wikihow"), "tldr"
ALPHA = 0.05
TUNING_EPOCHS = 2
SIZES = {
    "small": {"steps": 200, "batch_size": 8, "max_source_tokens": 128, "max_tokens": 64, "limit": 150},
    "full": {"steps": 20_000, "batch_size": 32, "max_source_tokens": 512, "max_tokens": 140, "limit": None},
}


@dataclass(frozen=True)
class Cell:
    """An adversarial model less its rival on one domain, paired by document."""

    pair: tuple[str, str]
    domain: str
    rival: str
    seed: int
    value: float
    low: float
    high: float
    p: float

    @property
    def seen(self):
        return self.domain in self.pair


def verdict(cells, sign=1):
    """A claim about every cell holds if each one shows it. One cell refutes it, after Bonferroni's correction."""
    if all(sign * cell.value > 0 and cell.p <= ALPHA for cell in cells):
        return "holds"
    if any(sign * cell.value < 0 and cell.p * len(cells) <= ALPHA for cell in cells):
        return "does not hold"
    return "open"


def claims(cells, pretrained_on):
    """Each claim, its cells, and the sign that it gives them."""
    mixed, single = (
        [cell for cell in cells if cell.rival == rival and cell.seed == 0] for rival in ("mixed", "single")
    )
    unseen = [cell for cell in mixed if not cell.seen and cell.domain not in pretrained_on]
    informal = [cell for cell in single if cell.domain in ("tldr", "wikihow")]
    return [
        ("Adversarial beats mixed on every unseen domain", unseen, 1),
        ("Adversarial beats mixed in-domain", [cell for cell in mixed if cell.seen], 1),
        ("Adversarial beats single on two of four: tldr and wikihow", informal, 1),
        ("Single beats adversarial on the other two", [cell for cell in single if cell not in informal], -1),
    ]


class Study:
    def __init__(self, options):
        self.options = options
        self.models, self.runs = {}, {}

    def train(self, method, domains, seed=0, variant="", **changes):
        name = " ".join(filter(None, [method, "+".join(domains), variant, f"seed {seed}" if seed else ""]))
        if name not in self.models:
            dasbench.log.info(f"\n{name}")
            shared = ("init", "data", "steps", "batch_size", "max_source_tokens", "max_tokens", "device")
            options = {key: getattr(self.options, key) for key in shared} | {"validations": 5} | changes
            folder = self.options.work / "models" / name.replace(" ", "_")
            self.models[name] = dasbench.train_generator(domains, folder, method=method, seed=seed, **options)
        return name

    def run(self, name, domain, decoder="beam"):
        if (name, domain, decoder) not in self.runs:
            options = self.options
            (self.runs[name, domain, decoder],) = dasbench.run(
                decoder,
                domain,
                model=self.models[name].folder,
                data=options.data / domain,
                limit=options.limit,
                train_limit=options.train_limit,
                settings={"max_tokens": options.max_tokens},
                device=options.device,
                dtype=options.dtype,
                out=options.work / "runs",
            )
        return self.runs[name, domain, decoder]

    def difference(self, baseline, run):
        (contender,) = dasbench.compare(baseline, run, metrics=self.options.metric).contenders
        found = contender.differences[self.options.metric]
        return asdict(found.difference) | {"p": found.p}

    def reversal(self):
        """The last validation with the reversed gradient, and without."""
        names = self.train("adversarial", MAIN_PAIR), self.train("adversarial", MAIN_PAIR, 0, "lambda 0", max_lambda=0)
        last = {name: self.models[name].record.validations[-1] for name in names}
        reversed_loss, plain_loss = (one.domain_loss for one in last.values())
        if reversed_loss <= plain_loss and not self.options.go_on:
            raise dasbench.DasbenchError(
                f"The classifier's held-out loss ends at {reversed_loss:.4f}, and at {plain_loss:.4f} with λ = 0: "
                "the adversary shows no effect at this size. Raise --steps with another --work, or pass --go-on."
            )
        return {name: one.model_dump() for name, one in last.items()}

    def cells(self):
        repeats = [(MAIN_PAIR, seed) for seed in range(1, self.options.seeds)]
        for pair, seed in [*((pair, 0) for pair in PAIRS), *repeats]:
            for domain in DOMAINS:
                adversarial = self.run(self.train("adversarial", pair, seed), domain)
                rivals = {"mixed": self.train("mixed", pair, seed)}
                if domain in pair and seed == 0:
                    rivals["single"] = self.train("single", [domain])
                for rival, name in rivals.items():
                    yield Cell(pair, domain, rival, seed, **self.difference(self.run(name, domain), adversarial))

    def scores(self):
        names = [self.train("single", [domain]) for domain in DOMAINS]
        for method in "mixed", "adversarial":
            names += [self.train(method, pair) for pair in PAIRS]
            names += [self.train(method, MAIN_PAIR, seed) for seed in range(1, self.options.seeds)]
        return {name: {one: self.run(name, one).scores.to_json()["metrics"] for one in DOMAINS} for name in names}

    def together(self):
        """The ways to meet a new domain. Those that read its posts read the same ones."""
        options = self.options
        mixed, adversarial = (self.train(method, MAIN_PAIR) for method in ("mixed", "adversarial"))
        steps = math.ceil(TUNING_EPOCHS * options.train_limit / options.batch_size)
        tuning = {"train_limit": options.train_limit, "steps": steps}
        tuned = [
            self.train("single", [NEW_DOMAIN], 0, f"{options.train_limit} posts from {origin}", init=init, **tuning)
            for origin, init in (("the start", options.init), ("mixed", self.models[mixed].folder))
        ]
        ways = [(name, decoder) for decoder in ("beam", "das-retrain") for name in (mixed, adversarial)]
        for name, decoder in [*ways, *((name, "beam") for name in tuned)]:
            run, trained = self.run(name, NEW_DOMAIN, decoder), self.models[name].record
            posts = trained.domains[0] if name in tuned else run.record.training
            yield {
                "model": name,
                "decoder": decoder,
                "posts": posts and posts.fingerprint,
                "metrics": run.scores.to_json()["metrics"],
                "against_mixed": self.difference(self.run(mixed, NEW_DOMAIN), run),
                "training_seconds": trained.seconds + sum(one["seconds"] for one in trained.earlier),
                "adapting_seconds": trained.seconds if name in tuned else run.record.timing.prepare_seconds,
                "seconds_a_document": run.record.timing.decode_seconds / run.scores.n,
            }


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def interval(estimate, sign=""):
    return "{value:{0}.1f} [{low:{0}.1f}, {high:{0}.1f}]".format(sign, **estimate)


def page(results, cells, study):
    options, metric = study.options, study.options.metric

    def marked(domain):
        return domain + "†" * (domain in options.pretrained_on)

    def differences(title, chosen):
        rows = [["+".join(one.pair), marked(one.domain), one.seed, interval(asdict(one), "+")] for one in chosen]
        return table(title, ["trained on", "scored on", "seed", f"Δ {metric}"], rows)

    def score(name, domain):
        text = interval(results["scores"][name][domain][metric])
        return f"**{text}**" if domain in [one.name for one in study.models[name].record.domains] else text

    mixed = [cell for cell in cells if cell.rival == "mixed"]
    reversal = [
        [name, f"{one['domain_loss']:.4f}", f"{one['domain_accuracy']:.0f}%", f"{one['probe_accuracy']:.0f}%"]
        for name, one in results["reversal"].items()
    ]
    together = [
        [
            *(one["model"], one["decoder"], interval(one["metrics"][metric]), interval(one["against_mixed"], "+")),
            *(f"{one['metrics'][name]['value'] or 0:+.1f}" for name in ("delta_len", "delta_nov1")),
            *(f"{one[name]:,.0f}" for name in ("training_seconds", "adapting_seconds")),
            f"{one['seconds_a_document']:.3f}",
        ]
        for one in results["together"]
    ]
    costs = ["training, s", f"on {NEW_DOMAIN}, s", "s a document"]
    parts = [
        f"# Domain adaptation\n\n    {results['command']}\n",
        f"From {options.init}: {options.steps:,} steps of {options.batch_size} documents, sources cut at "
        f"{options.max_source_tokens} tokens and summaries at {options.max_tokens}, on {results['hardware']}. "
        f"Threads: {results['threads']}. "
        f"Test documents: {', '.join(f'{name} {n:,}' for name, n in results['documents'].items())}.\n",
        "Intervals are 95%, over documents; they leave out training's own noise, which the seeds show. A claim holds "
        "if every one of its cells shows it, does not hold if one shows the opposite after Bonferroni's correction, "
        "and is otherwise open. † marks a domain that the starting model had seen: it does not count as unseen.\n",
        table(
            "Claims", ["claim", "verdict", "cells", "that lean its way"], [one.values() for one in results["claims"]]
        ),
        "![Paired differences](domains.png)\n",
        table(
            f"{metric}, seen domains in bold",
            ["model", *map(marked, DOMAINS)],
            [[name, *(score(name, domain) for domain in DOMAINS)] for name in results["scores"]],
        ),
        differences("Adversarial less mixed, unseen", [one for one in mixed if not one.seed and not one.seen]),
        differences("Adversarial less mixed, seen", [one for one in mixed if not one.seed and one.seen]),
        differences("Adversarial less single", [one for one in cells if one.rival == "single"]),
        differences(
            "Adversarial less mixed, by seed",
            sorted((one for one in mixed if one.pair == MAIN_PAIR), key=lambda one: one.domain),
        ),
        table("The classifier, held out", ["model", "loss", "accuracy", "fresh probe"], reversal),
        table(
            f"A new domain: {NEW_DOMAIN}",
            ["model", "decoder", metric, "less mixed with beam", "Δ len", "Δ nov1", *costs],
            together,
        ),
    ]
    return "\n".join(parts)


def figure(cells, options):
    picture = Figure(figsize=(11, 8), layout="constrained")
    for axes, (claim, chosen, sign) in zip(
        picture.subplots(2, 2, sharex=True).flat, claims(cells, options.pretrained_on), strict=True
    ):
        rows = range(len(chosen))
        axes.hlines(rows, [cell.low for cell in chosen], [cell.high for cell in chosen], color="#0072B2")
        axes.plot([cell.value for cell in chosen], rows, "o", color="#0072B2")
        axes.axvline(0, color="grey", linestyle="--")
        marks = ["†" * (cell.domain in options.pretrained_on) for cell in chosen]
        axes.set_yticks(rows, [f"{'+'.join(c.pair)} → {c.domain}{mark}" for c, mark in zip(chosen, marks, strict=True)])
        axes.invert_yaxis()
        axes.set_title(f"{claim}\n({verdict(chosen, sign)})", fontsize=9)
        axes.set_xlabel(f"{options.metric}: adversarial less {chosen[0].rival}, 95% interval")
    return picture


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, help=f"a folder with sub-folders {', '.join(DOMAINS)}")
    parser.add_argument("--init", default="google-t5/t5-small")
    parser.add_argument("--pretrained-on", nargs="*", choices=DOMAINS, help="default: cnndm, or none for scratch")
    parser.add_argument("--size", choices=SIZES, default="small", help="the defaults of the next five")
    for name in SIZES["small"]:
        sizes = ", ".join(f"{size}: {values[name] or 'all'}" for size, values in SIZES.items())
        parser.add_argument(f"--{name.replace('_', '-')}", type=int, help=sizes)
    parser.add_argument("--seeds", type=int, default=3, help=f"for {' and '.join(MAIN_PAIR)}")
    parser.add_argument("--train-limit", type=int, default=1000, help=f"{NEW_DOMAIN} posts for DAS and fine-tuning")
    parser.add_argument("--metric", choices=("rouge1", "rouge2", "rougeLsum"), default="rouge1")
    parser.add_argument("--device")
    parser.add_argument("--dtype", help="for decoding")
    parser.add_argument("--go-on", action="store_true", help="even if the adversary shows no effect on the classifier")
    parser.add_argument("--work", type=Path, default=Path("runs/domains"), help="for the models and the runs")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent)
    options = parser.parse_args(arguments)
    for name, value in SIZES[options.size].items():
        setattr(options, name, getattr(options, name) or value)
    if options.pretrained_on is None:
        options.pretrained_on = [] if options.init == "scratch" else ["cnndm"]
    if missing := [domain for domain in DOMAINS if not (options.data / domain).is_dir()]:
        parser.error(f"{options.data} has no sub-folder {missing[0]}")
    if options.limit == 1 or options.train_limit < 8:
        parser.error("--limit must be 2 or more, and --train-limit 8 or more")
    return options


def command(arguments):
    """Without the folders, which are each user's own."""
    folders = argparse.ArgumentParser(allow_abbrev=False)
    for flag in "--data", "--work", "--out":
        folders.add_argument(flag)
    return shlex.join(["python", "results/domains.py", "--data", "DATA", *folders.parse_known_args(arguments)[1]])


def main(arguments):
    study = Study(options := parse(arguments))
    reversal, cells = study.reversal(), list(study.cells())
    results = {
        "format_version": 1,
        "command": command(arguments),
        "hardware": next(iter(study.models.values())).record.resolved["hardware"],
        "threads": next(iter(study.runs.values())).record.hardware.threads,
        "documents": {domain: run.scores.n for (_, domain, _), run in study.runs.items()},
        "claims": [
            {
                "claim": claim,
                "verdict": verdict(chosen, sign),
                "cells": len(chosen),
                "leaning": sum(sign * cell.value > 0 for cell in chosen),
            }
            for claim, chosen, sign in claims(cells, options.pretrained_on)
        ],
        "reversal": reversal,
        "cells": [asdict(cell) for cell in cells],
        "scores": study.scores(),
        "together": list(study.together()),
    }
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "domains.json").write_text(json.dumps(results, indent=1) + "\n")
    (options.out / "domains.md").write_text(page(results, cells, study), encoding="utf-8")
    figure(cells, options).savefig(options.out / "domains.png", dpi=120)
    print(*(f"{one['claim']}: {one['verdict']}" for one in results["claims"]), sep="\n")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except dasbench.DasbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
