"""From the weights that training kept to the system that a run saves."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.network import Network
from sigmagraph.edges.weights import learned_weights, load_learned
from sigmagraph.evaluation.report import covered_by
from sigmagraph.graph.budget import OFTEN, ONCE, some_of
from sigmagraph.graph.paths import OTHERS, Hop, Path
from sigmagraph.graph.routes import SUPERVISED
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.lookup import Attested, Rows
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.inference.voting import MOST_RELATIVES
from sigmagraph.planning.plan import Plan
from sigmagraph.planning.stages import MAIN, PAIRS, REFIT
from sigmagraph.progress import announced
from sigmagraph.training.counting import counts_beside, for_exam, language_model, lexical_model
from sigmagraph.training.folds import folds_of, needs_folds
from sigmagraph.training.loop import Loop
from sigmagraph.training.rerankers import Fitted, fit_rerankers
from sigmagraph.training.step.trainer import Trainer
from sigmagraph.training.validation import Validation, calibrate

MOST_PAIRS = 200_000  # rows that a run saves, to look them up

Scores = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Outcome:
    """What training has come to."""

    final: System
    validated: System  # what validation measured: the same, unless the held-out rows came after
    router: Router
    pairs_alone: Scores  # each hop's validation scores before unpaired text,
    unguarded: Scores  # and after it, whichever weights it then kept

    @classmethod
    def of(cls, loop: Loop) -> "Outcome":
        """Fit the rerankers, let each edge keep its better weights, measure and calibrate."""
        plan, router, teacher = loop.plan, loop.finish(), loop.trainer.teacher
        kept = {name: teacher.copy(weights) for name, weights in loop.kept.items()}
        system, earlier = _inherited(plan, kept.get(MAIN, teacher), router)
        inherited = system.calibration
        system = replace(system, calibration=Calibration(), shortlists={})
        decoded = _decoded(loop, router, earlier)
        single = {*loop.single, *filter(router.stands_alone, plan.experiment.counted)}
        ranked, folds = [hop for hop in decoded if hop[0] == OTHERS or hop in single], []
        if reranks := loop.options.rerank and not loop.stopping:
            system = _with_counts(plan, system, router, ranked)
            folds = list(_folds(loop, router, ranked))
        paths, alone = _validated_paths(loop, router, earlier), Validation()

        def fitted(system: System, router: Router, hops: list[Hop]) -> tuple[System, Fitted]:
            rows, most = loop.evaluation_set, loop.options.validate_rows
            in_time = hops if reranks and not loop.stopping else []
            fit = fit_rerankers(for_exam(plan, system, rows), in_time, router, rows, most, folds)
            return replace(system, rerankers={**system.rerankers, **fit.rerankers}), fit

        def validate(system: System, paths: list[Path]) -> Validation:
            translator = Translator(system, router=router)
            return loop.validate(translator, announced(paths, "routes validated"), budget=ONCE)

        paired = [hop for hop in decoded if plan.rows(*(hop[1:] * 2 if hop[0] == OTHERS else hop))]
        if PAIRS in kept and not system.pairs_alone:
            rival, taught = replace(system, network=kept[PAIRS]), replace(router, grounded=paired)
            rival, _ = fitted(rival, taught, [hop for hop in ranked if hop in paired])
            alone = validate(rival, [p for p in paths if not p.pivots and p.key in paired])
        system, fit = fitted(system, router, ranked)
        validation = validate(system, paths)
        now = dict(validation.routes)
        if worse := _worse(validation, alone, paired):
            system = _falling_back(system, rival, worse)
            validation = validate(system, paths)
        validation.test_pivots()
        router = replace(router, validation={**earlier.validation, **validation.routes})
        new = {
            n: v for n, v in router.ballots().items() if not earlier.reaches(*Path.named(n).ends)
        }
        router = replace(router, votes={**earlier.votes, **new})
        if not loop.stopping:  # or else it is left to whoever opens the run
            translator = Translator(system, router=router)
            own = {path: fit.trials.get(path.key, ()) for path in paths if not path.pivots}
            trials = validation.trials | {p: t for p, t in own.items() if t and p.key not in worse}
            curves = calibrate(translator, loop.evaluation_set, trials)
            system = replace(system, calibration=Calibration({**curves, **inherited.curves}))
        final = system = _without_unused(system)
        held_out = any(c.held_out and c.name in plan.data.ids for c in plan.data.corpora)
        if MAIN in kept or (held_out and plan.experiment.is_frozen):
            final = _with_held_out(loop, system, router, ranked)
            if worse and not loop.stopping:
                network = _refitted(loop, rival.network)
                final = replace(final, pairs_alone=dict.fromkeys(system.pairs_alone, network))
        return cls(final, system, router, alone.routes, now)

    @property
    def refitted(self) -> bool:
        return self.final is not self.validated


def _validated_paths(loop: Loop, router: Router, earlier: Router) -> list[Path]:
    """Multi-source paths, a sample of the edges, and within the budget the rivals for a route."""
    covered = covered_by(loop.evaluation_set)
    hops = [hop for hop in router.grounded if hop in covered and router.stands_alone(hop)]
    pivoted = router.pivot_paths(covered, ONCE.routes)
    wanted = {*some_of(hops, OFTEN.routes), *(path.ends for path in pivoted)}
    edges = [Path.of(*hop) for hop in hops if hop in wanted]
    paths = [*router.multi_source_paths, *edges, *pivoted, *router.through_latent(router.drawn)]
    paths = [p for p in dict.fromkeys(paths) if p.is_multi_source or not earlier.reaches(*p.ends)]
    return list(map(router.whole, paths))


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


def _decoded(loop: Loop, router: Router, earlier: Router) -> list[Hop]:
    """The keys of the hops that this run has taught to write a text symbol by symbol."""
    spec = loop.plan.experiment
    settled = {*earlier.grounded, *spec.fixed, *spec.structured}
    joint = [p.key for p in router.multi_source_paths if p.target in spec.written]
    new = [key for key in joint if key[1] not in earlier.multi_source]
    return [*new, *(hop for hop in router.grounded if hop not in settled)]


def _with_counts(
    plan: Plan, system: System, router: Router, hops: list[Hop], held_out: bool = False
) -> System:
    """The system with all that is counted for these hops' rerankers."""
    names = sorted({hop[1] for hop in hops} - system.language_models.keys())
    models = {**system.language_models, **{name: language_model(plan, name) for name in names}}
    lexical, edges = dict(system.lexical_models), [hop for hop in hops if hop[0] != OTHERS]
    for name in (target for source, target in hops if source == OTHERS):
        unread = router.nearest.get(name, ())[MOST_RELATIVES:]
        sources = [source for source in router.multi_source[name] if source not in unread]
        if inflection := router.inflection(name):
            edges.append((inflection.lemma, name))
        if model := lexical_model(plan, name, sources, held_out):
            lexical[name] = model
    spec = plan.experiment
    beside = [hop for hop in edges if spec.train.counts and hop not in spec.counted]
    counts = {**system.counts, **counts_beside(plan, system.network, beside, held_out)}
    return replace(system, language_models=models, lexical_models=lexical, counts=counts)


