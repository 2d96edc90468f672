"""The filtered part of Webis-TLDR-17 (Völske et al. 2017; Stiennon et al. 2020)."""

import re

from dasbench import HubTask

_PROMPT = re.compile(r"SUBREDDIT: [^\n]*\s+TITLE:(?P<title>.*?)\nPOST:(?P<post>.*)TL;DR:", re.DOTALL)


class Tldr(HubTask):
    """Reddit posts with their authors' TL;DRs: the filtered set that the field uses."""

    repo = "trl-lib/tldr"
    files = "data/*.parquet"
    source_column = "prompt"
    reference_column = "completion"
    instruction = "Write a TL;DR of the Reddit post above in one or two sentences, as its author would."

    def clean_source(self, text: str) -> str:
        """The title and the post, without the prompt's scaffold."""
        prompt = _PROMPT.fullmatch(text)
        return f"{prompt['title'].strip()}\n{prompt['post'].strip()}".strip() if prompt else text
