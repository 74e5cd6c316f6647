"""What any translation toolkit does: supervised steps and search, beside those of peers."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.speed import ctranslate
from benchmarks.speed.models import Shape, bart, bart_loss, our_edges
from benchmarks.timing import Work, race
from sigmagraph.data.batches import draw_batch
from sigmagraph.edges.network import Network
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.experiment.job import Job
from sigmagraph.inference.system import for_inference
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan

BATCHES = 8
DROPOUT = SMOOTHING = 0.1


def multi30k(data_dir: Path) -> Plan:
    """The plan whose batches the supervised steps take."""
    names = "english", "german", "french"
    subwords = [f"languages.{name}.tokenizer={{kind: bpe, size: 2000}}" for name in names]
    return Job.of("multi30k_three", [f"data_dir='{data_dir}'", *subwords]).plan()


def supervised_ms(shape: Shape, rounds: int, plan: Plan) -> dict[str, Any]:
    """Forward, backward and update, on the same English-German batches, which hold `tokens`."""
    rng, hop = np.random.default_rng(0), ("english", "german")
    drawn = (draw_batch(plan.examples[hop], rng, shape.batch, buckets=2) for _ in range(BATCHES))
    batches = [(Symbols.of(batch.sources), Symbols.of(batch.targets)) for batch in drawn]
    languages = {name: plan.data.languages[name] for name in hop}
    graph = {"languages": dict.fromkeys(hop), "edges": "english -> german", "sharing": "edge"}
    network = Network(GraphSpec.model_validate(graph | {"model": shape.model(DROPOUT)}), languages)
    symbols = max(len(language.vocabulary) for language in languages.values())
    peer = bart(shape, symbols, DROPOUT).train()

    def steps(model: nn.Module, loss: Callable[[Symbols, Symbols], Tensor]) -> Work:
        optimizer = torch.optim.AdamW(model.parameters(), fused=True)

        def work() -> None:
            for source, target in batches:
                loss(source, target).backward()
                optimizer.step()
                optimizer.zero_grad()

        return work

    contenders = {
        "bart": steps(
            peer, lambda x, z: bart_loss(peer, z, SMOOTHING, input_ids=x.ids, attention_mask=x.mask)
        ),
        "ours": steps(
            network, lambda x, z: network.edges[hop].loss(x, z, SMOOTHING).sum() / z.mask.sum()
        ),
    }
    tokens = sum(int(target.mask.sum()) for _, target in batches)
    return race(contenders, rounds) | {"tokens": tokens, "shape": asdict(shape)}


def translation_ms(shape: Shape, rounds: int, beam: int) -> dict[str, Any]:
    """A batch, with outputs of the hidden length. Ours is set up as a loaded run is."""
    torch.manual_seed(0)
    (network, edge, _), peer, source = (
        our_edges(shape),
        bart(shape).eval(),
        shape.rows(shape.source),
    )
    for_inference(network, torch.device("cpu"))
    lengths = {"min_new_tokens": shape.hidden, "max_new_tokens": shape.hidden}

    def theirs() -> None:
        peer.generate(source.ids, attention_mask=source.mask, num_beams=beam, **lengths)

    fastest = ctranslate.translator(shape)
    tokens = [[ctranslate.TOKENS[number] for number in row] for row in source.ids.tolist()]
    # It takes a step for each of these, and ours one more, for EOS.
    limits = dict.fromkeys(["min_decoding_length", "max_decoding_length"], shape.hidden - 1)

    def ctranslate2() -> None:
        results = fastest.translate_batch(tokens, beam_size=beam, **limits)
        assert all(len(result.hypotheses[0]) == shape.hidden - 1 for result in results)

    def ours() -> None:
        output = edge.search(source, beam, 1) if beam > 1 else edge.generate(source)
        assert output.mask.all() and output.mask.shape[1] == shape.hidden

    with torch.inference_mode():
        contenders = {"bart": theirs, "ctranslate2": ctranslate2, "ours": ours}
        return race(contenders, rounds) | {"shape": asdict(shape)}
