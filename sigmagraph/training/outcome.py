"""From the weights that training kept to the system that a run saves."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.network import Network
from sigmagraph.evaluation.report import covered_by
from sigmagraph.graph.budget import OFTEN, ONCE, some_of
from sigmagraph.graph.paths import Hop, Path, name_of
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.lookup import Attested, Rows
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.planning.plan import Plan
from sigmagraph.planning.stages import MAIN, PAIRS
from sigmagraph.progress import announced
from sigmagraph.training.loop import Loop
from sigmagraph.training.rerankers import language_model, with_rerankers
from sigmagraph.training.validation import Validation, calibrate

MOST_PAIRS = 200_000  # rows that a run saves, to look them up

Scores = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Outcome:
    """What training has come to."""

    final: System
    validated: System  # what validation measured: the same, unless the held-out rows came after
    router: Router
    pairs_alone: Scores  # each edge's validation scores before unpaired text

    @classmethod
    def of(cls, loop: Loop) -> "Outcome":
        """Fit the rerankers, let each edge keep its better weights, measure and calibrate."""
        plan, router, teacher = loop.plan, loop.finish(), loop.trainer.teacher
        kept = {name: teacher.copy(weights) for name, weights in loop.kept.items()}
        system, earlier = _inherited(plan, kept.get(MAIN, teacher), router)
        inherited, system = system.calibration, replace(system, calibration=Calibration())
        settled = {*earlier.grounded, *plan.experiment.fixed, *plan.experiment.structured}
        decoded = [hop for hop in router.grounded if hop not in settled]
        if loop.options.rerank and not loop.stopping:
            names = sorted({hop[1] for hop in decoded} - system.language_models.keys())
            models = {name: language_model(plan, name) for name in names}
            system = replace(system, language_models={**system.language_models, **models})
        paths, alone = _validated_paths(loop, router, earlier), Validation()

        def validate(system: System, paths: list[Path]) -> Validation:
            translator = Translator(system, router=router)
            return loop.validate(translator, announced(paths, "routes validated"), budget=ONCE)

        if PAIRS in kept and not system.pairs_alone:
            paired = [hop for hop in decoded if plan.rows(*hop)]
            rival = _fitted(loop, paired, replace(system, network=kept[PAIRS]), paired)
            alone = validate(rival, [p for p in paths if p.is_edge and p.ends in paired])
        system = _fitted(loop, router.grounded, system, decoded)
        validation = validate(system, paths)
        now = {name: scores["score"] for name, scores in validation.routes.items()}
        before = {path.ends: alone.routes[path.name]["score"] for path in alone.by_row}
        if worse := [hop for hop in before if now.get(name_of(hop), 1) < before[hop]]:
            system = _falling_back(system, rival, worse)
            validation = validate(system, paths)
        validation.test_pivots()
        router = replace(router, validation={**earlier.validation, **validation.routes})
        if not loop.stopping:  # or else it is left to whoever opens the run
            translator = Translator(system, router=router)
            curves = calibrate(translator, loop.evaluation_set, validation.trials)
            system = replace(system, calibration=Calibration({**curves, **inherited.curves}))
        reranked = {target for _, target in system.rerankers}
        used = {name: model for name, model in system.language_models.items() if name in reranked}
        final = system = replace(system, language_models=used)
        if MAIN in kept:
            rows = system.attested.rows and [*system.attested.rows, *loop.evaluation_set.rows]
            final = replace(system, network=teacher, attested=Attested(lambda: rows))
        return cls(final, system, router, alone.routes)

    @property
    def refitted(self) -> bool:
        return self.final is not self.validated


def _validated_paths(loop: Loop, router: Router, earlier: Router) -> list[Path]:
    """Multi-source paths, a sample of the edges, and within the budget the rivals for a route."""
    covered = covered_by(loop.evaluation_set)
    hops = [hop for hop in router.grounded if hop in covered]
    pivoted = router.pivot_paths(covered, ONCE.routes)
    wanted = {*some_of(hops, OFTEN.routes), *(path.ends for path in pivoted)}
    edges = [Path.of(*hop) for hop in hops if hop in wanted]
    paths = [*router.multi_source_paths, *edges, *pivoted, *router.through_latent(router.drawn)]
    return [p for p in dict.fromkeys(paths) if p.is_multi_source or not earlier.reaches(*p.ends)]


def _inherited(plan: Plan, network: Network, router: Router) -> tuple[System, Router]:
    """A system to start from, and the routes of a frozen run, which must translate as they did."""
    rows = _pairs(plan) if plan.experiment.train.lookup else []
    if not (plan.warm_start and plan.experiment.freeze):
        return System(network, attested=Attested(lambda: rows)), Router(router.spec, ())
    old = plan.warm_start.system
    system = replace(old, network=network, attested=Attested(lambda: [*old.attested.rows, *rows]))
    if alone := next(iter(old.pairs_alone.values()), None):
        replace(plan.warm_start, system=System(alone)).copy_into(grown := network.copy(), False)
        system = replace(system, pairs_alone=dict.fromkeys(old.pairs_alone, grown))
    return system, plan.warm_start.router


def _pairs(plan: Plan) -> Rows:
    parallel = [c for c in plan.data.corpora if c.split == "train" and len(c.texts) > 1]
    if sum(map(len, parallel)) > MOST_PAIRS:
        return []
    return [row for row in EvaluationSet.of(parallel).rows if len(row) > 1]


def _fitted(loop: Loop, grounded: Iterable[Hop], system: System, hops: list[Hop]) -> System:
    if not loop.options.rerank or loop.stopping:
        return system
    readable = set(grounded) - loop.plan.experiment.fixed
    return with_rerankers(system, hops, readable, loop.evaluation_set, loop.options.validate_rows)


def _falling_back(system: System, rival: System, hops: list[Hop]) -> System:
    rerankers = {hop: weights for hop, weights in system.rerankers.items() if hop not in hops}
    rerankers |= {hop: weights for hop, weights in rival.rerankers.items() if hop in hops}
    return replace(system, pairs_alone=dict.fromkeys(hops, rival.network), rerankers=rerankers)
