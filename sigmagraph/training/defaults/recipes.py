"""Choosing the model, the stages of training, and their lengths."""

import logging
import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from sigmagraph.data.batches.renaming import interchangeable
from sigmagraph.data.text.order import order_kept
from sigmagraph.data.text.subwords import Subwords
from sigmagraph.graph.routes import AUTO, MULTI_SOURCE, SUPERVISED
from sigmagraph.training.choices import Choice, is_set
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.evidence import (
    FEW,
    FEW_PAIRS,
    Evidence,
    is_adapted,
    is_grounded,
    is_plain,
    reads_together,
)
from sigmagraph.training.defaults.tokens import tokens_of
from sigmagraph.training.workers import can_fork

log = logging.getLogger(__name__)

LONGEST = 24  # symbols, on average. The monotonic model's cost grows with the square of this.
KEEPS_ORDER = 0.4
MANY_PAIRS = 4000, 20_000  # for a wider monotonic model, and for a wider transformer
FEW_ROWS = 10_000  # beyond these, the held-out rows are too small a share to be worth a refit
# Whoever sets one of these has a plan for the whole run, which stages would upset.
WHOLE_RUN = "train.warmup", "train.decay", "train.decay_over", "train.patience", "schedule"
OPTIMIZER = "train.optimizer", "train.learning_rate"  # a rate suits one optimizer only


class Pace(NamedTuple):
    """Steps for each root of an edge's pairs, and of a language's texts up to `most`."""

    pairs: float
    texts: float
    most: int


PACE = {"monotonic": Pace(21, 13, 6000), "transformer": Pace(30, 25, 40_000)}
ADAPTING = Pace(1.1, 0.9, 40_000)


