"""Every option of every part changes what is learned, or the user is told that it does not."""

import pytest
import torch
from toys import GENERAL_ESTIMATORS, SPECIAL_ESTIMATORS, cipher_config, plan_of

from sigmagraph import UserError, parts
from sigmagraph.edges.structured.base import Structured
from sigmagraph.training.step.trainer import Trainer

OTHER = {  # a value that is not the default
    **{"width": 24, "layers": 3, "heads": 1, "dropout": 0.4, "feed_forward": 1},
    **{"convolution": False, "temperature": 0.3, "prior": 30, "length_cost": 30, "sample": True},
    **{"revise": 0.1, "candidates": 2, "trust": 30, "eos_gradient": False, "softness": 0.2},
    **{"then": "marginal", "baseline": "mean", "samples": 2, "entropy": 1},
    **{"explore": 0.9, "beta": 0, "clip": 1e-6, "way_back": 30, "lexical": 30},
    **{"shift_at": 4, "shift_over": 500, "keep": 0.99, "window": 2, "tolerance": 9},
}
REGISTRIES = parts.MODELS, parts.BOTTLENECKS, parts.ESTIMATORS, parts.SCHEDULES
CASES = [
    (registry.job, kind, key)
    for registry in REGISTRIES
    for kind in registry.kinds()
    if kind != "pretrained"  # edges/test_pretrained.py compares its options with transformers
    if kind != "counts"  # which takes no steps
    # These need graphs of their own kind, which structure/ has.
    if kind not in SPECIAL_ESTIMATORS and not isinstance(registry.parse(kind), Structured)
    for key in type(registry.parse(kind)).model_fields
    if key not in ("kind", "remember")
]


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    config, known = cipher_config(tmp_path_factory.mktemp("options"), pairs=8), {}
    config["corpora"] = {name: config["corpora"][name] for name in ("stone", "tablet")}
    config |= {"model": {"width": 8, "heads": 2, "layers": 1}, "routes": "latin-digits-latin"}

    def weights(**changes):
        if "schedule" in changes:
            changes["routes"] = ["latin-digits", "latin-digits-latin"]
        if str(changes) not in known:
            steps = 8 if "schedule" in changes else 3
            trainer = Trainer(
                plan_of(
                    config,
                    {"steps": steps, "batch_size": 8, "ema": 0.9 * ("ppo" in str(changes))},
                    **changes,
                )
            )
            for _ in range(steps):
                trainer.step()
            known[str(changes)] = torch.cat([p.flatten() for p in trainer.network.parameters()])
        return known[str(changes)]

    return weights


@pytest.mark.parametrize(("job", "kind", "key"), CASES)
def test_an_option_acts_or_is_said_not_to(learned, caplog, job, kind, key):
    part = {"kind": kind} | (
        {"revise": 0.9, "prior": 0, "trust": 0} if kind == "back_translation" else {}
    )
    plain, changed = learned(**{job: part}), learned(**{job: part | {key: OTHER[key]}})
    assert torch.equal(plain, changed) == (f"`{key}` of {kind} has no effect" in caplog.text)


@pytest.mark.parametrize("estimator", GENERAL_ESTIMATORS)
def test_every_estimator_feels_the_temperature(learned, estimator):
    tempered = learned(estimator=estimator, bottleneck={"temperature": 0.3})
    assert not torch.equal(learned(estimator=estimator), tempered)


def test_greedy_back_translation_refuses_a_temperature_and_names_idle_options(learned, caplog):
    with pytest.raises(UserError, match="temperature has no effect"):
        learned(estimator={"revise": 0}, bottleneck={"temperature": 2})
    learned(estimator={"revise": 0, "trust": 2})
    assert "`trust` of back_translation has no effect: it needs `revise`" in caplog.text
