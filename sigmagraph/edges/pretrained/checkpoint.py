"""A pretrained model as it was published: fetched, or built again from what a run has saved."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from sigmagraph.data.text.pretrained import PretrainedTokenizer, fetching, quietly
from sigmagraph.edges.pretrained.cues import end_of_output
from sigmagraph.errors import UserError

SavedConfig = dict[str, Any]
"""All that a run needs, beside the weights, to build a backbone again without the hub."""

_SAFELY: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}


@dataclass(frozen=True)
class Checkpoint:
    """A model of `transformers`, and its description."""

    model: Any
    saved: SavedConfig

    @classmethod
    def fetch(cls, name: str) -> "Checkpoint":
        """From the hub, or a folder."""
        with fetching(name) as transformers:
            config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
            model = _auto(transformers, config).from_pretrained(name, **_SAFELY)
        tokenizer = PretrainedTokenizer(name=name).fit(())
        backend, start = tokenizer.backend, model.generation_config.decoder_start_token_id
        if not _follows_embeddings(model) or backend.eos_token_id is None:
            raise UserError(f"{name} is a {config.model_type} model, which cannot be an edge")
        end = end_of_output(backend, model)
        special = backend.pad_token_id, end, backend.unk_token_id
        saved = {
            "config": model.config.to_dict(),
            "tokenizer": tokenizer.model_dump(include={"kind", "learned"}),
            "special": [end if number is None else number for number in special],
            "start": start,
            "scale": float(embed(model, torch.arange(backend.vocab_size)).detach().std()),
            "untied": [key for key, _ in model.named_parameters()],
            "cues": {},
            "added": [],
            "habits": {},
        }
        return cls(model, saved)

    @classmethod
    def rebuild(cls, saved: SavedConfig) -> "Checkpoint":
        """With random weights. A run's folder must not get to name code."""
        settings = {key: value for key, value in saved["config"].items() if _is_plain(key)}
        with quietly() as transformers:
            config = transformers.AutoConfig.for_model(**settings)
            model = _auto(transformers, config).from_config(config, **_SAFELY)
        _untie(model, saved["untied"])
        return cls(model, saved)

    def twin(self) -> Any:
        """A model with these very weights, which must then stay as they are."""
        fixed = self.model.requires_grad_(False).parameters()
        return copy.deepcopy(self.model, {id(weight): weight for weight in fixed})


def embed(model: Any, ids: Tensor) -> Tensor:
    """The vectors of some ids, as the encoder or a decoder-only model takes them."""
    scale = getattr(model.get_encoder(), "embed_scale", 1) if model.config.is_encoder_decoder else 1
    return model.get_input_embeddings()(ids.to(model.device)) * scale


def as_decoder_inputs(model: Any, vectors: Tensor) -> dict[str, Tensor]:
    """Those vectors as an argument. Marian's and Pegasus's decoders scale them themselves."""
    if not model.config.is_encoder_decoder:
        return {"inputs_embeds": vectors}
    return {"decoder_inputs_embeds": vectors / getattr(model.get_decoder(), "embed_scale", 1)}


@torch.no_grad()
def _follows_embeddings(model: Any) -> bool:
    """Whether it is causal, and vectors give what their ids give, as an edge takes for granted."""
    ids = torch.tensor([[5, 6, 7]])
    vectors = embed(model, ids)
    if model.config.is_encoder_decoder:
        whole, source = model(ids, decoder_input_ids=ids), {"inputs_embeds": vectors}
    else:
        whole, source = model(ids), {}
    try:
        begun = model(**source, **as_decoder_inputs(model, vectors[:, :2]))
    except (TypeError, ValueError, RuntimeError):
        return False
    return torch.allclose(begun.logits, whole.logits[:, :2], rtol=1e-3, atol=1e-3)


def _auto(transformers: Any, config: Any) -> Any:
    seq2seq = config.is_encoder_decoder
    return transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM


def _untie(model: nn.Module, names: Iterable[str]) -> None:
    for name in set(names) - dict(model.named_parameters()).keys():
        owner, _, key = name.rpartition(".")
        setattr(model.get_submodule(owner), key, nn.Parameter(model.get_parameter(name).clone()))


def _is_plain(key: str) -> bool:
    return not key.startswith("_") and not any(
        word in key for word in ("auto_map", "implementation", "quantization", "kernel")
    )
