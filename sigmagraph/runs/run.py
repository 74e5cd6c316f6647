"""A trained graph, opened from its folder."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from sigmagraph.config.options import checked
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.loading import CorpusOptions, read_corpus
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.edges.network import choose_device
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.report import METRICS, Report, evaluate
from sigmagraph.graph.paths import Walk, hops_of, name_of, paths_between
from sigmagraph.graph.walks import to_dgl
from sigmagraph.inference.translator import GREEDY, Decoding, Hypothesis, Translator, for_inference
from sigmagraph.runs.folder import RunFolder

log = logging.getLogger(__name__)

Via = str | Sequence[str] | None
"""Pivot languages. None chooses the route; an empty list insists on the direct edge."""


class Run:
    """Get one from `sigmagraph.load` or `sigmagraph.train`."""

    def __init__(self, path: str | Path, device: str = "auto", *, trust_code: bool = False) -> None:
        self.path = Path(path).expanduser()
        self._folder = RunFolder(self.path)
        self._info = self._folder.info()
        with torch.random.fork_rng([]):
            network = self._folder.network(trust_code)
        self._network = for_inference(network, choose_device(device))
        self._warned: set[Walk] = set()

    @property
    def languages(self) -> list[str]:
        return list(self._network.languages)

    def route(self, source: str, target: str, via: Via = None) -> tuple[str, ...]:
        """The languages that a translation passes.

        Without `via`, the grounded route that did best on validation, or else the shortest.
        """
        pivots = [via] if isinstance(via, str) else list(via or [])
        for name in source, *pivots, target:
            if name not in self.languages:
                raise UserError(unknown("language", name, self.languages))
        if source == target and not pivots:
            raise UserError(f"source and target are both '{source}'; a round trip needs a pivot")
        walk = self._best_route(source, target) if via is None else (source, *pivots, target)
        for hop in hops_of(walk):
            if hop[0] == hop[1] or hop not in self._network.edges:
                raise UserError(
                    f"'{hop[1]}' is unreachable from '{hop[0]}' in one hop: "
                    f"the graph has no edge {hop[0]} -> {hop[1]}"
                )
            into_code = set(hop) - set(self._network.spec.written)
            if hop not in self._info.grounded and not into_code and hop not in self._warned:
                self._warned.add(hop)
                log.warning(
                    f"the edge {name_of(hop)} is not grounded: no pairs taught it, directly or "
                    "through other edges, so what it writes may not be a translation"
                )
        return walk

    def translate(
        self, lines: Iterable[str], source: str, target: str, via: Via = None, *, beam: int = 1
    ) -> list[str]:
        """One translation for each line. A blank line gives a blank line."""
        decoding = checked(Decoding, {"beam": beam})
        return [each[0].text for each in self.search(lines, source, target, via, decoding=decoding)]

    def search(
        self,
        lines: Iterable[str],
        source: str,
        target: str,
        via: Via = None,
        *,
        decoding: Decoding = GREEDY,
        first_line: int = 1,
    ) -> list[list[Hypothesis]]:
        """Each line's hypotheses, best first, or its samples.

        `first_line` numbers the lines, for warnings and for seeding their samples.
        """
        walk = self.route(source, target, via)
        texts = self._cleaned(lines, source, first_line)
        filled = {number: text for number, text in enumerate(texts, first_line) if text}
        translator = Translator(self._network, decoding)
        found = iter(translator.translate(list(filled.values()), walk, list(filled)))
        blank = Hypothesis("", intermediate=("",) * (len(walk) - 2))
        return [next(found) if text else [blank] for text in texts]

    def score(
        self,
        lines: Iterable[str],
        translations: Iterable[str],
        source: str,
        target: str,
        via: Via = None,
        *,
        beam: int = 1,
    ) -> list[float]:
        """The log-probability of each given translation, summed over `beam` texts at a pivot."""
        walk = self.route(source, target, via)
        sources, targets = self._cleaned(lines, source), self._cleaned(translations, target)
        if len(sources) != len(targets):
            raise UserError(f"there are {len(sources):,} lines but {len(targets):,} translations")
        translator = Translator(self._network, checked(Decoding, {"beam": beam}))
        return translator.score(sources, targets, walk)

    def evaluate(
        self,
        corpus: str | Mapping[str, Any] = "test",
        *,
        decoding: Decoding = GREEDY,
        bleu_tokenizer: str = "13a",
    ) -> Report:
        """Scores on the run's `test` or `valid` rows, or on a corpus block as in a graph file."""
        if not isinstance(corpus, str):
            options = checked(CorpusOptions, corpus)
            for name in *options.files, *options.columns:
                if name not in self.languages:
                    raise UserError(unknown("language", name, self.languages))
            evaluation_set = EvaluationSet.of(read_corpus("exam", options, self.languages))
        elif corpus not in ("test", "valid"):
            raise UserError(unknown("split", corpus, ["test", "valid"]))
        elif not (evaluation_set := self._folder.evaluation_set(corpus)).rows:
            raise UserError(
                f"{self.path} was trained without a `split: {corpus}` corpus. "
                "Name one, as in files.LANGUAGE=FILE for each language, or table=FILE."
            )
        for name, language in self._network.languages.items():
            most = language.options.max_length
            if long := sum(
                len(language.split(row[name][0])) > most
                for row in evaluation_set.rows
                if name in row
            ):
                log.warning(f"{long:,} {name} texts have over {most} tokens; they still count")
        translator = Translator(self._network, decoding)
        report = evaluate(translator, evaluation_set, self._info.grounded, bleu_tokenizer)
        if not any(report.values()):
            raise UserError("nothing can be scored: no row has both ends of a route that can run")
        return report

    def to_dgl(self) -> Any:
        """The graph as a `dgl.DGLGraph`, whose node i is `languages[i]`.

        Edges have `grounded` and each metric of `results.json`, NaN where it was not measured.
        """
        hops, results = list(self._network.spec.graph().edges), self._folder.results()["routes"]
        features = {
            metric: [results.get(name_of(hop), {}).get(metric, math.nan) for hop in hops]
            for metric in METRICS
        }
        features["grounded"] = [hop in self._info.grounded for hop in hops]
        graph = to_dgl(self.languages, hops, features)
        sizes = [len(each.vocabulary.tokens) for each in self._network.languages.values()]
        graph.ndata["vocabulary"] = torch.tensor(sizes)
        return graph

    def _best_route(self, source: str, target: str) -> Walk:
        spec, info = self._network.spec, self._info
        usable = info.grounded
        walks = list(paths_between(usable, source, target, spec.max_hops))
        if not walks:  # no pairs can ground a latent language, nor a graph that has none
            excepted = not usable or not {source, target}.issubset(spec.written)
            trained = paths_between(info.trained, source, target, spec.max_hops)
            walks = [walk for walk in trained if excepted or name_of(walk) in info.draws]
        if not walks:
            raise UserError(
                f"'{target}' is unreachable from '{source}' along the edges that training "
                f"grounded: {', '.join(map(name_of, usable)) or 'none'}. Train with pairs that "
                "link them, or insist on a route with --direct or --via."
            )
        scores = {name: each["score"] for name, each in self._info.validation.items()}
        return max(walks, key=lambda walk: scores.get(name_of(walk), 0))  # ties: the shortest

    def _cleaned(self, lines: Iterable[str], name: str, first_line: int = 1) -> list[str]:
        if isinstance(lines, str):
            raise UserError("expected a list of lines, not one string")
        texts, language = list(map(clean, lines)), self._network.languages[name]
        most = language.options.max_length
        for number, text in enumerate(texts, first_line):
            if (length := len(tokens := language.split(text))) > most:
                log.warning(f"line {number} has {length:,} {name} tokens; only {most} are read")
            if UNK in (ids := language.vocabulary.encode(tokens)) and (name,) not in self._warned:
                self._warned.add((name,))
                log.warning(
                    f"line {number} has {tokens[ids.index(UNK)]!r}, which training never saw in "
                    f"{name}. It is read as unknown, as are any later such tokens."
                )
        return texts
