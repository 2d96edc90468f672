import pytest

from dasbench.text.sentences import restore_line_breaks, split_sentences


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Vale paid $3.50 in the U.S. today.", "She left."],
        ["the ferry sank .", "all 12 crew survived .", "dr. vale is 22 ."],
        ["渡轮沉没了。", "船员获救。"],
        [],
    ],
)
def test_splits_a_single_line(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


@pytest.mark.parametrize("space", ["\xa0", "\x85", "\u2009", "\t"])
def test_any_space_acts_as_a_plain_one(space):
    text = "She met Anna B. Vale. They left."
    assert split_sentences(text.replace(" ", space)) == split_sentences(text)


def test_a_texts_own_lines_are_kept():
    assert split_sentences("It sank. All swam.\r\n\nNo stop") == ["It sank. All swam.", "No stop"]


def test_markers_become_line_breaks_and_paths_stay():
    assert restore_line_breaks(r"One.<n>Two .\nSee C:\new") == "One.\nTwo .\nSee C:\\new"
