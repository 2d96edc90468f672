"""`adapter`'s accuracy by position, for each generator and size of training set: the paper's Figures 2 and 3."""

from collections.abc import Mapping, Sequence
from functools import partial

from matplotlib.axes import Axes
from pages import BART, T5, ResultsPage

import dasbench
from dasbench.rendering.markdown import markdown
from dasbench.rendering.page import Grid, numbers, words
from dasbench.reports.charts import Chart, Panel, styles

TRAININGS = ((BART, 1000), (T5, 1000), (T5, 300), (T5, 100))
TOKENS = (2, 5, 10, 20)
FEWEST_PREFIXES = 30
METHOD = """\
Human summaries of `tldr` against the generator's `beam`, on the held-out training posts: a fifth, at most 100. A prefix
counts as human if the LoRA gives it more likelihood than the generator does. Accuracy is the mean of the two classes'
rates, among texts of at least that length. Small training sets hold out few posts, so their curves are noisy. The first
token is left out, since bart-large-cnn's is forced.
"""


def accuracy(page: ResultsPage) -> None:
    def curve(model: str, size: int) -> Sequence[Sequence[float]]:
        # α has no part in the accuracy, and giving it skips its tuning.
        options = page.options("tldr", model) | {"train_limit": size, "settings": {"alpha": 1}}
        return dasbench.train_discriminator(**options).facts["accuracy"]

    curves = {f"{model.split('/')[1]}, {size:,} posts": curve(model, size) for model, size in TRAININGS}
    columns = [numbers(f"token {at}", [f"{rows[at - 1][1]:.0f}%" for rows in curves.values()]) for at in TOKENS]
    chart = Chart(
        "position",
        "Accuracy by position",
        f"A curve ends below {FEWEST_PREFIXES} prefixes. After Figures 2 and 3 of Scialom et al. 2020.",
        [Panel("Human or generated?", partial(_draw, curves))],
        dict(zip(curves, styles(), strict=False)),
    )
    table = markdown([Grid([words("generator, training set", list(curves))], [columns])])
    page.write("`adapter`'s accuracy", METHOD, table, page.figure(chart))


def _draw(curves: Mapping[str, Sequence[Sequence[float]]], axes: Axes) -> None:
    for rows, style in zip(curves.values(), styles(), strict=False):
        tokens, shares, _ = zip(*(row for row in rows[1:] if row[2] >= FEWEST_PREFIXES), strict=True)
        axes.plot(tokens, shares, markevery=6, **vars(style))
    axes.set(xlabel="tokens of the summary", ylabel="accuracy (%)", ylim=(45, 101), xlim=(0, 40))
