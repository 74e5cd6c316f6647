"""Checkpoints: nested training state in one safetensors file, with a checksum."""

import hashlib
import json
import logging
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from sigmagraph.errors import Failure, UserError
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.migrate import CHECKPOINT, FORMAT_VERSION, outline_of

log = logging.getLogger(__name__)

FOLDER = "checkpoints"
OUTLINE = "outline"  # all but the tensors, as JSON


def save_checkpoint(folder: RunFolder, step: int, state: dict[str, Any]) -> None:
    """Write a checkpoint, whole or not at all. It and the one before it are kept."""
    tensors: dict[str, Tensor] = {}
    outline = json.dumps({"format_version": FORMAT_VERSION, "state": _outline(state, tensors)})
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise Failure(
            f"the weights are no longer finite at step {step:,}, so they are not saved. "
            "Train again with a lower train.learning_rate."
        )
    metadata = {"sha256": _checksum(outline, tensors)}
    # A header holds 100 MB at most, which the vocabularies of many languages can exceed.
    tensors[OUTLINE] = torch.frombuffer(bytearray(outline.encode()), dtype=torch.uint8)
    name = f"step_{step:09}.safetensors"
    with folder.replacing(f"{FOLDER}/{name}") as path:
        safetensors.torch.save_file(tensors, path, metadata)
    for old in [file for file in _saved(folder) if file.name <= name][:-2]:
        old.unlink()


def load_checkpoint(folder: RunFolder) -> dict[str, Any] | None:
    """The state in the latest checkpoint that is whole, or None if none was saved."""
    for path in reversed(saved := _saved(folder)):
        try:
            with safe_open(folder.inside(f"{FOLDER}/{path.name}"), "pt") as file:
                metadata, names = file.metadata(), file.keys()
                tensors = {name: file.get_tensor(name).clone() for name in names}
            text = outline_of(metadata, tensors, OUTLINE)
            if _checksum(text, tensors) != metadata["sha256"]:
                raise ValueError("its checksum is wrong")
        except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
            log.warning(f"the checkpoint {path} is damaged: {error}")
            continue
        outline = json.loads(text)
        state = _filled(outline["state"], tensors)
        state = folder.saved.migrated(CHECKPOINT, state, outline["format_version"])
        log.info(f"resuming from {path}")
        return dict(state)
    if saved:
        raise UserError(f"{folder.path} has no whole checkpoint. Train into another folder.")
    return None


def _saved(folder: RunFolder) -> list[Path]:
    return sorted((folder.path / FOLDER).glob("step_*.safetensors"))


def _checksum(outline: str, tensors: dict[str, Tensor]) -> str:
    digest = hashlib.sha256(outline.encode())
    for name in sorted(tensors):
        digest.update(f"{tensors[name].dtype}{list(tensors[name].shape)}".encode())
        digest.update(tensors[name].numpy().tobytes())
    return digest.hexdigest()


def _outline(value: Any, tensors: dict[str, Tensor]) -> Any:
    """The value as JSON, with its tensors moved out, and its tuples and keys of any type kept."""
    if isinstance(value, Tensor):
        tensors[name := str(len(tensors))] = value.detach().to("cpu", copy=True).contiguous()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"dict": [_outline([*item], tensors) for item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": _outline([*value], tensors)}
    return [_outline(item, tensors) for item in value] if isinstance(value, list) else value


def _filled(outline: Any, tensors: dict[str, Tensor]) -> Any:
    match outline:
        case {"tensor": name}:
            return tensors[name]
        case {"dict": items}:
            return dict(_filled(items, tensors))
        case {"tuple": items}:
            return tuple(_filled(items, tensors))
        case list():
            return [_filled(item, tensors) for item in outline]
    return outline
