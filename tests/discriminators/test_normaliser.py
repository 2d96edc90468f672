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
    human = "Crew swam to the U.S. shore .\nHull was told. they  left"
    style = Normaliser.of(tiny_model("t5").generator, [Output("a", generated, tokens=(4, 1))], [human])
    assert style.rewrite(human, source="They sailed from Hull.") == expected


@pytest.mark.parametrize(
    ("generated", "expected"),
    [
        ("The ferry sank near the coast.", "Why I left Hull on a long-range RORO ferry."),
        ("The Ferry Sank Near the Coast.", "Why I Left Hull on a Long-Range RORO Ferry."),
        ("Die alte Fähre sank heute nahe der Küste.", "Why I Left Hull on a Long-Range RORO Ferry."),
    ],
)
def test_title_case_is_undone_only_for_a_generator_that_capitalises_few_words(generated, expected, tiny_model):
    title = "Why I Left Hull on a Long-Range RORO Ferry"
    style = Normaliser.of(tiny_model("t5").generator, [Output("a", generated, tokens=(4, 1))], [title])
    assert style.rewrite(title, source="They sailed from Hull.") == expected
