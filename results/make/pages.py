"""What every page shares: where its runs lie, and how its text and figures are written."""

from dataclasses import dataclass
from pathlib import Path

import dasbench
from dasbench.reports.charts import Chart

T5, BART, CHAT = "google-t5/t5-small", "facebook/bart-large-cnn", "HuggingFaceTB/SmolLM2-135M-Instruct"
DTYPE = "bfloat16"


@dataclass(frozen=True)
class ResultsPage:
    name: str
    data: Path
    work: Path
    out: Path
    dtype: str

    def options(self, task: str, model: str) -> dict:
        return {"task": task, "data": self.data / task, "model": model, "dtype": self.dtype}

    def write(self, title: str, *parts: str) -> None:
        flag = "" if self.dtype == DTYPE else f" --dtype {self.dtype}"
        command = f"    python results/make {self.name} --data DATA{flag}\n"
        (self.out / f"{self.name}.md").write_text("\n".join([f"# {title}\n", command, *parts]), encoding="utf-8")
        dasbench.log.info(f"Wrote {self.name}.md.")

    def figure(self, chart: Chart) -> str:
        name = f"{self.name}-{chart.name}.svg"
        (self.out / name).write_bytes(chart.file("svg"))
        return f"![{chart.title}]({name})\n\n{chart.caption}\n"
