"""Pretrained Hugging Face encoder-decoders as edges. Needs the `pretrained` extra."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import tokenizers
import torch
from torch import Tensor, nn

from sigmagraph.config.options import Positive
from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.subwords import HuggingFace
from sigmagraph.data.text.vocabulary import UNK, Vocabulary
from sigmagraph.edges.learned import Decoded, LearnedEdge
from sigmagraph.errors import UserError, needing
from sigmagraph.nn.models.base import MODELS, Model
from sigmagraph.nn.symbols import Symbols

SavedConfig = dict[str, Any]
"""All that a run needs, beside the weights, to build the model again without the hub."""


@MODELS.add
class Pretrained(Model):
    """A Hugging Face encoder-decoder as an edge's model."""

    kind: str = "pretrained"
    name: str = "google-t5/t5-small"  # on the hub, or a folder
    prefix: str = ""  # put before every source, as T5's tasks need
    max_length: Positive = 256  # in the model's tokens, for a language with another tokenizer


class PretrainedModel(nn.Module):
    """A model with its tokenizer, and the correspondence of its ids to a language's."""

    def __init__(self, name: str, saved_config: SavedConfig | None = None) -> None:
        super().__init__()
        with needing("pretrained"):
            import transformers
        transformers.logging.disable_progress_bar()
        auto = transformers.AutoModelForSeq2SeqLM
        safely: dict[str, Any] = {"trust_remote_code": False, "dtype": torch.float32}
        if saved_config:  # from a run folder, which must not get to name code
            settings = {k: v for k, v in saved_config["config"].items() if _is_plain(k)}
            self.model = auto.from_config(transformers.AutoConfig.for_model(**settings), **safely)
        else:
            try:
                self.model = auto.from_pretrained(name, **safely)
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    name, trust_remote_code=False
                )
            except (OSError, ValueError) as error:
                reason = str(error).splitlines()[0]
                raise UserError(
                    f"{name} cannot be loaded as an encoder-decoder: {reason}"
                ) from None
            saved_config = {
                "config": self.model.config.to_dict(),
                "tokenizer": tokenizer.backend_tokenizer.to_str(),
                "special": [tokenizer.pad_token_id, tokenizer.eos_token_id, tokenizer.unk_token_id],
                "start": self.model.generation_config.decoder_start_token_id,
                "scale": float(self.embed(torch.arange(len(tokenizer))).detach().std()),
            }
        self.saved_config = saved_config
        self.tokenizer = HuggingFace(name=name, learned=saved_config["tokenizer"])
        self._backend = tokenizers.Tokenizer.from_str(saved_config["tokenizer"])
        self._ids = self._backend.get_vocab()
        self.width = self.model.get_input_embeddings().embedding_dim
        self.train()

    def embed(self, ids: Tensor) -> Tensor:
        encoder = self.model.get_encoder()
        return encoder.embed_tokens(ids.to(self.model.device)) * getattr(encoder, "embed_scale", 1)

    def speaks(self, language: Language) -> bool:
        own = isinstance(language.tokenizer, HuggingFace)
        return own and set(language.tokenizer.inventory()) == self._ids.keys()

    def language(self, max_length: int) -> Language:
        vocabulary = Vocabulary(sorted(self._ids, key=self._ids.__getitem__))
        return Language(
            LanguageOptions(max_length=max_length), self.tokenizer, vocabulary, max_length
        )

    def columns(self, language: Language) -> Tensor:
        """The model's id for each of the language's."""
        special = self.saved_config["special"]
        return torch.tensor(
            special + [self._ids.get(t, special[UNK]) for t in language.vocabulary.tokens]
        )

    def dictionary(self, language: Language) -> Tensor:
        return self.embed(self.columns(language)).detach() / self.saved_config["scale"]

    def opening(self, prefix: str) -> Tensor:
        """The ids before a source: any start token, and the prefix."""
        ids = self._backend.encode(prefix.strip()).ids
        return torch.tensor(
            [each for each in ids if each != self.saved_config["special"][1]], dtype=torch.long
        )


def _is_plain(key: str) -> bool:
    return not key.startswith("_") and not any(
        word in key for word in ("auto_map", "implementation", "quantization", "kernel")
    )


class _State(NamedTuple):
    """The encoded source, and the model's own cache."""

    memory: Tensor
    mask: Tensor
    cache: Any

    def select(self, rows: Tensor) -> "_State":
        if self.cache is not None:
            self.cache.reorder_cache(rows)
        return _State(self.memory[rows], self.mask[rows], self.cache)


@dataclass(frozen=True)
class PretrainedEdge(LearnedEdge):
    """Its languages' dictionaries start as the model's embeddings and take their place."""

    checkpoint: PretrainedModel
    prefix: str = ""

    @property
    def modules(self) -> Sequence[nn.Module]:
        return (self.checkpoint,)

    @cached_property
    @torch.inference_mode(False)
    def _ids(self) -> tuple[Tensor, Tensor, Tensor]:
        """The opening, the target's columns, and which tokens only spell a special id."""
        columns = self.checkpoint.columns(self.target.language)
        doubles = torch.isin(columns, columns[: UNK + 1]) & (torch.arange(len(columns)) > UNK)
        return self.checkpoint.opening(self.prefix), columns, doubles

    def start(self, rows: int) -> Tensor:
        saved_config = self.checkpoint.saved_config
        vector = (
            self.checkpoint.embed(torch.tensor([saved_config["start"]])) / saved_config["scale"]
        )
        return vector.expand(rows, 1, -1)

    def begin(self, source: Symbols, steps: int) -> _State:
        opening = self.checkpoint.embed(self._ids[0]).expand(len(source.ids), -1, -1)
        vectors = self.source.embed(source) * self.checkpoint.saved_config["scale"]
        mask = torch.cat([source.mask.new_ones(opening.shape[:2]), source.mask], 1)
        encoder = self.checkpoint.model.get_encoder()
        return _State(
            encoder(inputs_embeds=torch.cat([opening, vectors], 1), attention_mask=mask)[0],
            mask,
            None,
        )

    def decode(self, vectors: Tensor, state: _State, dictionary: Tensor) -> Decoded:
        result = self.checkpoint.model(
            encoder_outputs=(state.memory,),
            attention_mask=state.mask,
            decoder_inputs_embeds=vectors * self.checkpoint.saved_config["scale"],
            cache=state.cache,
            use_cache=True,
        )
        columns, doubles = (each.to(vectors.device) for each in self._ids[1:])
        logits = result.logits[..., columns].to(dictionary.dtype).masked_fill(doubles, -torch.inf)
        logits = self.target.forbid(logits)
        return Decoded(logits, logits, state._replace(cache=result.cache))
