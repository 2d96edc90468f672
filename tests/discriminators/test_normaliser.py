import pytest

from dasbench import Output
from dasbench.discriminators.normaliser import Normaliser


@pytest.mark.parametrize(
    ("generated", "expected"),
    [
        ("The ferry sank. It was old.", "Crew swam to the U.S. shore. Hull was told. They left."),
        ("the ferry sank . it was old .", "crew swam to the U.S. shore . Hull was told . they left ."),
        ("The ferry sank.\nIt was old", "Crew swam to the U.S. shore.\nHull was told. They left"),
    ],
)
def test_human_summaries_take_the_generators_typography(generated, expected, tiny_model):
    style = Normaliser.of(tiny_model("t5").generator, [Output("a", generated, tokens=(4, 1))], ["It sank.", "Old"])
    human = "Crew swam to the U.S. shore .\nHull was told. they  left"
    assert style.rewrite(human, source="They sailed from Hull.") == expected


def test_titles_get_no_full_stop(tiny_model):
    titles = ["A Ferry Sinks", "Old Hulls", "Swimming Ashore", "Hull and Back", "Left Behind", "Why Did It Sink?"]
    style = Normaliser.of(tiny_model("t5").generator, [Output("a", "The ferry sank.", tokens=(4, 1))], titles)
    assert [style.rewrite(title, source="") for title in titles] == titles
