import pytest
from made_up_texts import values

SOURCE = "On the 12th, dr. vale's ferry left Hull with 1,200 people and $3.50. Its name is Élan"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("The ferry left Hull for Oslo.", 50),
        ("They met Vale on the 12 aboard Élan.", 0),
        ("1200 people paid 3.50 each, and 200 paid 3.", 50),
        ("It left Hul.", 100),
        ("Nobody knows. Perhaps I do.", None),
        ("", None),
    ],
)
def test_share_of_numbers_and_names(output, expected):
    assert values("unsourced", [(output, "It left Hull.")], SOURCE)["unsourced"] == expected


def test_several_references_weigh_as_one_document():
    rows = [("to Oslo", ["to Oslo", "to Hull", "to sea"]), ("to Oslo", ["to Hull"])]
    assert values("unsourced", rows, SOURCE) == {"unsourced": 100, "delta_unsourced": 25 - 100}
