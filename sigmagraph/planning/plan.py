"""What a graph file comes to once its corpora are read: everything is checked, nothing trained."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import torch

from sigmagraph.data.batches import Examples
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.dataset import Dataset
from sigmagraph.data.hold_out import hold_out
from sigmagraph.data.inflection import Inflection
from sigmagraph.data.items import Grouping
from sigmagraph.data.loading import read_corpus
from sigmagraph.data.text.language import Language
from sigmagraph.edges.counts.edge import APART, CountedEdge, Example
from sigmagraph.edges.network import Network
from sigmagraph.edges.pretrained.checkpoint import SavedConfig
from sigmagraph.edges.structured.executor import Executor
from sigmagraph.edges.structured.hmm import HmmEdge
from sigmagraph.edges.structured.pcfg import PcfgEnsemble
from sigmagraph.errors import UserError
from sigmagraph.estimators.base import Estimator
from sigmagraph.graph.budget import ONCE, spaced
from sigmagraph.graph.families import FAMILIES, plan_routes
from sigmagraph.graph.grounding import grounded_by, learned_hops
from sigmagraph.graph.paths import Hop, Walk, name_of
from sigmagraph.graph.routes import Route, UnpairedRoute
from sigmagraph.inference.routing import listed
from sigmagraph.planning.choices import Choice, open_choices, with_choices
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults import choose
from sigmagraph.planning.defaults.profile import Profile
from sigmagraph.planning.estimation import assign_estimators, check_options_act
from sigmagraph.planning.pairing import KEY, Pairing
from sigmagraph.planning.stages import Stages
from sigmagraph.planning.warm_start import WarmStart

log = logging.getLogger(__name__)

MODELLED = 30_000  # texts, at most, that a language model counts
COUNTED = 50_000  # pairs, at most, that an edge counts
FEWEST_TO_RACE = 10  # validation rows


class Conventions(NamedTuple):
    """How a run plans beyond its settings. Its checkpoints keep them, since releases differ."""

    most_listed: int = ONCE.routes  # routes of a family
    inherits_held_out: bool = True  # whether it holds out what the run in `start_from` did
    corpora: Mapping[str, Mapping[str, Any]] = {}  # by corpus, options in the place of its own
    backbones: Mapping[str, SavedConfig] = {}  # that are built from these, and not fetched


class Settled(NamedTuple):
    """What a run has settled when it begins. To resume it, or to join it, is to take this over."""

    choices: Sequence[Choice]
    languages: Mapping[str, Any]  # their states: tokenizers need not come out the same twice
    conventions: Conventions = Conventions()
    missing: Mapping[str, Sequence[str]] = {}  # by corpus, the marks that were read as gaps


@dataclass(frozen=True)
class Plan:
    """The data and the routes of a job."""

    experiment: Experiment  # with the choices made
    choices: Sequence[Choice]
    data: Dataset
    examples: dict[Hop, list[Examples]]  # by a route's first and last language
    routes: list[Route]
    estimators: dict[str, Estimator]  # by route
    warm_start: WarmStart | None
    conventions: Conventions
    profile: Profile | None  # unless the run had made its choices already
    rivals: Sequence["Plan"] = ()  # with the other presets that are plausible

    @classmethod
    def of(
        cls,
        experiment: Experiment,
        settled: Settled | None = None,
        warm_start: WarmStart | None = None,
        shared: Sequence[Choice] | None = None,
    ) -> "Plan":
        """Read the corpora, choose what the graph file leaves open, and derive the routes.

        The runs of a sweep make no choices of their own, but take the `shared` ones.
        """
        conventions = settled.conventions if settled else Conventions()
        # A run that is taken up again looks for pairs only if it had found some.
        begun = settled and not any(choice.keys == KEY for choice in settled.choices)
        wanted = experiment.train.match
        pairing = Pairing(experiment, bool(wanted) if begun or experiment.freeze else wanted)
        corpora, missing = _corpora(experiment, settled, pairing)
        found = [] if settled else open_choices(experiment, pairing.choices)
        for choice in (choice for choice in pairing.choices if choice.keys == KEY and wanted):
            log.info(choice.reason)
        experiment = with_choices(experiment.with_missing(missing), found)
        old = list(warm_start.network.languages) if warm_start else []
        made = settled.choices if settled else shared and open_choices(experiment, shared)
        profile, ways = choose(experiment, corpora, old) if made is None else (None, [made])
        ways = [[*found, *choices] for choices in ways]
        data = _dataset(with_choices(experiment, ways[0]), corpora, settled, warm_start)
        by_ends = {(a, b): data.examples(a, b) for a, b in product(data.languages, repeat=2)}
        examples = {ends: rows for ends, rows in by_ends.items() if rows}
        bare = cls(experiment, [], data, examples, [], {}, warm_start, conventions, profile)
        plan, rivals = bare._with(ways[0], checks=not settled), []
        if ways[1:] and len(data.evaluation_set("valid").rows) >= FEWEST_TO_RACE:
            for choices in ways[1:]:
                with suppress(UserError):  # its model may not take the user's keys
                    rivals.append(bare._with(choices, checks=True))
        return replace(plan, rivals=rivals)

    def _with(self, choices: Sequence[Choice], checks: bool) -> "Plan":
        """The plan with these choices made, and with its routes."""
        experiment, examples = with_choices(self.experiment, choices), self.examples
        plan = replace(self, experiment=experiment)
        with torch.random.fork_rng([]):
            network = plan.network(counts=False)
        for backbone in network.backbones:
            backbone.report()
        topology = experiment.topology(examples, plan.inherited, network.frozen)
        topology, routes = replace(topology, gaps=self.data.gaps), []
        if experiment.is_frozen and experiment.train.steps:
            raise UserError(
                "every edge is frozen, so there is nothing to train; remove train.steps"
            )
        if not experiment.is_frozen:
            routes = plan_routes(experiment.routes, topology, self.conventions.most_listed)
        plan._check_given(routes)
        estimators, others = assign_estimators(routes, experiment, network)
        if checks:
            check_options_act(routes, estimators, experiment, network)
        experiment, choices = with_choices(experiment, others), [*choices, *others]
        routes = [replace(r, weight=r.weight * experiment.care(r.serves)) for r in routes]
        plan = replace(
            plan, experiment=experiment, choices=choices, routes=routes, estimators=estimators
        )
        plan._warn(topology.has_pairs)
        return plan

    def network(self, counts: bool = True) -> Network:
        """A new network, with random weights except for those that it inherits."""
        saved = self.warm_start.network.saved_configs if self.warm_start else {}
        network = Network(
            self.experiment, self.data.languages, {**saved, **self.conventions.backbones}
        )
        if self.warm_start:
            self.warm_start.copy_into(network, self.experiment.freeze)
        for (_, hidden), edge in network.edges.items():
            if isinstance(edge, HmmEdge) and (texts := self.pairs((hidden, hidden), MODELLED)):
                edge.tables.count([text for text, _ in texts])
        if counts:
            self.count(network)
        return network

    def count(self, network: Network, held_out: bool = False) -> None:
        """Fit a network's counted edges and classes of words. A frozen run's stay as they are."""
        old = self.warm_start.router.grounded if self.warm_start and self.experiment.freeze else ()
        for hop, edge in network.edges.items():
            if isinstance(edge, PcfgEnsemble):
                edge.rules.endings.count([text for text, _ in self.pairs((hop[0],) * 2, MODELLED)])
            if isinstance(edge, CountedEdge) and self._can_count(hop) and hop not in old:
                rows = [(e, row) for e in self.data.examples(*hop, held_out) for row in e.rows]
                edge.count([self._example(edge, *row) for row in spaced(rows, COUNTED)])

    def _can_count(self, hop: Hop) -> bool:
        """Whether it has pairs of words. Beside tags, only what the routes name is worth it."""
        bundles, paths = self.experiment.bundles, self.experiment.named_paths
        named = (hop[0] in path.sources and hop[1] == path.stops[0] for path in paths)
        wanted = not (bundles and paths) or any(named)
        return wanted and hop in self.examples and set(hop).isdisjoint(bundles)

    def _example(self, edge: CountedEdge, examples: Examples, row: int) -> Example:
        ids = self.data.ids[examples.corpus]
        sides = ((place, ids[name][row]) for place, name in enumerate(edge.bundles) if name in ids)
        tags = [tag + place * APART for place, side in sides for tag in side.tolist()]
        return examples.source[row].tolist(), tags, examples.target[row].tolist()

    @property
    def inherited(self) -> list[Hop]:
        """The edges that are grounded from the start."""
        earlier = self.warm_start.router.grounded if self.warm_start else ()
        counted = self.experiment.counted
        teachers = (h for h in self.experiment.teachers if h not in counted or self._can_count(h))
        return list(dict.fromkeys([*earlier, *teachers, *self.experiment.generative]))

    @property
    def lemma(self) -> str | None:
        """The language that the graph inflects, if any."""
        return _lemma(self.experiment, self.data.corpora)

    @property
    def walks(self) -> list[Walk]:
        """Enough walks to show every edge that the routes can teach."""
        return [walk for route in self.routes for walk in route.walks]

    @cached_property
    def grounded(self) -> set[Hop]:
        """The edges that are grounded once every route has had its turn."""
        return grounded_by([*self.walks, *self.inherited], self.experiment.fixed)

    @property
    def ungrounded(self) -> list[Hop]:
        """The edges between written languages that nothing grounds."""
        written = set(self.experiment.written).difference(self.experiment.bundles)
        edges = self.experiment.graph().edges
        return [hop for hop in edges if written.issuperset(hop) and hop not in self.grounded]

    def rows(self, source: str, target: str) -> int:
        """How many training rows have both languages. For one language, how many texts it has."""
        return sum(len(examples.rows) for examples in self.examples.get((source, target), ()))

    def stages(self) -> Stages:
        """The stages as they are planned."""
        held_out = any(corpus.held_out for corpus in self.data.corpora)
        return Stages(self.experiment.train, self.experiment.schedule, self.routes, held_out)

    def pairs(self, hop: Hop, most: int) -> list[tuple[list[int], list[int]]]:
        """The ids of about `most` training pairs, evenly spaced. For one language, its texts."""
        stride = max(1, -(-self.rows(*hop) // most))
        return [
            (examples.source[row].tolist(), examples.target[row].tolist())
            for examples in self.examples.get(hop, ())
            for row in examples.rows[::stride]
        ]

    def _check_given(self, routes: Sequence[Route]) -> None:
        for route in routes if self.experiment.given else ():
            imitated = route.imitates if isinstance(route, UnpairedRoute) else None
            hop = imitated or (route.walk[-2], route.walk[-1])
            name, model = self.experiment.given.get(hop), self.experiment.structured.get(hop)
            for examples in self.examples[route.ends] if name else ():
                cells = self.data.ids[examples.corpus].get(str(name))
                if not (cells and cells.lengths[examples.rows].all()):
                    raise UserError(
                        f"route {route.name} needs each row's {name}, and corpus "
                        f"'{examples.corpus}' has rows without one, or with one over its max_length"
                    )
                if isinstance(model, Executor):
                    spell = self.data.languages[str(name)].vocabulary.decode
                    for row in examples.rows:
                        model.rows(spell(cells[row].tolist()), f" in corpus '{examples.corpus}'")

    def _warn(self, has_pairs: bool) -> None:
        fixed = self.experiment.fixed
        teachers = [*self.experiment.teachers, *self.experiment.generative]
        ungrounded = self.ungrounded
        if ungrounded and not has_pairs:
            log.warning("no corpus has pairs, so cycles may invent a code, not a translation")
        elif ungrounded:
            if not self.experiment.routes.keys().isdisjoint(FAMILIES):  # or it was meant so
                log.warning(
                    f"no route can teach {listed(ungrounded)}: "
                    "they have no pairs, and no route reaches them through grounded edges"
                )
            for route in self.routes:
                for hop in set(learned_hops(route.walk, fixed)[:-1]).intersection(ungrounded):
                    log.warning(
                        f"route {route.name} generates through the ungrounded edge "
                        f"{name_of(hop)}, so it may invent a private code"
                    )
        written = {name for walk in self.walks for name in walk[1:]}
        for name in (name for name in self.experiment.focus if name not in written):
            log.warning(f"`focus` has no effect on {name}, since no route writes it")
        idle = set(self.inherited) - fixed - set(teachers) - grounded_by([*self.walks, *teachers])
        if idle and not self.experiment.freeze:
            log.warning(
                f"no route here teaches the old edges {listed(sorted(idle))}, so "
                "they may get worse as shared modules learn. Add their pairs, or set `freeze`."
            )


def _corpora(
    experiment: Experiment, settled: Settled | None, pairing: Pairing
) -> tuple[list[Corpus], dict[str, Sequence[str]]]:
    """The parts of all corpora, and the marks that each corpus has for a gap."""
    languages, corpora, missing = experiment.languages, list[Corpus](), {}
    grouping = Grouping.of(languages, experiment.graph().edges, experiment.routes)
    for name, options in experiment.corpora.items():
        if settled and options.missing is None:
            options = options.model_copy(update={"missing": list(settled.missing.get(name, ()))})
        if settled:
            options = options.model_copy(update=settled.conventions.corpora.get(name))
        folder = experiment.data_dir
        corpora += read_corpus(name, options, languages, folder, grouping, None, pairing.in_sets)
        missing[name] = corpora[-1].missing
    return pairing.with_pairs(corpora), missing


def _lemma(experiment: Experiment, corpora: Sequence[Corpus]) -> str | None:
    inflection = Inflection.of(experiment.bundles, experiment.written, corpora)
    return inflection.lemma if inflection else None


def _dataset(
    experiment: Experiment,
    corpora: Sequence[Corpus],
    settled: Settled | None,
    warm_start: WarmStart | None,
) -> Dataset:
    options, earlier = experiment.languages, warm_start.network.languages if warm_start else {}
    fixed = dict(earlier) if experiment.freeze else {}
    for name, state in settled.languages.items() if settled else ():
        fixed[name] = Language.restore(options[name], state)
    inherits = not settled or settled.conventions.inherits_held_out
    rows = warm_start.validation_rows if warm_start and inherits else None
    lemma = _lemma(experiment, corpora)
    parts = list(hold_out(corpora, experiment.train.hold_out, rows, earlier, lemma))
    refit = bool(experiment.train.refit or (experiment.counted and experiment.is_frozen))
    return Dataset.of(options, parts, fixed, earlier, refit, experiment.given.values())
