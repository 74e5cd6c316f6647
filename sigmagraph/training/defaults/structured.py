"""What follows from a model of hidden sequences or trees."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.data.text.trees import MOST_WORDS
from sigmagraph.edges.structured.hmm import Hmm
from sigmagraph.edges.structured.pcfg import Pcfg
from sigmagraph.training.choices import Choice, is_set
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.evidence import Evidence
from sigmagraph.training.defaults.tokens import tokens_of

log = logging.getLogger(__name__)

LONGEST = 10_000  # tokens that an hmm reads
GRAMMAR_WORDS = 64  # the inside algorithm's cost grows with the cube of this
AFTER_RACE = 12, 100  # steps of an hmm with a written target, and with a latent one


def languages(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """Tokens and lengths. Where two edges want different ones, the later rule here holds."""
    written, wanted = experiment.written, dict[tuple[str, str], tuple[Any, str]]()
    models = {hop: model for hop, model in experiment.structured.items() if hop[0] in written}
    for hop in (hop for hop, model in models.items() if isinstance(model, Hmm)):
        for name in set(hop).intersection(written):
            if all(own in experiment.generative for own in experiment.graph().edges if name in own):
                wanted[name, "max_length"] = LONGEST, "an hmm can read long texts"
            if hop[1] in written and not evidence.pairs(*hop):
                kind = "word" if _has_spaced_signs(evidence.texts(name)) else "char"
                wanted[name, "tokenizer"] = kind, "a cipher stands for letters or phones"
    for (source, target), model in models.items():
        if target not in written and isinstance(model, Hmm | Pcfg):
            wanted[source, "min_count"] = 2, "the rarest words teach what unknown ones are like"
        if target not in written and not isinstance(model, Hmm):
            most = GRAMMAR_WORDS if isinstance(model, Pcfg) else MOST_WORDS
            wanted[source, "max_length"] = most, "longer texts take too long to parse"
    for (name, key), (value, reason) in sorted(wanted.items()):
        if name not in evidence.old:
            yield Choice([f"languages.{name}.{key}"], value, reason)


def _has_spaced_signs(texts: Sequence[str]) -> bool:
    """Whether spaces part single signs, and not words.

    >>> [_has_spaced_signs([each]) for each in ("12 7 12", "△ ○ △", "tʰ a ŋ", "△○ △○△", "12071")]
    [True, True, True, False, False]
    """
    tokens = " ".join(texts).split()
    signs = sum(len(token) <= (3 if token.isdecimal() else 1) for token in tokens)
    return is_spaced(texts) or signs > max(0.9 * len(tokens), 1.5 * len(texts))


def training(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """The steps and the rates."""
    models = [experiment.structured[walk[0], walk[1]] for walk in experiment.explaining]
    alone = len(experiment.generative) == len(experiment.graph().edges)
    if alone:
        reason = "the likelihood is exact, so no rows need be held out to judge by"
        yield Choice(["train.hold_out"], 0.0, reason)
        yield Choice(["train.validate_every"], 1.0, reason)
        yield Choice(["train.keep"], "last", reason)
        yield Choice(["train.weight_decay"], 0.0, reason)
    if any(isinstance(model, Hmm) for model in models):
        yield from _hmms(experiment, evidence, alone and all(isinstance(m, Hmm) for m in models))
    if alone and (races := [model.race for model in models if isinstance(model, Pcfg)]):
        reason = "a grammar's restarts race on small batches, and the best goes on as long again"
        yield Choice(["train.steps"], 2 * sum(races), reason)
        yield Choice(["train.longest"], 30, reason)
        yield Choice(["train.batch_size"], 8, reason)
        yield Choice(["train.buckets"], 8, reason)
        yield Choice(["train.learning_rate"], 0.005, reason)
    if len(experiment.structured) > len(experiment.generative):
        reason = "these suit trees"
        yield Choice(["train.buckets"], 8, reason)
        yield Choice(["train.label_smoothing"], 0.0, reason)
        yield Choice(["train.weight_decay"], 0.01, reason)
        if not is_set(experiment, "train.learning_rate"):
            yield Choice(["train.optimizer"], "muon", reason)
        if experiment.estimator.kind == "ppo":
            yield Choice(["train.ema"], 0.7, "the old policy should be only a few steps old")


def _hmms(experiment: Experiment, evidence: Evidence, alone: bool) -> Iterator[Choice]:
    steps = 0
    for source, target, *_ in experiment.explaining:
        if not isinstance(model := experiment.structured[source, target], Hmm):
            continue
        steps += model.race + AFTER_RACE[target not in experiment.written]
        lengths = Counter(map(len, " ".join(evidence.texts(source)).split()))
        for length, count in lengths.most_common(target in experiment.written):
            if length > 3 and count > max(20, 0.8 * lengths.total()):
                log.warning(
                    f"{source} comes in groups of {length}, but an hmm reads a space as a sign. "
                    f"Remove the spaces from the texts of both {source} and {target}."
                )
        pairs = tokens_of(experiment, evidence, (source, target))
        if uneven := sum(len(a) != len(b) for a, b in pairs):
            log.warning(
                f"an hmm writes one {target} token for each of {source}, so it reads pairs that "
                f"differ in length as unpaired text: {uneven:,} of the {len(pairs):,} looked at"
            )
    by_gradient = experiment.estimator.kind == "exact"
    reason = "EM settles within so many steps of all rows"
    if by_gradient:
        steps, reason = 3 * steps, "a table's logits need a high rate, and more steps than by EM"
        yield Choice(["train.learning_rate"] * alone, 0.3, reason)
    if alone:
        yield Choice(["train.steps"], steps, reason)
        yield Choice(["schedule"], "in_order", reason)
        yield Choice(["train.log_every"], 1, reason)
    else:
        shift = {"shift_at": 2 * steps, "shift_over": 0} | ({} if evidence.paired else {"keep": 0})
        yield Choice(["schedule"], shift, "the other edges learn from the hmm once it has settled")
