"""What follows from a pretrained model: the tokenizers, the rate and the decay."""

from collections.abc import Iterator

from sigmagraph.data.text.pretrained import fetching
from sigmagraph.edges.pretrained.cues import T5_FAMILY
from sigmagraph.edges.pretrained.options import Pretrained
from sigmagraph.training.choices import Choice, is_set
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.evidence import Evidence, is_adapted
from sigmagraph.training.defaults.tokens import ABOUT_TOKENS

# For all the weights, and for adapters. T5's weights are far larger than other families'.
T5_RATES, RATES = (3e-4, 3e-3), (5e-5, 5e-4)


def tokenizers(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """The model's own, for each language that no edge learns from scratch."""
    models, edges = experiment.pretrained, experiment.graph().edges - experiment.fixed
    groups: dict[tuple[str, bool], list[str]] = {}
    for name in experiment.written:
        hops = sorted((hop for hop in edges if name in hop), key=lambda h: (h[1] != name, h))
        keys = (key for key in ("tokenizer", *ABOUT_TOKENS) if key != "max_length")
        told = any(is_set(experiment, f"languages.{name}.{key}") for key in keys)
        if not hops or not models.keys() >= set(hops) or told or name in evidence.old:
            continue
        model = models[hops[0]]
        value: dict[str, object] = {"kind": "pretrained", "name": model.name}
        value |= {"side": "target"} if hops[0][1] == name else {}
        value |= {"letters": True} if model.add_letters else {}
        groups.setdefault((model.name, model.add_letters), []).append(name)
        yield Choice([f"languages.{name}.tokenizer"], value, "these are the model's tokens")
    for first, *others in groups.values():
        keys = (f"languages.{name}.vocabulary" for name in (first, *others))
        if others:
            yield Choice(list(keys), first, "these are the model's tokens")


def training(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """Few, gentle steps, and little else that takes the model's time."""
    if not (models := set(experiment.pretrained.values())):
        return
    if not is_set(experiment, "estimator"):
        yield Choice(["estimator.revise"], 0, "a beam through a pretrained model takes too long")
    if experiment.is_frozen:
        yield Choice(["train.steps"], 0, "every edge is frozen")
    if not (learning := [each for each in models if not each.frozen]):
        return
    adapted, reason = is_adapted(experiment), "more would wear the pretrained weights away"
    if not is_set(experiment, "train.learning_rate"):
        key = "train.learning_rate" if adapted else "train.pretrained_rate"
        yield Choice([key], min(map(_rate, learning)), reason)
    if not adapted:
        return
    yield Choice(["train.weight_decay"], 0.0, reason)
    reason = "a pretrained model needs little smoothing, and each row takes long"
    yield Choice(["train.label_smoothing"], 0.0, reason)
    yield Choice(["train.buckets"], 4, reason)
    yield Choice(["train.validate_rows"], 100, reason)
    yield Choice(["train.validate_every"], 0.5, reason)


def _rate(model: Pretrained) -> float:
    with fetching(model.name) as transformers:
        config = transformers.AutoConfig.from_pretrained(model.name, trust_remote_code=False)
    return (T5_RATES if config.model_type in T5_FAMILY else RATES)[bool(model.lora)]
