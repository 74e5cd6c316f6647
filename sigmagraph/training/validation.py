"""Judging weights on the validation rows, and keeping the best of them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from sacrebleu.metrics import CHRF
from torch import Tensor

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.evaluation import metrics
from sigmagraph.graph.paths import Hop, Walk, name_of, paths_between
from sigmagraph.inference.translator import Translator

SAMPLES = 5  # of each route


class Sample(NamedTuple):
    source: str
    intermediate: tuple[str, ...]
    output: str
    reference: str


@dataclass
class Validation:
    routes: dict[str, dict[str, float]] = field(default_factory=dict)
    samples: dict[str, list[Sample]] = field(default_factory=dict)

    @property
    def score(self) -> float:
        return sum(each["score"] for each in self.routes.values()) / len(self.routes)


def validation_walks(hops: Collection[Hop], evaluation_set: EvaluationSet) -> list[Walk]:
    """Each edge itself where there are pairs for it, and otherwise its shortest round trip."""
    walks: list[Walk] = []
    for source, target in hops:
        back = next(paths_between(hops, target, source, 1), None)
        if evaluation_set.between(source, target)[0]:
            walks.append((source, target))
        elif back:
            walks.append((source, *back))
    return walks


def validate(
    translator: Translator, evaluation_set: EvaluationSet, walks: Iterable[Walk], most: int
) -> Validation:
    """Score the walks that the exam covers, each on at most `most` evenly spaced rows."""
    result = Validation()
    for walk in walks:
        sources, references = evaluation_set.between(walk[0], walk[-1])
        if not sources:
            continue
        stride = -(-len(sources) // most)
        sources, references = sources[::stride], references[::stride]
        best = [each[0] for each in translator.translate(sources, walk)]
        outputs, language = [each.text for each in best], translator.network.languages[walk[-1]]
        exact = metrics.sentence_accuracy(outputs, references, language).value()
        chrf = metrics.by_sacrebleu(CHRF(), outputs, references).value()
        # Exact match alone is blind on free text, and chrF alone on logical forms.
        score = (exact + chrf / 100) / 2
        result.routes[name_of(walk)] = {"sentence_accuracy": exact, "chrf": chrf, "score": score}
        result.samples[name_of(walk)] = [
            Sample(source, each.intermediate, each.text, right[0])
            for source, each, right in zip(sources[:SAMPLES], best, references, strict=False)
        ]
    return result


class BestWeights:
    """The weights of the best validations so far. Of equal scores, the later wins."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.kept: list[tuple[float, int, dict[str, Tensor]]] = []  # score, step, weights
        self.since_gain = 0

    @property
    def steps(self) -> list[int]:
        return [step for _, step, _ in self.kept]

    def offer(self, score: float, step: int, weights: Mapping[str, Tensor]) -> None:
        self.since_gain = self.since_gain + 1 if self.kept and score <= self.kept[0][0] else 0
        copy = {name: each.detach().to("cpu", copy=True) for name, each in weights.items()}
        ranked = sorted([*self.kept, (score, step, copy)], key=lambda each: each[:2], reverse=True)
        self.kept = ranked[: self.count]

    def average(self) -> dict[str, Tensor]:
        kept = [weights for _, _, weights in self.kept]
        return {  # as an offset from the first, so that frozen weights stay exactly as they are
            name: first + torch.stack([each[name] - first for each in kept]).mean(0)
            for name, first in kept[0].items()
        }

    def state_dict(self) -> dict[str, Any]:
        return {"kept": self.kept, "since_gain": self.since_gain}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
