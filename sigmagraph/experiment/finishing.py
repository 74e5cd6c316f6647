"""The end of a job: saving the chosen weights as a run, and scoring them."""

import hashlib
import logging

from sigmagraph.data.audit import training_hashes
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.evaluation.report import as_report, evaluate
from sigmagraph.graph.paths import Walk, is_multi_source, name_of, some_of
from sigmagraph.inference.routing import Router
from sigmagraph.inference.translator import Translator, for_inference
from sigmagraph.runs.folder import RunFolder, RunInfo
from sigmagraph.training.loop import Loop

log = logging.getLogger(__name__)

MOST_EDGES = 900  # that are scored; thirty languages have 870


def save_run(folder: RunFolder, loop: Loop, seconds: float) -> Router:
    """Make the folder a run that translates, and give the routes that it can take."""
    plan, router = loop.plan, loop.finish()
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
        rows={name_of(ends): plan.rows(*ends) for ends in plan.examples},
    )
    if loop.skipped:
        log.warning(f"{loop.skipped:,} steps had no finite loss; lower train.learning_rate")
    rows = {"valid": loop.evaluation_set, "test": plan.data.evaluation_set("test")}
    folder.write("time.json", {"seconds": seconds})
    inherited = RunFolder(start).hashes() if (start := plan.experiment.start_from) else []
    folder.save_hashes(inherited + training_hashes(plan.data.corpora, plan.data.languages))
    folder.save(loop.trainer.teacher, rows, info)
    return router


def score_run(folder: RunFolder, loop: Loop, router: Router) -> None:
    """Score the saved weights on the test rows, or else on the validation rows."""
    translator = Translator(for_inference(loop.trainer.teacher, loop.trainer.device))
    for split in "test", "valid":
        if (rows := folder.evaluation_set(split)).rows:
            walks = _walks(router, rows)
            log.info(f"scoring the weights of step {max(loop.kept_steps):,} on the {split} rows")
            if scored := evaluate(translator, router, rows, walks):
                texts = {name_of(walk): each.translations for walk, each in scored.items()}
                folder.write("translations.json", texts)
                folder.write("results.json", {"split": split, **as_report(scored)})
                return
    log.warning("no test or validation rows fit a route, so the run has no scores")


def _walks(router: Router, rows: EvaluationSet) -> list[Walk]:
    if len(walks := router.scored_walks()) <= MOST_EDGES or not router.spec.is_large:
        return walks
    edges = [w for w in walks if not is_multi_source(w) and rows.between(w[0], w[-1])[0]]
    if len(edges) <= MOST_EDGES:
        return walks
    log.info(f"{MOST_EDGES} of the {len(edges):,} edges are scored; `evaluate` scores them all")
    return router.multi_source_walks + some_of(edges, MOST_EDGES)
