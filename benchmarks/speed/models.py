"""Our edges and their peers, in equal shapes."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from sigmagraph.data.text.language import Language
from sigmagraph.data.text.tokenizers import Words
from sigmagraph.data.text.vocabulary import EOS, PAD, UNK, Vocabulary
from sigmagraph.edges.network import Network
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.edges.transducer import Transducer
from sigmagraph.errors import needing
from sigmagraph.nn.bottlenecks import Softmax
from sigmagraph.nn.symbols import Symbols

SYMBOLS = 32


@dataclass(frozen=True)
class Shape:
    """The sizes of a model and of a batch."""

    width: int
    layers: int
    batch: int
    source: int = 10  # lengths count EOS
    hidden: int = 48

    def model(self, dropout: float = 0) -> dict[str, Any]:
        return {"width": self.width, "layers": self.layers, "dropout": dropout}

    def rows(self, length: int) -> Symbols:
        return Symbols.of(torch.randint(UNK + 1, SYMBOLS, (self.batch, length - 1)).tolist())


SHAPES = Shape(64, 2, 32), Shape(128, 3, 32), Shape(256, 6, 16)


class Endless(Softmax):
    """Forces the hidden length: EOS is never the likeliest symbol."""

    def logits(self, states: Tensor, dictionary: Tensor) -> Tensor:
        logits = super().logits(states, dictionary)
        logits.select(-1, EOS).sub_(20)
        return logits


def our_edges(shape: Shape) -> tuple[Network, Transducer, Transducer]:
    """The network, an edge whose outputs all have the hidden length, and the edge back."""
    limit = {"max_length": shape.hidden - 1}
    graph = {"languages": {"x": limit, "z": limit}, "model": shape.model(), "sharing": "edge"}
    spec, words = GraphSpec.model_validate(graph), Vocabulary(map(str, range(UNK + 1, SYMBOLS)))
    languages = {
        n: Language(options, Words(), words, shape.hidden) for n, options in spec.languages.items()
    }
    there, back = (network := Network(spec, languages)).along(("x", "z", "x"))
    assert isinstance(there, Transducer) and isinstance(back, Transducer)
    return network, replace(there, bottleneck=Endless()), back


def bart(shape: Shape, symbols: int = SYMBOLS, dropout: float = 0) -> Any:
    """Hugging Face's BART in this shape."""
    with needing("bench"):
        import transformers
    sizes = {"layers": shape.layers, "attention_heads": 4, "ffn_dim": 2 * shape.width}
    config = transformers.BartConfig(
        vocab_size=symbols,
        d_model=shape.width,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sizes.items()},
        activation_function="relu",
        dropout=dropout,
        max_position_embeddings=256,
        pad_token_id=PAD,
        eos_token_id=EOS,
        bos_token_id=UNK,
        decoder_start_token_id=UNK,
        forced_eos_token_id=None,
    )
    return transformers.BartForConditionalGeneration(config)


def bart_loss(model: Any, target: Symbols, smoothing: float = 0, **source: Tensor) -> Tensor:
    """BART's teacher-forced loss."""
    earlier = torch.cat([torch.full_like(target.ids[:, :1], UNK), target.ids[:, :-1]], 1)
    logits = model(**source, decoder_input_ids=earlier, use_cache=False).logits
    return torch.nn.functional.cross_entropy(
        logits.flatten(0, 1), target.ids.flatten(), ignore_index=PAD, label_smoothing=smoothing
    )
