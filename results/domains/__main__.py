"""Does a domain adversary help a summariser, and is it better to adapt in training or at decoding?

    python results/domains --data DIR                  # about two hours of one core
    python results/domains --data DIR --size full      # for a GPU

It trains a model on each of four domains, and a mixed and an adversarial one on each pair, and scores them all on
all four. The same command resumes. It writes domains.md, domains.json and domains.png into --out.
"""

import argparse
import json
import shlex
import sys
from dataclasses import asdict
from pathlib import Path

from claims import claims, verdict
from experiment import DOMAINS, MAIN_PAIR, NEW_DOMAIN, Experiment
from page import figure, page

import dasbench

SIZES = {
    "small": {"steps": 200, "batch_size": 8, "max_source_tokens": 128, "max_tokens": 64, "limit": 150},
    "full": {"steps": 20_000, "batch_size": 32, "max_source_tokens": 512, "max_tokens": 140, "limit": None},
}


def parse(arguments: list[str]) -> argparse.Namespace:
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
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1])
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


def command(arguments: list[str]) -> str:
    """Without the folders, which are each user's own."""
    folders = argparse.ArgumentParser(allow_abbrev=False)
    for flag in "--data", "--work", "--out":
        folders.add_argument(flag)
    return shlex.join(["python", "results/domains", "--data", "DATA", *folders.parse_known_args(arguments)[1]])


def main(arguments: list[str]) -> None:
    study = Experiment(options := parse(arguments))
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
