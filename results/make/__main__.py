"""Remakes a page of results/: `python results/make PAGE --data DATA`. The same command resumes."""

import argparse
from functools import partial
from pathlib import Path

import ablations
import accuracy
import rivals
from study import Study

import decoders

PAGES = {
    "data": decoders.data,
    **{task: partial(decoders.main_table, task) for task in ("tldr", "cnndm")},
    **{f"{task}-paper": partial(decoders.paper_preset, task) for task in ("tldr", "cnndm")},
    **{f"{task}-bart": partial(decoders.on_bart, task) for task in ("tldr", "cnndm")},
    "grid": ablations.grid,
    "ablation": ablations.departures,
    "accuracy": accuracy.accuracy,
    "rivals": rivals.rivals,
    "chat": rivals.chat,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pages", nargs="+", choices=PAGES, metavar="PAGE", help=", ".join(PAGES))
parser.add_argument("--data", type=Path, required=True, help="a folder with cnndm/ and tldr/")
parser.add_argument("--work", type=Path, default=Path("runs/results"), help="for the runs")
parser.add_argument("--out", type=Path, default=Path(__file__).parents[1])
options = parser.parse_args()
for page in options.pages:
    PAGES[page](Study(page, options.data, options.work, options.out))
