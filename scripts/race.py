"""Validation accuracy after a fixed CPU time, for choosing defaults. Test rows are never scored.

usage: python scripts/race.py SECONDS GRAPH [key=value ...]

The clock drives the learning rate and the schedule, so a slow variant runs the same course in
fewer steps. Prints one line of JSON.
"""

import json
import sys
import time

import torch

import languages  # noqa: F401  (registers the built-in sources)
from sigmagraph.inference.translator import Translator
from sigmagraph.job import Job
from sigmagraph.training.trainer import Trainer
from sigmagraph.training.validation import validate

TICKS = 1_000_000


def race(seconds: float, graph: str, overrides: list[str]) -> dict[str, object]:
    torch.set_num_threads(1)
    plan = Job.of(graph, [*overrides, f"train.steps={TICKS}"]).plan()
    trainer, steps, began = Trainer(plan), 0, time.process_time()
    while (used := (time.process_time() - began) / seconds) < 1:
        trainer.steps_done = int(used * TICKS)
        trainer.step()
        steps += 1
    translator = Translator(trainer.network.eval())
    scores = validate(translator, plan.data.exam("valid"), plan.experiment.graph().edges, 500)
    accuracy = {name: round(each["sentence_accuracy"], 3) for name, each in scores.routes.items()}
    return {"graph": graph, "overrides": overrides, "steps": steps, "accuracy": accuracy}


if __name__ == "__main__":
    print(json.dumps(race(float(sys.argv[1]), sys.argv[2], sys.argv[3:])))
