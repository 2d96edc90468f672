"""A task that makes its own examples. One that has files returns their path from `data` instead."""

from itertools import product

from dasbench import Example, Task

SHIPS = ["ferry", "trawler", "tanker", "yacht"]
CAUSES = ["a storm", "thick fog", "an engine fault", "a strike"]
DAYS = {"train": ["Monday", "Tuesday"], "validation": ["Wednesday"], "test": ["Friday"]}


class Harbour(Task):
    """Made-up notices of delayed ships."""

    default_model = "google-t5/t5-small"
    instruction = "Summarise the notice above in one sentence."
    caveat = "The harbour task is made from a template. Do not quote it."

    def data(self):
        return {split: [notice(*parts) for parts in product(SHIPS, CAUSES, days)] for split, days in DAYS.items()}


def notice(ship, cause, day):
    source = (
        f"The harbour office opened as usual on {day}. It said that the {ship} would not sail before night, "
        f"because of {cause}. The crew stayed in town, and the council met to discuss the delay."
    )
    return Example(f"{day}-{ship}-{cause}", source, (f"The {ship} was delayed by {cause}.",))
