"""Time whole default runs against the first release, against neural peers, and on one core.

Run it on an idle Linux machine. What is finished in OUT is kept.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import neural_peers
from benchmarks.commands import command, kept
from benchmarks.measuring import corpus_of, graph_of
from benchmarks.tasks import TASKS, Part

ROOT = Path(__file__).parent.parent
FIRST_RELEASE = "86d810f"
PEERS = {"g2p_ice": "yoyodyne", "g2p_ita": "yoyodyne", "multi30k": "joeynmt"}
DIRECT = TASKS["rosetta"].routes


def train(graph: dict[str, Any] | None, folder: Path, code: Path = ROOT) -> dict[str, Any]:
    """A whole `train` command of some checkout, with a new MLflow store. `None` is the demo."""
    file = folder / "graph.yaml" if graph else code / "graphs" / "rosetta_three.yaml"
    if graph:
        file.write_text(json.dumps(graph))
    began = time.time()
    command("train", file, "out=run", folder=folder, PYTHONPATH=str(code), MLFLOW_TRACKING_URI="")
    seconds, run = time.time() - began, folder / "run"
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return {
        "seconds": seconds,
        "validations": [r | {"time": r["time"] - began} for r in records if "valid/score" in r],
        "routes": json.loads((run / "results.json").read_text())["routes"],
    }


def against_release(data: Path, out: Path) -> Iterator[str]:
    """The demo and Icelandic: the first release and we on two cores, and we on one."""
    if not (release := out / FIRST_RELEASE).exists():
        subprocess.run(["git", "clone", "--quiet", ROOT, release], check=True)
    subprocess.run(["git", "checkout", "--quiet", FIRST_RELEASE], cwd=release, check=True)

    def ice(folder: Path, code: Path = ROOT) -> dict[str, Any]:
        parts = TASKS["g2p_ice"].parts(data)
        graph: Any = graph_of(parts, folder)
        [test] = (part for part in parts if part.split == "test")
        graph["corpora"]["test"] = corpus_of(test, folder, "test")
        if code == release:  # which does not choose tokenizers
            graph["languages"] = {"word": {"tokenizer": "char"}, "phones": {}}
        return train(graph, folder, code)

    for name, run, routes in ("ice", ice, ["word-phones"]), ("demo", partial(train, None), DIRECT):
        runs = {
            "first release": kept(out / f"{name}_release", 2, partial(run, code=release)),
            "two cores": kept(out / f"{name}_two", 2, run),
            "one core": kept(out / f"{name}_one", 1, run),
        }
        for label, result in runs.items():
            worst = min(result["routes"][route]["sentence_accuracy"] for route in routes)
            ratio = result["seconds"] / runs["two cores"]["seconds"]
            yield f"{name}, {label}: {result['seconds']:.0f} s ({ratio:.2f}×), accuracy {worst:.3f}"
            if times := [
                record["time"] for record in result["validations"] if record["valid/score"] >= 0.99
            ]:
                yield f"{name}, {label}: validation first scored .99 after {times[0]:.0f} s"


def against_peer(name: str, python: Path, data: Path, out: Path) -> Iterator[str]:
    """The seconds to the peer's best validation score, from the same pairs and on one core."""
    task = TASKS[name]
    ends = task.routes[0].split("-")
    paired = [p for p in task.parts(data) if p.split != "test" and p.texts.keys() == set(ends)]
    parts = [  # we validate on 500 rows at most, so both get those
        Part(split, {end: texts[end][:500] if split == "valid" else texts[end] for end in ends})
        for split, texts in paired
    ]

    def peer(folder: Path) -> neural_peers.Curve:
        for split, texts in parts:
            for side, end in zip(("source", "target"), ends, strict=True):
                lines = "".join(text + "\n" for text in texts[end])
                (folder / f"{split}.{side}").write_text(lines, "utf-8")
        return getattr(neural_peers, PEERS[name])(python, folder)

    theirs, best = max(kept(out / f"{name}_peer", 1, peer), key=lambda point: point[1])
    ours = kept(out / f"{name}_ours", 1, lambda folder: train(graph_of(parts, folder), folder))
    key = f"valid/{'chrf' if task.metric == 'chrf' else 'sentence_accuracy'}/{task.routes[0]}"
    yield f"{name}, {PEERS[name]}: its best, {best:.4g}, after {theirs:.0f} s"
    if times := [record["time"] for record in ours["validations"] if record[key] >= best]:
        yield f"{name}, we: as good after {times[0]:.0f} s ({theirs / times[0]:.1f}×)"
    yield f"{name}, we: {ours['validations'][-1][key]:.4g} at the end, {ours['seconds']:.0f} s"


def main() -> None:
    """Run the races that the arguments ask for, and print their figures."""
    add = (parser := argparse.ArgumentParser("races", description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("--release", action="store_true", help="race the first release, and one core")
    for peer in dict.fromkeys(PEERS.values()):
        add(f"--{peer}", type=Path, metavar="PYTHON", help="that of an environment which has it")
    add("--out", type=Path, default=Path("runs/races"))
    args = parser.parse_args()
    data, out = args.data.absolute(), args.out.absolute()
    races = [against_release(data, out)] if args.release else []
    for name, peer in PEERS.items():
        if python := getattr(args, peer):
            races.append(against_peer(name, python.absolute(), data, out))
    for race in races:
        for line in race:
            print(line, flush=True)


if __name__ == "__main__":
    main()
