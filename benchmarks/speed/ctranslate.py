"""CTranslate2, the fastest decoder that we know of for a CPU, as a peer."""

from tempfile import TemporaryDirectory
from typing import Any

import torch

from benchmarks.speed.models import SYMBOLS, Shape
from sigmagraph.errors import needing

TOKENS = ["<unk>", "</s>", "<s>", *map(str, range(3, SYMBOLS))]


def translator(shape: Shape) -> Any:
    """A pre-norm transformer in this shape, with random weights in single precision."""
    with needing("bench"):
        import ctranslate2
    spec = _spec(ctranslate2.specs.TransformerSpec.from_config(shape.layers, num_heads=4), shape)
    spec.register_source_vocabulary(TOKENS)
    spec.register_target_vocabulary(TOKENS)
    spec.validate()
    spec.optimize("float32")
    with TemporaryDirectory() as folder:
        spec.save(folder)
        threads = torch.get_num_threads()
        return ctranslate2.Translator(folder, compute_type="float32", intra_threads=threads)


def _spec(spec: Any, shape: Shape) -> Any:
    width = shape.width

    def fill(block: Any, *maps: tuple[Any, int, int]) -> None:
        block.layer_norm.gamma, block.layer_norm.beta = torch.ones(width), torch.zeros(width)
        for linear, outputs, inputs in maps:
            linear.weight = torch.randn(outputs, inputs) / inputs**0.5

    def attention(block: Any, *parts: int) -> None:
        both = zip(block.linear, parts, strict=True)
        fill(block, *((linear, count * width, width) for linear, count in both))

    for embeddings in *spec.encoder.embeddings, spec.decoder.embeddings:
        embeddings.weight = torch.randn(SYMBOLS, width) / width**0.5
    fill(spec.encoder)
    fill(spec.decoder, (spec.decoder.projection, SYMBOLS, width))
    for layer in *spec.encoder.layer, *spec.decoder.layer:
        attention(layer.self_attention, 3, 1)
        ffn = layer.ffn
        fill(ffn, (ffn.linear_0, 2 * width, width), (ffn.linear_1, width, 2 * width))
    for layer in spec.decoder.layer:
        attention(layer.attention, 1, 2, 1)
    return spec