def _folds(loop: Loop, router: Router, hops: list[Hop]) -> Iterator[tuple[System, EvaluationSet]]:
    if not (hops and needs_folds(loop.plan, loop.evaluation_set)):
        return
    for plan, kept, left in announced(list(folds_of(loop.plan)), "folds cross-validated"):
        trainer = Trainer(plan)
        for _ in loop.in_time(range(plan.experiment.train.steps)):
            trainer.step()
        system = System(trainer.teacher, attested=Attested(kept.rows.copy), shortlists={})
        yield for_exam(plan, _with_counts(plan, system, router, hops), left), left


def _worse(validation: Validation, alone: Validation, paired: list[Hop]) -> list[Hop]:
    """The hops that were better with pairs alone."""
    now, compared = validation.routes, (p for p in alone.by_row if p in validation.by_row)
    worse = [p for p in compared if now[p.name]["score"] < alone.routes[p.name]["score"]]
    # A row with one cell takes that cell's edge, which may not have been compared.
    joint, tried = {p.target for p in worse if p.is_multi_source}, {p.key for p in alone.by_row}
    return [*(p.key for p in worse), *(h for h in paired if h[1] in joint and h not in tried)]


def _with_held_out(loop: Loop, system: System, router: Router, ranked: list[Hop]) -> System:
    """The system that has learned and counted the validation rows too."""
    plan, teacher = loop.plan, loop.trainer.teacher
    plan.count(network := teacher.copy() if plan.experiment.counted else teacher, held_out=True)
    rows = system.attested.rows and [*system.attested.rows, *loop.evaluation_set.rows]
    final = replace(system, network=network, attested=Attested(lambda: rows))
    hops = [hop for hop in ranked if hop in system.rerankers and not loop.stopping]
    return _without_unused(_with_counts(plan, final, router, hops, held_out=True))


def _without_unused(system: System) -> System:
    def having(feature: str) -> set[str]:
        return {hop[1] for hop, weights in system.rerankers.items() if feature in weights}

    written, lexical, counted = map(having, ("edge", "lexical", "counts"))
    return replace(
        system,
        shortlists=None,
        language_models={n: model for n, model in system.language_models.items() if n in written},
        lexical_models={n: model for n, model in system.lexical_models.items() if n in lexical},
        counts={hop: tables for hop, tables in system.counts.items() if hop[1] in counted},
    )


def _refitted(loop: Loop, network: Network) -> Network:
    """The weights from pairs alone, once they too have learned the held-out pairs."""
    routes = [route for route in loop.plan.routes if route.kind == SUPERVISED]
    trainer = Trainer(replace(loop.plan, routes=routes))
    for copy in trainer.network, trainer.teacher:
        load_learned(copy, learned_weights(network))
    trainer.steps_done = (stage := trainer.stages[REFIT]).start
    for _ in loop.in_time(announced(range(stage.steps), "steps on the held-out pairs")):
        trainer.step()
    return trainer.teacher


def _falling_back(system: System, rival: System, hops: list[Hop]) -> System:
    rerankers = {hop: weights for hop, weights in system.rerankers.items() if hop not in hops}
    rerankers |= {hop: weights for hop, weights in rival.rerankers.items() if hop in hops}
    return replace(system, pairs_alone=dict.fromkeys(hops, rival.network), rerankers=rerankers)
