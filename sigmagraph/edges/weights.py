"""What there is to save of a module: all but the pretrained weights that never change."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from sigmagraph.edges.pretrained.backbone import Backbone


def fixed_weights(module: nn.Module) -> list[Tensor]:
    """The pretrained weights under adapters, and those of frozen models."""
    return [w for each in module.modules() if isinstance(each, Backbone) for w in each.fixed]


def fingerprint(module: nn.Module) -> float:
    """A number that tells whether those are still the same."""
    return sum(
        each.detach().abs().sum(dtype=torch.float64).item() for each in fixed_weights(module)
    )


def learned_weights(module: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict` without those, and with one name for each tied weight."""
    return {names[0]: weight.detach() for weight, names in _named(module).items()}


def load_learned(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """The inverse. A whole `state_dict` will do too."""
    missing = [names[0] for names in _named(module).values() if weights.keys().isdisjoint(names)]
    unexpected = module.load_state_dict(weights, strict=False).unexpected_keys
    if missing or unexpected:
        raise ValueError(f"weights are missing or left over: {[*missing, *unexpected][:5]}")


def _named(module: nn.Module) -> dict[Tensor, list[str]]:
    fixed, names = set(fixed_weights(module)), dict[Tensor, list[str]]()
    for name, weight in module.state_dict(keep_vars=True).items():
        if weight not in fixed:
            names.setdefault(weight, []).append(name)
    return names
