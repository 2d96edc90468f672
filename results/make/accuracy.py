"""The discriminators' accuracy by position and by training size: the paper's Figures 2 and 3."""

import json
from functools import partial

from study import Study

import dasbench
from dasbench.reports.drawing import Chart, Panel, styles
from decoders import PAPER_SIZES

TASK = "tldr"
SIZES = (100, 400, 1000)
FEWEST_PREFIXES = 20
TOKENS = (1, 5, 20)


def _draw(curves: dict[str, list], axes) -> None:
    for rows, style in zip(curves.values(), styles(), strict=False):
        tokens, shares, _ = zip(*(row for row in rows if row[2] >= FEWEST_PREFIXES), strict=True)
        axes.plot(tokens, shares, markevery=8, **vars(style))
    axes.set(xlabel="tokens of the summary", ylabel="accuracy (%)", ylim=(45, 101), xlim=(0, 60))


def accuracy(study: Study) -> None:
    def curve(train_limit: int, **settings) -> list:
        options = study.options(TASK, out=None, train_limit=train_limit, settings={"alpha": 1, **settings})
        return dasbench.train_discriminator(**options).facts["accuracy"]

    size = PAPER_SIZES["train_limit"]
    groups = {
        ("source", f"By position, {size} posts"): {
            "prefix-lm": curve(size, preset="paper"),
            "prefix-lm without the source": curve(size, preset="paper", reads_source=False),
            "head": curve(size),
        },
        ("size", "By training size"): {f"head, {one:,} posts": curve(one) for one in SIZES},
    }
    curves = {name: rows for group in groups.values() for name, rows in group.items()}
    (study.out / "accuracy.json").write_text(json.dumps(curves) + "\n")
    charts = (
        Chart(name, title, "", [Panel(title, partial(_draw, group))], dict(zip(group, styles(), strict=False)))
        for (name, title), group in groups.items()
    )
    study.write(
        "The discriminators' accuracy",
        "Human summaries of `tldr` against t5-small's `beam`, on the held-out fifth of the training posts, "
        "which also stops the training. Accuracy is the mean of the two classes' rates, among texts of at least that "
        "length. Small sizes hold out few posts, so their curves are noisy.\n",
        f"| discriminator | {' | '.join(f'token {token}' for token in TOKENS)} |\n|{' --- |' * (len(TOKENS) + 1)}\n"
        + "".join(
            f"| {name} | {' | '.join(f'{rows[t - 1][1]:.0f}%' for t in TOKENS)} |\n" for name, rows in curves.items()
        ),
        *map(study.figure, charts),
    )
