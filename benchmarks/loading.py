"""Time and memory to load a corpus of ten-word lines.

usage: python benchmarks/loading.py LINES
"""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import peak_megabytes
from sigmagraph.experiment.job import Job

GRAPH = """
languages: {a: {}, b: {}}
corpora: {few: {files: {a: few, b: few}}, many: {files: {a: many}}}
"""


def load(folder: Path, lines: int) -> str:
    words, rng = [f"word{number}" for number in range(5000)], random.Random(0)
    for name, count in ("few", 100), ("many", lines):
        with (folder / name).open("w") as file:
            file.writelines(" ".join(rng.choices(words, k=10)) + "\n" for _ in range(count))
    (folder / "graph.yaml").write_text(GRAPH)
    job, began = Job.of(folder / "graph.yaml"), time.perf_counter()
    peak = peak_megabytes(job.plan)
    return f"{lines:,} lines: {time.perf_counter() - began:.1f} s, {peak:.0f} MB at the peak"


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        print(load(Path(temporary), int(sys.argv[1])))
