"""Prints the speed table: `python benchmarks/speed --data DATA`. docs/speed.md has the method."""

import argparse
from pathlib import Path

import adapter
import commands
import comparing
import decoding
import endpoint
import rivals
import sampling
import scaling
import torch
import transformers
from timing import HEADER
from workloads import Setting

from dasbench.models import devices

PARTS = {
    part.__name__: part
    for part in (
        *(decoding.bart, decoding.t5, decoding.single, decoding.chat, decoding.long, decoding.backend),
        *(decoding.das, decoding.prefix_lm, adapter.lora, adapter.preparation, decoding.precision),
        *(sampling.sampling, rivals.rivals, endpoint.endpoint, comparing.comparing, scaling.workers),
        *(commands.score, commands.startup, commands.summarize, commands.interfaces, commands.memory),
    )
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--data", type=Path, help="a folder with cnndm/, tldr/ and published/; by default the Hub")
parser.add_argument("--device", default=devices.choose("auto", "auto")[0], choices=["cpu", "cuda"])
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--scale", type=float, help="multiplies the numbers of documents; 1 on a CPU, 16 on a GPU")
parser.add_argument("--train-limit", type=int, default=100)
parser.add_argument("--random-weights", action="store_true", help="models of real shape and random texts; no download")
options = vars(parser.parse_args())
options["scale"] = options["scale"] or (1 if options["device"] == "cpu" else 16)
chosen = options.pop("parts") or PARTS
if unknown := set(chosen) - set(PARTS):
    parser.error(f"unknown part: {', '.join(unknown)}")

transformers.logging.set_verbosity_error()
transformers.logging.disable_progress_bar()
setting = Setting(**options)
print(f"{devices.hardware_name(setting.device)}, {torch.get_num_threads()} threads, {setting.dtype}\n\n{HEADER}")
for name in chosen:
    PARTS[name](setting)
