"""What a graph file comes to once its corpora are read: everything is checked, nothing trained."""

import logging
from dataclasses import dataclass
from itertools import product
from typing import Any

from sigmagraph.data.batches import Examples
from sigmagraph.data.dataset import Dataset
from sigmagraph.data.loading import read_corpus
from sigmagraph.graph.paths import Hop, hops_of, name_of
from sigmagraph.graph.routes import Route, grounded_by, plan_routes
from sigmagraph.training.experiment import Experiment

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    data: Dataset
    examples: dict[Hop, list[Examples]]  # by a route's first and last language
    routes: list[Route]

    @classmethod
    def of(cls, experiment: Experiment) -> "Plan":
        languages = experiment.languages
        corpora = [
            part
            for name, options in experiment.corpora.items()
            for part in read_corpus(name, options, languages, experiment.data_dir)
        ]
        data = Dataset.of(languages, corpora, experiment.train.hold_out)
        found = {ends: data.examples(*ends) for ends in product(languages, languages)}
        examples = {ends: rows for ends, rows in found.items() if rows}
        routes = plan_routes(experiment.routes, experiment, examples)
        plan = cls(experiment, data, examples, routes)
        plan._warn_of_ungrounded_edges()
        return plan

    @property
    def has_pairs(self) -> bool:
        return any(source != target for source, target in self.examples)

    @property
    def grounded(self) -> set[Hop]:
        return grounded_by(route.walk for route in self.routes)

    @property
    def ungrounded(self) -> list[Hop]:
        grounded = self.grounded
        return [hop for hop in self.experiment.graph().edges if hop not in grounded]

    def summary(self) -> dict[str, Any]:
        """What `--dry-run` prints. A route's `share` is the one that the schedule ends with."""
        steps = self.experiment.train.steps
        scheduler = self.experiment.schedule.start(self.routes, steps)
        shares = zip(self.routes, scheduler.shares(0), scheduler.shares(2 * steps), strict=True)
        rates = self.data.unknown_rates
        return {
            "languages": {
                name: {
                    "tokenizer": language.tokenizer.kind,
                    "vocabulary": len(language.vocabulary.tokens),
                    "longest": language.longest,
                    "unknown_rate": {
                        split: rates[split][name] for split in rates if name in rates[split]
                    },
                }
                for name, language in self.data.languages.items()
            },
            "corpora": {
                corpus.name: {
                    "split": corpus.split,
                    "languages": list(corpus.texts),
                    "rows": len(corpus),
                    "too_long": self.data.too_long.get(corpus.name, 0),
                    "first_row": {name: next(iter(texts)) for name, texts in corpus.texts.items()},
                }
                for corpus in self.data.corpora
            },
            "routes": {
                route.name: {
                    "kind": route.kind,
                    "rows": sum(len(each.rows) for each in self.examples[route.ends]),
                    "first_share": float(first),
                    "share": float(last),
                }
                for route, first, last in shares
            },
            "ungrounded": list(map(name_of, self.ungrounded)),
        }

    def _warn_of_ungrounded_edges(self) -> None:
        if not self.has_pairs:
            log.warning("no corpus has pairs, so cycles will invent a code, not a translation")
            return
        if ungrounded := self.ungrounded:
            log.warning(
                f"no route can teach {', '.join(map(name_of, ungrounded))}: "
                "they have no pairs, and no route reaches them through grounded edges"
            )
        for route in self.routes:
            for hop in hops_of(route.walk)[:-1]:
                if hop in ungrounded:
                    log.warning(
                        f"route {route.name} generates through the ungrounded edge "
                        f"{name_of(hop)}, so it may invent a private code"
                    )
