"""The report at the size of CNN/DailyMail's test split: its size, the time to make it, and to use it in Chromium.

    python benchmarks/report_scale.py TASK_FOLDER WORK_FOLDER

The task's documents are cycled up to `--documents`. Five systems pick sentences from them, so no model is needed.
"""

import argparse
import json
import random
import resource
import shutil
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

from playwright.sync_api import sync_playwright

import dasbench
from dasbench.data.corpus import open_corpus


def write_systems(task: Path, folder: Path, documents: int) -> list[Path]:
    examples = open_corpus(task).evaluation("all").examples
    split = [(example, dasbench.split_sentences(" ".join(example.source.split()))) for example in examples]
    paths = [folder / f"picker-{number}.jsonl" for number in range(5)]
    for number, path in enumerate(paths):
        rng = random.Random(number)
        with path.open("w") as file:
            for at, (example, sentences) in enumerate(islice(cycle(split), documents)):
                output = " ".join(rng.choices(sentences[: 4 + 4 * number] or [""], k=3))
                row = {"id": f"d{at}", "source": example.source, "reference": example.references, "output": output}
                print(json.dumps(row), file=file)
    return paths


def use(report: Path) -> None:
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(300_000)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable", {"timeDomain": "threadTicks"})
        steps: dict[str, Callable[[], object]] = {
            "open": lambda: page.goto(report.resolve().as_uri()),
            "sort": lambda: page.select_option("[name=value]", "len"),
            "first search": lambda: page.fill("[name=search]", "prime minister"),
            "next search": lambda: page.fill("[name=search]", "police said"),
        }
        worked = 0.0
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            page.wait_for_selector(".browser[aria-busy=false]")
            seconds = time.perf_counter() - started
            figures = {one["name"]: one["value"] for one in session.send("Performance.getMetrics")["metrics"]}
            print(
                f"{name}: {seconds:.2f} s, of which the page worked {figures['TaskDuration'] - worked:.2f} s; "
                f"heap {figures['JSHeapUsedSize'] / 1e6:.0f} MB; {page.locator('.status').first.text_content()}"
            )
            worked = figures["TaskDuration"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--documents", type=int, default=11_490)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    systems = dasbench.load_systems(write_systems(arguments.task, arguments.folder, arguments.documents))
    started, worked = time.perf_counter(), time.process_time()
    page = dasbench.report(systems, arguments.folder / "report.html").page
    print(
        f"report: {time.perf_counter() - started:.1f} s, {time.process_time() - worked:.1f} s of CPU; "
        f"{page.stat().st_size / 1e6:.1f} MB; peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB"
    )
    use(page)


if __name__ == "__main__":
    main()
