"""What a graph file comes to once its corpora are read: everything is checked, nothing trained."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import torch

from sigmagraph.data.batches import Examples
from sigmagraph.data.dataset import Dataset
from sigmagraph.data.loading import read_corpus
from sigmagraph.data.text.language import Language
from sigmagraph.edges.network import Network
from sigmagraph.errors import UserError
from sigmagraph.estimators.candidates import Marginal
from sigmagraph.estimators.gradient import StraightThrough
from sigmagraph.graph.grounding import grounded_by, learned_hops
from sigmagraph.graph.paths import Hop, Walk, name_of
from sigmagraph.graph.routes import Route, has_pairs, plan_routes
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.training.config import Experiment
from sigmagraph.training.warm_start import WarmStart

log = logging.getLogger(__name__)

PRIOR_ROWS = 30_000


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    data: Dataset
    examples: dict[Hop, list[Examples]]  # by a route's first and last language
    routes: list[Route]
    warm_start: WarmStart | None = None

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        known: Mapping[str, Language] = {},
        warm_start: WarmStart | None = None,
    ) -> "Plan":
        """The `known` languages, and the inherited ones, are not learned again."""
        known = {**(warm_start.network.languages if warm_start else {}), **known}
        languages = experiment.languages
        corpora = [
            part
            for name, options in experiment.corpora.items()
            for part in read_corpus(name, options, languages, experiment.data_dir)
        ]
        frozen = warm_start.network.languages if warm_start and experiment.freeze else {}
        data = Dataset.of(languages, corpora, experiment.train.hold_out, known, frozen)
        found = {ends: data.examples(*ends) for ends in product(languages, languages)}
        examples = {ends: rows for ends, rows in found.items() if rows}
        plan = cls(experiment, data, examples, [], warm_start)
        with torch.random.fork_rng([]):
            network = plan.network()
        routes = plan_routes(
            experiment.routes, experiment, examples, plan.inherited, network.frozen
        )
        routes = [_with_estimator(route, experiment, network) for route in routes]
        plan = replace(plan, routes=routes)
        plan._warn_of_ungrounded_edges()
        if not experiment.freeze and (
            idle := set(plan.inherited) - experiment.fixed - grounded_by(plan.walks)
        ):
            log.warning(
                f"no route here teaches the old edges {', '.join(map(name_of, sorted(idle)))}, so "
                "they may get worse as shared modules learn. Add their pairs, or set `freeze`."
            )
        return plan

    def network(self) -> Network:
        """With random weights, except for those that it inherits."""
        saved_configs = self.warm_start.network.saved_configs if self.warm_start else {}
        network = Network(self.experiment, self.data.languages, saved_configs)
        if self.warm_start:
            self.warm_start.copy_into(network, self.experiment.freeze)
        return network

    @property
    def inherited(self) -> list[Hop]:
        """The edges that are grounded from the start."""
        return list(self.warm_start.grounded) if self.warm_start else []

    @property
    def walks(self) -> list[Walk]:
        return [walk for route in self.routes for walk in route.walks]

    @property
    def grounded(self) -> set[Hop]:
        return grounded_by([*self.walks, *self.inherited], self.experiment.fixed)

    @property
    def ungrounded(self) -> list[Hop]:
        """The edges between written languages that nothing grounds."""
        grounded, written = self.grounded, self.experiment.graph().subgraph(self.experiment.written)
        return [
            hop
            for hop in self.experiment.graph().edges
            if hop in written.edges and hop not in grounded
        ]

    def priors(self) -> dict[str, NGramModel]:
        """Of the languages that an estimator asks about, from a sample of their training text."""
        asked = {
            name
            for route in self.routes
            if route.estimator and route.estimator.needs_prior
            for name in (self.data.languages if route.sampler else route.walk[1:-1])
        }
        priors = {}
        for name in sorted(name for name in asked if (name, name) in self.examples):
            corpora, language = self.examples[name, name], self.data.languages[name]
            stride = -(-sum(len(each.rows) for each in corpora) // PRIOR_ROWS)
            text = (each.source[row] for each in corpora for row in each.rows[::stride])
            priors[name] = NGramModel(text, len(language.vocabulary))
        return priors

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
                    "estimator": route.estimator.kind
                    if route.estimator and len(route.walk) > 2
                    else None,
                    "rows": sum(len(each.rows) for each in self.examples[route.ends]),
                    "first_share": float(first),
                    "share": float(last),
                }
                for route, first, last in shares
            },
            "ungrounded": list(map(name_of, self.ungrounded)),
        }

    def _warn_of_ungrounded_edges(self) -> None:
        if not has_pairs([*self.examples, *self.inherited]):
            if self.ungrounded:
                log.warning("no corpus has pairs, so cycles may invent a code, not a translation")
            return
        if ungrounded := self.ungrounded:
            log.warning(
                f"no route can teach {', '.join(map(name_of, ungrounded))}: "
                "they have no pairs, and no route reaches them through grounded edges"
            )
        for route in self.routes:
            for hop in learned_hops(route.walk, self.experiment.fixed)[:-1]:
                if hop in ungrounded:
                    log.warning(
                        f"route {route.name} generates through the ungrounded edge "
                        f"{name_of(hop)}, so it may invent a private code"
                    )


def _with_estimator(route: Route, experiment: Experiment, network: Network) -> Route:
    """The estimator that was asked for, if it can work. If none was, the first that can."""
    asked = route.estimator or experiment.estimator
    free = not route.estimator and "estimator" not in experiment.model_fields_set
    refusals = []
    for estimator in [asked, StraightThrough(), Marginal()] if free else [asked]:
        reasons = (estimator.refusal(network.along(walk)) for walk in route.walks if len(walk) > 2)
        if not (reason := next(filter(None, reasons), None)):
            break
        refusals.append(f"{estimator.kind} cannot train the route {route.name}: {reason}")
    else:
        raise UserError("\n".join(refusals))
    if estimator.needs_prior and len(route.walk) > 2:
        output = [edge.target.language for edge in network.along(route.walk)[:-1] if edge.learns]
        if output and all(language.options.latent for language in output):
            raise UserError(
                f"route {route.name}: a latent language has no text to learn a prior from"
            )
    return replace(route, estimator=estimator)