def model(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """The kind of model, its width and its sharing."""
    if not evidence.paired or not is_plain(experiment) or evidence.old or experiment.teachers:
        return
    pairs, own = max(evidence.paired.values()), is_set(experiment, "model")
    reason = f"an edge has up to {pairs:,} pairs"
    if experiment.bottleneck.takes_any_logits and _keeps_order(experiment, evidence):
        if own and experiment.model.kind != "monotonic":
            log.info("these look like words that keep their order; model=monotonic suits those")
        heads = {experiment.copy_head, *(edge.copy_head for edge in experiment.edges.values())}
        if not own and heads == {None}:  # this model has no such head, and always copies
            width = 128 if pairs >= MANY_PAIRS[0] else 64
            reason = f"the texts are short and keep their order, and {reason}"
            yield Choice(["model"], {"kind": "monotonic", "width": width}, reason)
    elif not own:
        if pairs >= MANY_PAIRS[1]:
            yield Choice(["model"], {"width": 128}, reason)
        if len(experiment.written) > 2 and pairs < FEW_PAIRS and not experiment.is_large:
            yield Choice(["sharing"], "all", f"{reason}, so each must learn from the others")


def _keeps_order(experiment: Experiment, evidence: Evidence) -> bool:
    """Whether all texts are short rows of letters or phones, which the pairs keep in order."""
    paired = {name for names in evidence.paired for name in names}
    if paired != experiment.languages.keys():
        return False
    for names in list(evidence.paired)[:20]:
        pairs = tokens_of(experiment, evidence, names)[::4] or [([], [])]
        for side in zip(*pairs, strict=True):
            tokens = [token for text in side for token in text]
            if not 2 <= len(tokens) / len(side) <= LONGEST or fmean(map(len, tokens)) > 3:
                return False
        if len(pairs := tokens_of(experiment, evidence, names)) < FEW:
            return False
        if order_kept(pairs[:: 1 + len(pairs) // 500]) < KEEPS_ORDER:
            return False
    return True


def routes(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """Routes from several sources where rows have them, and no cycles where they add nothing."""
    counts = {name: evidence.count(name) for name in experiment.languages}
    complete = all(  # to an edge, the rows of other edges are unpaired text
        0 < max(counts[name] for name in hop) <= 2 * evidence.paired[min(hop), max(hop)]
        for hop in experiment.graph().edges
    )
    family, reasons = AUTO, []
    asked = is_set(experiment, "estimator") or is_set(experiment, "schedule")
    plain = (is_plain(experiment) or is_adapted(experiment)) and not _grows(experiment, evidence)
    plain &= not experiment.teachers
    if complete and not evidence.unpaired and plain and not asked:
        family, reasons = SUPERVISED, ["every edge has pairs, and no text is unpaired"]
    chosen: dict[str, object] = {family: {}}
    if reads_together(experiment) and any((c.filled() > 2).any() for c in evidence.corpora):
        chosen[MULTI_SOURCE] = {}
        reasons.append("some rows have three or more languages")
    if reasons:
        yield Choice(["routes"], chosen, "; ".join(reasons))


def _grows(experiment: Experiment, evidence: Evidence) -> bool:
    """Whether new languages join those of an earlier run."""
    return 0 < len(evidence.old) < len(experiment.languages)


def training(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """What suits the model."""
    if not is_grounded(experiment, evidence) or not is_plain(experiment):
        return
    if experiment.model.kind == "monotonic":
        reason = "these suit the monotonic model"
        yield Choice(["train.learning_rate"], round(0.768 / experiment.model.width, 4), reason)
        yield Choice(["train.label_smoothing"], 0.0, reason)
        yield Choice(["train.buckets"], 4, reason)
        if _is_small_lexicon(experiment, evidence) and _may_take_muon(experiment, evidence):
            reason = "a small lexicon trains quickly, and several models err less than one"
            yield Choice(["ensemble"], 3, reason)
            yield Choice(["train.optimizer"], "muon", reason)
        return
    if copied := _only_copied(experiment, evidence):
        reason = f"{copied:,} rare tokens are only ever copied, so their names do not matter"
        yield Choice(["train.rename"], True, reason)
    if experiment.model.kind != "transformer" or not _may_take_muon(experiment, evidence):
        return
    subwords = _in_subwords(experiment)
    reason = "a transformer learns in fewer steps with these"
    yield Choice(["train.optimizer"], "muon", reason)
    yield Choice(["train.learning_rate"], 0.012 if subwords else 0.006, reason)
    if copied and not is_set(experiment, "train.rename"):
        reason = "new names keep the model from learning the pairs by heart"
        yield Choice(["model.dropout"], 0.0, reason)
        yield Choice(["train.weight_decay"], 0.1, reason)
    if subwords and not _only_pairs(experiment) and not is_set(experiment, "train.weight_decay"):
        reason = "at the full rate, round trips would wear away the rare words that pairs teach"
        yield Choice(["train.after_pairs"], 0.33, reason)
    if subwords and not is_set(experiment, "estimator"):
        yield Choice(["estimator.revise"], 0, "a few proposals for a sentence hold no better one")


def _may_take_muon(experiment: Experiment, evidence: Evidence) -> bool:
    return not (_is_tuned(experiment) or experiment.is_large or evidence.old)


def _is_tuned(experiment: Experiment) -> bool:
    return any(is_set(experiment, key) for key in (*WHOLE_RUN, *OPTIMIZER))


def _is_small_lexicon(experiment: Experiment, evidence: Evidence) -> bool:
    few = len(experiment.languages) == 2 and evidence.paired.total() < MANY_PAIRS[0]
    return few and _only_pairs(experiment)


def _in_subwords(experiment: Experiment) -> bool:
    return all(isinstance(each.tokenizer, Subwords) for each in experiment.languages.values())


def _only_copied(experiment: Experiment, evidence: Evidence) -> int:
    """How many tokens are interchangeable, in the first pairs that have any."""
    languages = experiment.languages
    for a, b in list(evidence.paired)[:20]:
        shared = languages[a].vocabulary and languages[a].vocabulary == languages[b].vocabulary
        if not shared or isinstance(languages[a].tokenizer, Subwords):  # rare words fall apart
            continue
        if found := interchangeable(tokens_of(experiment, evidence, (a, b))):
            return len(found)
    return 0


def stages(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """The steps on pairs alone, on every route, and on the held-out rows too."""
    usual = is_plain(experiment) or is_adapted(experiment)
    written = experiment.written == list(experiment.languages)
    if not (usual and written and is_grounded(experiment, evidence)):
        return
    if any(is_set(experiment, key) for key in WHOLE_RUN) or experiment.is_large:
        return
    if not (hops := [hop for hop in experiment.graph().edges if hop not in experiment.teachers]):
        return
    counts = [evidence.paired[min(hop), max(hop)] for hop in hops]
    pace = PACE.get(experiment.model.kind, PACE["transformer"])
    pace = ADAPTING if is_adapted(experiment) else pace
    pairs = _steps(sum(pace.pairs * math.sqrt(count) for count in counts))
    others = 0
    if not _only_pairs(experiment):
        texts = [min(evidence.count(name), pace.most) for name in experiment.languages]
        if experiment.sharing == "all":  # one model learns from all the texts, in both directions
            texts = [sum(texts) // 2]
        others = _steps(sum(pace.texts * math.sqrt(count) for count in texts))
    refit = _steps(pairs / 5) if experiment.train.hold_out and max(counts) < FEW_ROWS else 0
    refit *= not evidence.validates
    total = pairs + others + refit
    reason = (
        f"there are {evidence.paired.total():,} pairs "
        f"and {evidence.unpaired.total():,} unpaired texts"
    )
    if not _grows(experiment, evidence):
        yield Choice(["train.steps"], total, reason)

    def amount(steps: int) -> int | float:
        return (
            round(steps / total, 2) if evidence.old or is_set(experiment, "train.steps") else steps
        )

    if others and pairs and not evidence.old:
        reason = "each edge can then fall back on what its pairs alone taught it"
        yield Choice(["train.pairs_first"], amount(pairs), reason)
        keep = 0.6 if _in_subwords(experiment) else 0.25  # only pairs teach the rare words
        yield Choice(["schedule"], {"shift_at": 0, "shift_over": 0, "keep": keep}, reason)
    if refit:
        yield Choice(["train.refit"], amount(refit), "the held-out rows are too many to waste")
    if not is_set(experiment, "train.steps"):
        reason = "each stage ends when it gains no more, and its last weights are its best"
        yield Choice(["train.validate_every"], 0.0625, reason)
        yield Choice(["train.plateau"], 3, reason)
        yield Choice(["train.keep"], "last", reason)


def cores(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """A lookahead, whatever the number of cores, so that the result does not depend on it."""
    usual = experiment.model.kind in PACE and experiment.estimator.kind == "back_translation"
    if not (evidence.paired and usual and is_plain(experiment)) or _is_tuned(experiment):
        return
    parts = [
        *(experiment.model, experiment.bottleneck, experiment.estimator),
        *(language.tokenizer for language in experiment.languages.values()),
        *(route.estimator for route in experiment.routes.values() if route.estimator),
    ]
    # A user's own parts may not bear forks and threads, and a wide model has other use for cores.
    built_in = all(type(part).__module__.startswith("sigmagraph.") for part in parts)
    if built_in and experiment.is_narrow and can_fork():
        yield Choice(["train.lookahead"], 1, "two cores can then take steps side by side")


def _only_pairs(experiment: Experiment) -> bool:
    keys = [key for key, route in experiment.routes.items() if route.weight]
    return all(key in (SUPERVISED, MULTI_SOURCE) or key.count("-") == 1 for key in keys)


def _steps(count: float) -> int:
    return 100 * math.ceil(min(count, 40_000) / 100)


def translation(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """What the run keeps beside its weights."""
    if evidence.paired and (is_plain(experiment) or is_adapted(experiment)):
        yield Choice(["train.lookup"], True, "a source that the pairs have needs no guess")
        if not (experiment.is_large or experiment.pretrained):
            yield Choice(["train.rerank"], True, "the validation rows will say where it helps")
