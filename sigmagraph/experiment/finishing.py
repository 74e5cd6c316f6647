"""The end of a job: saving the chosen weights as a run, and scoring them."""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from sigmagraph.data.checks.overlap import training_hashes
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.io.rows import first_texts
from sigmagraph.evaluation.baselines import baselines
from sigmagraph.evaluation.report import as_report, covered_by, evaluate, rows_for
from sigmagraph.graph.budget import OFTEN
from sigmagraph.graph.paths import OTHERS, Path, name_of
from sigmagraph.inference.routing import MOST_NAMED, Router
from sigmagraph.inference.translator import Translator
from sigmagraph.planning.plan import Plan
from sigmagraph.runs.folder import RunFolder, RunInfo
from sigmagraph.runs.systems import save_system
from sigmagraph.runs.words import save_words
from sigmagraph.training.loop import Loop
from sigmagraph.training.outcome import Outcome, Scores

log = logging.getLogger(__name__)

SCORES = "results.json", "translations.json"
NEIGHBOURS = 20_000  # rows of a corpus, at most, among which the nearest is sought


def save_run(folder: RunFolder, loop: Loop, seconds: float) -> Outcome:
    """Make the folder a run that translates, and give what it translates with."""
    plan, outcome = loop.plan, Outcome.of(loop)
    router, system = outcome.router, outcome.validated
    info = RunInfo(
        steps=loop.trainer.steps_done,
        kept_steps=loop.kept_steps,
        draws=loop.coverage.draws,
        grounded=list(router.grounded),
        trained=list(router.trained),
        validation={name: dict(scores) for name, scores in router.validation.items()},
        supervision_ratio=plan.data.supervision_ratio,
        data=hashlib.sha256("".join(plan.data.digests.values()).encode()).hexdigest(),
        multi_source={target: list(sources) for target, sources in router.multi_source.items()},
        nearest={target: list(sources) for target, sources in router.nearest.items()},
        rows={name_of(ends): plan.rows(*ends) for ends in plan.examples},
        pairs_alone={name: dict(scores) for name, scores in outcome.pairs_alone.items()},
        kept_alone=list(system.pairs_alone),
        rerankers={name_of(hop): dict(weights) for hop, weights in system.rerankers.items()},
        votes={name: list(routes) for name, routes in router.votes.items()},
        looks_up=bool(system.attested.rows),
        refitted=outcome.refitted,
        calibration=dict(system.calibration.curves),
    )
    if loop.skipped:
        log.warning(f"{loop.skipped:,} steps had no finite loss; lower train.learning_rate")
    rows = {"valid": loop.evaluation_set, "test": plan.data.evaluation_set("test")}
    inherited = RunFolder(start).hashes() if (start := plan.experiment.start_from) else []
    learned = [
        replace(c, split="train") if c.held_out and outcome.refitted else c
        for c in plan.data.corpora
    ]
    # A run that is extended stays the old one, with its scores, until the new one is all there.
    same = folder.has("run.json") and folder.read("run.json") == info.model_dump(mode="json")
    with folder.staging(outdated=() if same else SCORES) as stage:
        stage.describe(plan.experiment.model_dump(mode="json"), plan.choices)
        stage.write("time.json", {"seconds": seconds})
        stage.save_hashes(inherited + training_hashes(learned, plan.data.languages))
        save_system(stage, outcome)
        if plan.experiment.model.kind == "aligner" or any(c.labels for c in plan.data.corpora):
            save_words(stage, plan.data.corpora)
        stage.save(outcome.final.network, rows, info)
    for line in _what_was_added(info, outcome.unguarded):
        log.info(line)
    return outcome


def _what_was_added(info: RunInfo, unguarded: Scores) -> Iterator[str]:
    for name, alone in islice(info.pairs_alone.items(), MOST_NAMED):
        if now := unguarded.get(name):
            kept = Path.named(name).key in info.kept_alone
            yield (
                f"{name}: on validation, unpaired text took exact outputs from "
                f"{alone['sentence_accuracy']:.3f} to {now['sentence_accuracy']:.3f}, and chrF "
                f"from {alone['chrf']:.1f} to {now['chrf']:.1f}"
            ) + ", so it keeps its weights from pairs alone" * kept
    if info.rerankers:
        names = ", ".join(islice(info.rerankers, MOST_NAMED))
        yield f"reranking beats greedy decoding, and is used, on {names}"
    if info.refitted:
        yield "the held-out rows were learned in the end too; validation scores are from before"


def score_run(folder: RunFolder, loop: Loop, outcome: Outcome) -> None:
    """Score the saved weights on the test rows, or else on the validation rows."""
    router = outcome.router
    for split, system in ("test", outcome.final), ("valid", outcome.validated):
        if (rows := folder.evaluation_set(split)).rows:
            translator = Translator(system.for_inference(loop.trainer.device), router=router)
            log.info(f"scoring the weights of step {max(loop.kept_steps):,} on the {split} rows")
            known = _learned_by_the_frozen(loop.plan) if split == "valid" else set()
            paths = _paths_to_score(loop.plan, router, rows)
            paths = [
                p for p in paths if not (p.sources and known >= {*p.sources, *p.stops} - {OTHERS})
            ]
            training = folder.hashes(validated=split == "valid")
            if scored := evaluate(translator, rows, paths, resampled=OFTEN, training=training):
                texts = {path.name: translations for path, (_, translations) in scored.items()}
                folder.write("translations.json", texts)
                simple = {"baselines": _baselines(loop.plan, rows, router, list(scored))}
                folder.write("results.json", {"split": split, **as_report(scored), **simple})
                return
    log.warning("no test or validation rows fit a route, so the run has no scores")


def _paths_to_score(plan: Plan, router: Router, rows: EvaluationSet) -> list[Path]:
    """Those that the graph file names, or else as many as it allows."""
    limit, covered = plan.experiment.scored_routes, covered_by(rows)
    if isinstance(limit, list):
        named = [router.whole(Path.parse(text, router.spec.languages)) for text in limit]
        idle = set(router.spec.counted).difference(router.grounded)
        for path in named[:]:
            ways = router.parts_of(path)
            if not ways or any(idle.intersection(way.hops) for way in ways):
                log.warning(f"{path.name} is not scored, since no pairs taught its edges")
                named.remove(path)
        return named
    paths = router.scored_paths(covered, limit)
    edges = filter(router.stands_alone, router.spec.graph().edges)
    if left := len(covered.intersection(edges)) - sum(router.bare(path).is_edge for path in paths):
        log.info(f"{left:,} of the edges are left out; `evaluate` scores them all")
    return paths


def _learned_by_the_frozen(plan: Plan) -> set[str]:
    """The languages of a frozen run that has learned its validation rows, which this one shares."""
    start = plan.experiment.freeze and plan.experiment.start_from
    return (
        set(RunFolder(start).languages()) if start and RunFolder(start).info().refitted else set()
    )


def _baselines(
    plan: Plan, rows: EvaluationSet, router: Router, paths: list[Path]
) -> dict[str, dict[str, float]]:
    """Those of the first translation routes between written languages."""
    tables = (c for c in plan.data.corpora if c.split == "train" and len(c.texts) > 1)
    some = EvaluationSet.of(c.take(np.arange(0, len(c), 1 + len(c) // NEIGHBOURS)) for c in tables)
    training = first_texts(some.rows)
    written = set(plan.experiment.written)
    paths = [p for p in paths if not p.is_round_trip and written >= {*p.sources, p.target}]
    return {
        p.name: baselines(p, rows_for(p, rows, router.multi_source), training, plan.data.languages)
        for p in paths[: OFTEN.routes]
    }
