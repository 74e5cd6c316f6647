"""The one way to translate: propose candidates, give them features, choose, and calibrate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain, islice
from operator import truediv
from typing import TypeVar

import numpy as np

from sigmagraph.graph.paths import Path
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.hypothesis import GREEDY, Beam, Decoding, Hypothesis, Input
from sigmagraph.inference.parts import Cutter
from sigmagraph.inference.proposing import function_of, log_probs, propose
from sigmagraph.inference.reranking import reranked, shortlists
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.voting import (
    CANDIDATES,
    PIVOT_TEXTS,
    RERANKED_POWER,
    Voter,
    as_product,
    by_risk,
    pooled,
    voters_of,
)

T = TypeVar("T")

REMEMBERED = 100_000  # hypotheses of a hop, unless they are words, of which text has only so many


class Translator:
    """Searches along paths.

    Text, not ids, passes between hops, so a pivot route equals its hops run one by one.
    Paths share hops, so it remembers what it has found: make a new one when the weights change.
    """

    def __init__(
        self, system: System, decoding: Decoding = GREEDY, router: Router | None = None
    ) -> None:
        """The `router` says which paths the cells of several sources take."""
        self.system, self.decoding, self.languages = system, decoding, system.network.languages
        self.router = router or Router(system.network.spec, ())
        self._known: dict[Path, dict[Input, Beam]] = {}

    @cached_property
    def wide(self) -> "Translator":
        """The translator whose beams are wide enough for a vote."""
        return self._widened(CANDIDATES)

    @cached_property
    def _judge(self) -> "Translator":
        """After its own best text at the pivot alone, a route would veto nearly any rival."""
        return self._widened(PIVOT_TEXTS)

    def _widened(self, beam: int) -> "Translator":
        if self.decoding.samples or self.decoding.beam >= beam:
            return self
        return Translator(self.system, self.decoding.model_copy(update={"beam": beam}), self.router)

    def translate(
        self, texts: Sequence[Input], path: Path, numbers: Sequence[int] = (), vote: bool = False
    ) -> list[Beam]:
        """Each text's hypotheses, or none if no cell of it leads to the target.

        A line with one cell is translated as from that source alone, and the cells of any other
        vote. With `vote`, every short route does. Sampling is seeded by the texts' `numbers`.
        """
        numbers = numbers or range(len(texts))
        read = [self._readable(text, path.stops[0]) for text in texts]
        ballots = [voters_of(text, path, self.router, vote) for text, _ in read]
        voted = [vote or len(b) != 1 or b[0].path.is_multi_source for b in ballots]

        def search(wide: bool, route: Path, lines: list[int], sources: list[Input]) -> list[Beam]:
            translator = self.wide if wide else self
            return translator._whole_lines(sources, route, [numbers[line] for line in lines])

        proposals, chosen = _for_each_voter(ballots, voted, search), []
        for wide, voters, beams, number in zip(voted, ballots, proposals, numbers, strict=True):
            beam = self._choose(voters, beams, number, wide) if voters else []
            if voters and voters[0].path != path:  # a cell's own pivots are not the path's
                kept = len(path.pivots)
                beam = [replace(h, intermediate=h.intermediate[::-1][:kept][::-1]) for h in beam]
            chosen.append(beam)
        return [
            [replace(h, flags=h.flags | flags) for h in beam] if flags else beam
            for beam, (_, flags) in zip(chosen, read, strict=True)
        ]

    def best(self, texts: Sequence[Input], path: Path) -> list[str]:
        """Each text's best translation."""
        return [beam[0].text if beam else "" for beam in self.translate(texts, path)]

    def score(self, sources: Sequence[Input], targets: Sequence[str], path: Path) -> list[float]:
        """log p(target | source), summed over the voters and the texts carried to the last hop."""

        def score(_: bool, route: Path, lines: list[int], texts: list[Input]) -> list[float]:
            *earlier, last = self._routes(route)[0].legs
            carried = [[(self._input(last, text), 0.0)] for text in texts]
            if earlier:
                beams = self._along(texts, earlier)
                carried = [
                    [(self._input(last, text, pivot.text), pivot.log_prob) for pivot in beam]
                    for text, beam in zip(texts, beams, strict=True)
                ]
            inputs = [text for text, _ in chain(*carried)]
            wanted = [targets[n] for n, ways in zip(lines, carried, strict=True) for _ in ways]
            network = self.system.network_of(last)
            scores = iter(log_probs(network, last, inputs, wanted, self.decoding))
            return [_log_sum([before + next(scores) for _, before in ways]) for ways in carried]

        ballots = [voters_of(source, path, self.router) for source in sources]
        scored = _for_each_voter(ballots, [False] * len(ballots), score)
        return [
            _log_sum([math.log(v.share) + term for v, term in zip(voters, terms, strict=True)])
            for voters, terms in zip(ballots, scored, strict=True)
        ]

    def _readable(self, text: Input, target: str) -> tuple[Input, Flags | None]:
        """A line without the relatives that are mostly unknown tokens, and the flags of those."""
        if isinstance(text, str) or self.router.spec.given:
            return text, None
        if not (shared := self.languages[target].options.vocabulary):
            return text, None
        kin = [cell for cell in text if self.languages[cell[0]].options.vocabulary == shared]
        if not 0 < len(stray := list(filter(self._is_unknown, kin))) < len(kin):
            return text, None
        return tuple(c for c in text if c not in stray), Flags.of_cells(stray, self.languages)

    @cached_property
    def _is_unknown(self) -> Callable[[tuple[str, str]], bool]:
        @lru_cache(REMEMBERED)
        def is_unknown(cell: tuple[str, str]) -> bool:
            tokens, unknown, _ = self.languages[cell[0]].reading(cell[1])
            return 2 * sum(token in unknown for token in tokens) > len(tokens)

        return is_unknown

    def _choose(self, voters: list[Voter], beams: list[Beam], number: int, voted: bool) -> Beam:
        """A line's calibrated hypotheses from those of its voters."""
        decoding, path = self.decoding, voters[0].path
        if not voted and all(
            function_of(self.system.network, leg) for leg in self._routes(path)[0].legs
        ):
            return [*beams[0]]  # functions do not err
        path = Path((), (), path.target) if voted else path  # all votes for it have one curve
        calibrated = partial(self.system.calibration.applied, path=path)
        if decoding.samples:  # each comes from a voter that is drawn by its share
            rng = np.random.default_rng([decoding.seed, number, decoding.samples])
            drawn = rng.choice(len(voters), decoding.samples, p=[voter.share for voter in voters])
            return [calibrated([beams[voter][copy]])[0] for copy, voter in enumerate(drawn)]
        power = RERANKED_POWER if decoding.rerank and path.key in self.system.rerankers else 1
        alone = len(voters) == 1 and self.router.inflection(path.target)  # one word has no vote
        beam = beams[0]
        if voted and not alone:
            beam = by_risk(voters, beams, self.languages[path.target], power)
        return calibrated(beam[: decoding.beam])

    def _whole_lines(self, texts: list[Input], path: Path, numbers: list[int]) -> list[Beam]:
        """The beams along one path, of lines that may have to be translated in parts."""
        first, *others = routes = self._routes(path)
        cutter = Cutter(self.system.network, first.legs[0], self.decoding.by_word)
        for leg in () if cutter.by_word else (leg for route in routes for leg in route.legs):
            if len(self._known.get(leg, ())) * self.decoding.beam > REMEMBERED:
                del self._known[leg]
        lines = list(map(cutter.parts, texts))
        seeds = [  # apart for each part of a line
            number + (place << 32)
            for number, (parts, _) in zip(numbers, lines, strict=True)
            for place in range(len(parts))
        ]
        pieces = [part for parts, _ in lines for part in parts]
        together = others and not self.decoding.samples
        beams = iter(
            self._agreed(pieces, routes) if together else self._along(pieces, first.legs, seeds)
        )
        return [
            [
                replace(joined, score=self._rank(joined), flags=flags | joined.flags)
                for joined in self._joined([*islice(beams, len(parts))])
            ]
            for parts, flags in lines
        ]

    def _routes(self, path: Path) -> list[Path]:
        return self.router.parts_of(path) if path.is_vote else [path]

    def _agreed(self, texts: Sequence[Input], routes: Sequence[Path]) -> list[Beam]:
        """Each text's beam among what any of these routes proposes, as all of them score it."""
        source, target = routes[0].ends
        proposed = zip(*(self._along(texts, route.legs) for route in routes), strict=True)
        beams = [pooled(some, self.languages[target]) for some in proposed]
        disputed = [(n, h) for n, beam in enumerate(beams) if beam[1:] for h in beam]
        sources, outputs = [str(texts[n]) for n, _ in disputed], [h.text for _, h in disputed]
        scores = [self._judge.score(sources, outputs, route) for route in routes]
        back = [0.0] * len(disputed)
        if self.router.default(way_back := Path.of(target, source)).is_vote:
            lengths = (len(self.languages[source].split(text)) + 1 for text in sources)
            back = list(map(truediv, self.score(outputs, sources, way_back), lengths))
        judged = map(as_product, (h for _, h in disputed), zip(*scores, strict=True), back)
        return [  # a route that writes nothing has given up
            sorted(
                islice(judged, len(beam)) if beam[1:] else beam,
                key=lambda h: (not h.text, -self._rank(h)),
            )[: self.decoding.beam]
            for beam in beams
        ]

    def _joined(self, beams: Sequence[Beam]) -> Beam:
        """The hypotheses of a line from its parts'. By halves, or the time would be quadratic."""
        if len(beams) == 1:
            return beams[0]
        half = len(beams) // 2
        first, second = self._joined(beams[:half]), self._joined(beams[half:])
        if self.decoding.samples:
            return list(map(Hypothesis.followed_by, first, second))
        beam = self.decoding.beam
        pairs = (a.followed_by(b) for i, a in enumerate(first, 1) for b in second[: beam // i])
        return sorted(pairs, key=self._rank, reverse=True)[:beam]

    def _along(
        self, texts: Sequence[Input], legs: Sequence[Path], numbers: Sequence[int] = ()
    ) -> list[Beam]:
        """Each text's beam after these hops, or its samples."""
        copies = self.decoding.samples or 1
        generators = [
            np.random.default_rng([self.decoding.seed, number, copy])
            for number in numbers
            for copy in range(self.decoding.samples)
        ]
        lines = [text for text in texts for _ in range(copies)]
        beams = self._cross(legs[0], [self._input(legs[0], line) for line in lines], generators)
        for leg in legs[1:]:
            each = zip(lines, beams, strict=True)
            pivots = [self._input(leg, line, pivot.text) for line, beam in each for pivot in beam]
            outputs = iter(self._cross(leg, pivots, generators))
            beams = [
                self._merged([pivot.translated_as(o) for pivot in beam for o in next(outputs)])
                for beam in beams
            ]
        return [[*chain(*beams[start : start + copies])] for start in range(0, len(beams), copies)]

    def _input(self, leg: Path, line: Input, pivot: str | None = None) -> Input:
        """What a hop reads: its source or a pivot's text, and the line's cell that it is given."""
        if isinstance(line, str) or leg.is_multi_source:
            return line if pivot is None else pivot
        cells, given = dict(line), self.router.spec.given.get(leg.key)
        text = cells.get(leg.sources[0], "") if pivot is None else pivot
        return ((leg.sources[0], text), (given, cells.get(given, ""))) if given else text

    def _cross(
        self, leg: Path, texts: Sequence[Input], generators: Sequence[np.random.Generator]
    ) -> list[Beam]:
        if generators:
            return propose(self.system.network_of(leg), leg, texts, self.decoding, generators)
        known = self._known.setdefault(leg, {})
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, map(self._merged, self._ranked(leg, new)), strict=True))
        return [known[text] for text in texts]

    def _ranked(self, leg: Path, texts: Sequence[Input]) -> list[Beam]:
        """One hop's candidates, by its reranker if it has one, and after any attested answer."""
        system, decoding, network = self.system, self.decoding, self.system.network_of(leg)
        weights = system.rerankers.get(leg.key)
        if weights and decoding.rerank and decoding.length_penalty == 1:
            listed = shortlists(system, leg, texts, decoding, weights)
            beams = [reranked(beam, table, weights) for beam, table in listed]
        else:
            beams = propose(network, leg, texts, decoding)
        if decoding.lookup and not function_of(network, leg):
            system.attested.look_up(network, leg, texts, beams, decoding)
        return beams

    def _merged(self, ways: Beam) -> Beam:
        """Add up the ways that spell the same text, and keep the best texts."""
        by_text: dict[str, Beam] = {}
        for way in ways:
            by_text.setdefault(way.text, []).append(way)
        merged = [
            replace(
                max(same, key=lambda way: way.log_prob),
                log_prob=_log_sum([way.log_prob for way in same]),
                probability=sum(way.probability for way in same),
            )
            if same[1:]
            else same[0]
            for same in by_text.values()
        ]
        return sorted(merged, key=self._rank, reverse=True)[: self.decoding.beam]

    def _rank(self, hypothesis: Hypothesis) -> float:
        merit = hypothesis.log_prob + hypothesis.bonus
        return float(merit / hypothesis.length**self.decoding.length_penalty)


def _for_each_voter(
    ballots: Sequence[Sequence[Voter]],
    kinds: Sequence[bool],
    work: Callable[[bool, Path, list[int], list[Input]], list[T]],
) -> list[list[T]]:
    """Each line's results by voter. All the lines of a kind that take a path are one batch."""
    batches: dict[tuple[bool, Path], list[tuple[int, Input]]] = {}
    for line, (voters, kind) in enumerate(zip(ballots, kinds, strict=True)):
        for voter in voters:
            batches.setdefault((kind, voter.path), []).append((line, voter.source))
    results = {
        key: iter(work(*key, [line for line, _ in batch], [source for _, source in batch]))
        for key, batch in batches.items()
    }
    return [
        [next(results[kind, voter.path]) for voter in voters]
        for voters, kind in zip(ballots, kinds, strict=True)
    ]


def _log_sum(terms: Sequence[float]) -> float:
    return float(np.logaddexp.reduce([-math.inf, *terms]))
