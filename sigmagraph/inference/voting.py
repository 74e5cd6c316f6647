"""Several paths choose together, by minimum Bayes risk (Kumar and Byrne 2004) or as a product."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain
from operator import or_
from statistics import fmean
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from sigmagraph.data.batches.masking import MOST_CELLS
from sigmagraph.data.text.language import Language
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import Beam, Hypothesis, Input, cells_of
from sigmagraph.inference.routing import Router

CANDIDATES = 8  # that each voter proposes, at least
PIVOT_TEXTS = 4  # that a route sums over, at least, to score another's output
VETO = -1e4  # in the place of minus infinity, so that the other routes still rank
# A reranker spreads its probability so widely that a word which is merely central would often win.
RERANKED_POWER = 1.5
MOST_RELATIVES = MOST_CELLS - 1  # that are read together: as many as in training


class Voter(NamedTuple):
    """A path, what it reads of a line, and its share of the vote."""

    path: Path
    source: Input
    share: float = 1.0


def voters_of(text: Input, path: Path, router: Router, every_route: bool = False) -> list[Voter]:
    """The paths that a line takes. Each of its cells has one vote, which its paths share.

    The cells that the run has learned to read together take one path, but of many relatives only
    the nearest. Each other cell takes its best route to the first stop. With `every_route`, each
    cell takes every short route.
    """
    present = {name for name, _ in cells_of(text, path)}
    if not ((bare := router.bare(path)).is_multi_source or every_route):
        whole = present >= {*bare.sources, *router.spec.given_on(bare.hops)}
        return [Voter(bare, text)] if whole else []
    cells, (stop, *onward), voters = dict(cells_of(text, path)), path.stops, []
    if cells.keys() <= set(router.spec.bundles):  # tags alone say nothing of a word
        return []
    relatives = [name for name in router.nearest.get(stop, ()) if name in cells]
    for name in () if every_route else relatives[MOST_RELATIVES:]:
        del cells[name]
    together = [name for name in router.multi_source.get(stop, ()) if name in cells]
    if len(together) >= router.fewest_together and not every_route:
        joint = tuple((name, cells.pop(name)) for name in together)
        voters.append(Voter(replace(path, sources=()), joint, len(joint)))
    for name, cell in cells.items():
        routes = router.voters(name, stop, every_route)
        if routes and len(present) == 1 and not (every_route or onward):
            routes = [router.default(routes[0])]  # as from that source alone
        for way in (Path.of(*route.walk, *onward) for route in routes):
            if present.issuperset(given := router.spec.given_on(way.hops)):
                voters.append(Voter(way, text if given else cell, 1 / len(routes)))
    total = sum(voter.share for voter in voters)
    return [voter._replace(share=voter.share / total) for voter in voters]


def pooled(beams: Sequence[Beam], language: Language) -> Beam:
    """What any of these routes proposes, each text once."""
    votes: dict[str, Beam] = {}
    for candidate in chain(*beams):
        votes.setdefault(candidate.text, []).append(candidate)
    return [
        Hypothesis(
            text,
            fmean(h.log_prob for h in cast),
            flags=reduce(or_, (h.flags for h in cast)),
            looked_up=any(h.looked_up for h in cast),
            probability=fmean(h.probability for h in cast),
            length=len(language.split(text)) + 1,
        )
        for text, cast in votes.items()
    ]


def as_product(candidate: Hypothesis, log_probs: Sequence[float], back: float) -> Hypothesis:
    """A candidate with the mean of the routes' `log_probs` of it (Hinton 2002).

    An edge that learned from its own outputs is too sure of them, so a mixture would follow it. In
    a product each route has a veto instead. So has the way `back`, with its log-probability for
    each symbol of the source. What training pairs gave scores 0, as on any route.
    """
    log_prob = fmean(max(each, VETO) for each in log_probs)
    bonus = max(back * candidate.length, VETO) / len(log_probs)
    return replace(
        candidate,
        log_prob=log_prob,
        probability=fmean(np.exp(log_probs)),
        bonus=-log_prob if candidate.looked_up else bonus,
    )


def by_risk(
    voters: Sequence[Voter], beams: Sequence[Beam], language: Language, power: float = 1
) -> Beam:
    """All the candidates, by their expected edit distance from the others, which is minus `score`.

    The expectation takes each probability to this `power`. Ties go to the likelier.
    The flags are those of each voter's best.
    """
    flags = reduce(or_, (beam[0].flags for beam in beams))
    votes: dict[str, list[tuple[float, Hypothesis]]] = {}
    for voter, beam in zip(voters, beams, strict=True):
        for candidate in beam:
            votes.setdefault(candidate.text, []).append((voter.share, candidate))
    # They are kept above zero, as a long text's probability can underflow.
    chances = [sum(s * max(c.probability, 1e-300) for s, c in cast) for cast in votes.values()]
    tokens = list(map(language.split, votes))
    odds = (np.array(chances) / max(chances)) ** power if power != 1 else np.array(chances)
    risks = cdist(tokens, tokens, scorer=Levenshtein.distance) @ odds / sum(odds)
    mixed = [
        Hypothesis(
            text,
            float(np.logaddexp.reduce([np.log(share) + c.log_prob for share, c in cast])),
            -risk,
            max(cast, key=lambda vote: vote[0] * vote[1].probability)[1].intermediate,
            flags,
            any(candidate.looked_up for _, candidate in cast),
            chance,
        )
        for (text, cast), risk, chance in zip(votes.items(), risks.tolist(), chances, strict=True)
    ]
    return sorted(mixed, key=lambda winner: (-winner.score, -winner.probability, winner.text))
