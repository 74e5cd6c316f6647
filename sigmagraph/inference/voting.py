"""Translating a row from all its cells, and letting several routes vote."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from sigmagraph.data.text.language import Language
from sigmagraph.graph.paths import OTHERS, Walk
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import GREEDY, Decoding, Hypothesis, Input

CANDIDATES = 8  # that each route proposes, at least


class Voter(NamedTuple):
    """A route, what it reads of a row, and its share of the vote."""

    walk: Walk
    source: Input
    share: float


class Voting:
    """Minimum Bayes risk decoding over a mixture of routes (Kumar and Byrne 2004).

    The cells that the run has learned to read together go through one multi-source hop, and each
    other cell along its own route. With `every_route`, each cell takes every short route.
    """

    def __init__(
        self,
        system: System,
        router: Router,
        decoding: Decoding = GREEDY,
        every_route: bool = False,
    ) -> None:
        # A vote weighs the edges' own probabilities, which reranking and lookup do not change.
        wide = {"beam": max(decoding.beam, CANDIDATES), "rerank": False, "lookup": False}
        self._translator, self._router = system.translator(decoding.model_copy(update=wide)), router
        self._every_route = every_route
        self._walks: dict[tuple[str, str], list[Walk]] = {}

    def search(self, rows: Sequence[Mapping[str, str]], target: str) -> list[list[Hypothesis]]:
        """Each row's candidates, the best first, or none if no cell leads to the target.

        `log_prob` is the mixture's, and `score` minus the expected edit distance in tokens.
        """
        chances: list[dict[str, float]] = [{} for _ in rows]
        flags = [Flags()] * len(rows)  # those of each route's best
        for walk, voters in self._voters(rows, target).items():
            found = self._translator.translate([voter.source for voter in voters.values()], walk)
            for (row, voter), beam in zip(voters.items(), found, strict=True):
                flags[row] |= beam[0].flags
                for each in beam:  # kept above zero, as a long text's probability can underflow
                    chance = voter.share * max(math.exp(each.log_prob), 1e-300)
                    chances[row][each.text] = chances[row].get(each.text, 0) + chance
        language = self._translator.network.languages[target]
        return [_by_risk(*each, language) for each in zip(chances, flags, strict=True)]

    def score(
        self, rows: Sequence[Mapping[str, str]], texts: Sequence[str], target: str
    ) -> list[float]:
        """The mixture's log-probability of each row's text."""
        terms: list[list[float]] = [[-math.inf] for _ in rows]
        for walk, voters in self._voters(rows, target).items():
            sources, wanted = [each.source for each in voters.values()], [texts[r] for r in voters]
            scores = self._translator.score(sources, wanted, walk)
            for (row, voter), score in zip(voters.items(), scores, strict=True):
                terms[row].append(math.log(voter.share) + score)
        return [float(np.logaddexp.reduce(each)) for each in terms]

    def _voters(
        self, rows: Sequence[Mapping[str, str]], target: str
    ) -> dict[Walk, dict[int, Voter]]:
        """By route, and then by row. Each cell has one vote, which its routes share."""
        together = () if self._every_route else self._router.multi_source.get(target, ())
        found: dict[Walk, dict[int, Voter]] = {}
        for number, row in enumerate(rows):
            cells = {name: text for name, text in row.items() if text and name != target}
            joint = tuple((name, cells.pop(name)) for name in together if name in cells)
            voters = [Voter((OTHERS, target), joint, len(joint))] if joint else []
            for name, text in cells.items():
                walks = self._routes(name, target)
                voters += [Voter(walk, text, 1 / len(walks)) for walk in walks]
            total = sum(voter.share for voter in voters)
            for voter in voters:
                found.setdefault(voter.walk, {})[number] = voter._replace(share=voter.share / total)
        return found

    def _routes(self, source: str, target: str) -> list[Walk]:
        if (source, target) not in self._walks:
            router, walks = self._router, []
            if router.ways(source, target):
                every = self._every_route
                walks = router.voters(source, target) if every else [router.route([source], target)]
            self._walks[source, target] = walks
        return self._walks[source, target]


def _by_risk(chances: Mapping[str, float], flags: Flags, language: Language) -> list[Hypothesis]:
    """The candidates by their expected edit distance from the others. Ties go to the likelier."""
    if not chances:
        return []
    tokens, weights = list(map(language.split, chances)), np.array(list(chances.values()))
    risks = cdist(tokens, tokens, scorer=Levenshtein.distance) @ weights / weights.sum()
    ranked = sorted(zip(risks.tolist(), -weights, chances, strict=True))
    return [
        Hypothesis(text, math.log(chances[text]), -risk, flags=flags) for risk, _, text in ranked
    ]
