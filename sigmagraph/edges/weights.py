"""What there is to save of a module: all but the pretrained weights that never change."""

from collections.abc import Mapping
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from sigmagraph.edges.pretrained.backbone import Backbone


def fixed_weights(module: nn.Module) -> list[Tensor]:
    """The pretrained weights under adapters, and those of frozen models."""
    return [w for part in module.modules() if isinstance(part, Backbone) for w in part.fixed]


def fingerprint(module: nn.Module) -> float:
    """A number that tells whether those are still the same."""
    return sum(
        weight.detach().cpu().abs().sum(dtype=torch.float64).item()  # not every device has float64
        for weight in fixed_weights(module)
    )


def learned_weights(module: nn.Module) -> dict[str, Tensor]:
    """Its `state_dict` without those, and with one name for each tied weight."""
    return {names[0]: weight.detach() for weight, names in _learned_names(module).items()}


def all_weights(module: nn.Module) -> dict[str, Tensor]:
    """Its whole `state_dict`, with one name for each tied weight."""
    return {min(names): weight.detach() for weight, names in _names(module).items()}


def save_weights(weights: Mapping[str, Tensor], path: Path) -> None:
    """Write them from the CPU, where each has its own storage. cuDNN gives an RNN's only one."""
    on_cpu = {name: weight.cpu().contiguous() for name, weight in weights.items()}
    safetensors.torch.save_file(on_cpu, path)


def load_learned(module: nn.Module, weights: Mapping[str, Tensor]) -> None:
    """The inverse. A whole `state_dict` will do too."""
    needed = _learned_names(module).values()
    missing = [names[0] for names in needed if weights.keys().isdisjoint(names)]
    unexpected = module.load_state_dict(weights, strict=False).unexpected_keys
    if missing or unexpected:
        raise ValueError(f"weights are missing or left over: {[*missing, *unexpected][:5]}")


def _names(module: nn.Module) -> dict[Tensor, list[str]]:
    names: dict[Tensor, list[str]] = {}
    for name, weight in module.state_dict(keep_vars=True).items():
        names.setdefault(weight, []).append(name)
    return names


def _learned_names(module: nn.Module) -> dict[Tensor, list[str]]:
    fixed = set(fixed_weights(module))
    return {weight: names for weight, names in _names(module).items() if weight not in fixed}
