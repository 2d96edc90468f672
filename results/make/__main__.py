"""Remakes a page of results/: `python results/make PAGE --data DATA`. The same command resumes."""

import argparse
from pathlib import Path

from accuracy import accuracy
from data import data
from pages import BART, CHAT, DTYPE, T5, ResultsPage
from tables import Table

LEARNT = "das-single,das-retrain,finetuned"
PAPER = {"preset": "paper", "rounds": 2, "round_limit": 500}
"""With all 1,800 posts in each round, as the preset has it, the page would take about twice as long."""
PAGES = {
    "data": data,
    "accuracy": accuracy,
    "tldr-bart": Table("tldr", BART, LEARNT, train_limit=1000, limit=200, read=200, wider=500, has_figures=True),
    "tldr-t5": Table("tldr", T5, LEARNT, train_limit=1000, limit=120, read=120),
    "titlegen-t5": Table("titlegen", T5, "das-retrain", train_limit=1000, limit=200, read=0),
    "cnndm-bart": Table("cnndm", BART, "checkpoint,das-retrain", train_limit=500, limit=120, read=120),
    "tldr-chat": Table("tldr", CHAT, "nucleus,das-retrain", train_limit=300, limit=120, read=120),
    "tldr-paper": Table("tldr", T5, "das-single,das-retrain", train_limit=2000, limit=500, read=120, settings=PAPER),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pages", nargs="+", choices=PAGES, metavar="PAGE", help=", ".join(PAGES))
parser.add_argument("--data", type=Path, required=True, help="a folder with cnndm/, tldr/ and titlegen/")
parser.add_argument("--work", type=Path, default=Path("runs/results"), help="for the runs and the readers' sheets")
parser.add_argument("--out", type=Path, default=Path(__file__).parents[1])
parser.add_argument("--dtype", default=DTYPE, help="float32 is faster on a CPU that lacks bfloat16")
options = parser.parse_args()
for name in options.pages:
    PAGES[name](ResultsPage(name, options.data, options.work, options.out, options.dtype))
