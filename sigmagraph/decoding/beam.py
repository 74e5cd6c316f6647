"""Beam search over one edge."""

from typing import TYPE_CHECKING

import torch
from torch.nn import functional as F

from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.nn.symbols import Symbols

if TYPE_CHECKING:
    from sigmagraph.edges.learned import LearnedEdge


def checks_for_end(position: int, device: torch.device) -> bool:
    """Whether to see if rows have ended. On a GPU that waits for all the work that is queued."""
    return device.type == "cpu" or position % 8 == 7


def beam_search(edge: "LearnedEdge", source: Symbols, width: int, length_penalty: float) -> Symbols:
    """For each row `width` outputs, best first by log-probability / length ** penalty.

    An output that has ended keeps its place in the beam and competes with the others, until all
    of a row's have ended. Lengths count EOS.
    """
    rows, limit, dictionary = len(source.ids), edge.target.limit, edge.target.dictionary()
    symbols = torch.arange(len(dictionary)).to(source.ids)
    only_pad = (symbols == PAD).to(dictionary).log()
    found = source.ids.new_full((rows, width, limit + 1), PAD)
    found_log_probs = dictionary.new_full((rows, width), -torch.inf)

    searching = torch.arange(rows).to(source.ids)
    state = edge.begin(source, limit + 1).select(searching.repeat_interleave(width))
    state, vectors = edge.stepwise(state, limit + 1), edge.start(rows * width)
    ids = source.ids.new_zeros(rows, width, 0)
    log_probs = found_log_probs.clone()
    log_probs[:, 0] = 0  # the beam starts with one hypothesis
    ended = log_probs.isinf()
    for position in range(limit + 1):
        _, logits, state = edge.decode(vectors, state, dictionary)
        step = edge.bottleneck.log_scores(logits[:, 0]).unflatten(0, ended.shape)
        if position == limit:
            step = step.masked_fill(symbols != EOS, -torch.inf)
        extended = log_probs[..., None] + torch.where(ended[..., None], only_pad, step)
        lengths = ((ids != PAD).sum(-1) + ~ended).clamp_min(1).to(extended.dtype)
        ranks = (extended / lengths[..., None] ** length_penalty).flatten(1)
        best = ranks.topk(width).indices
        parents, chosen = best // len(dictionary), best % len(dictionary)
        row = torch.arange(len(best), device=best.device)[:, None]
        origins = row * width + parents
        log_probs = extended.flatten(1).gather(1, best)
        ids = torch.cat([ids[row, parents], chosen[..., None]], -1)
        ended = ended[row, parents] | (chosen == EOS) | log_probs.isinf()

        look = checks_for_end(position, ended.device) or position == limit
        if look and (done := ended.all(1)).any():
            found[searching[done], :, : position + 1] = ids[done]
            found_log_probs[searching[done]] = log_probs[done]
            searching, ids, log_probs, ended, origins = (
                each[~done] for each in (searching, ids, log_probs, ended, origins)
            )
            if done.all():
                break
        state = state.select(origins.flatten())
        vectors = F.embedding(ids[..., -1].flatten(), dictionary)[:, None]

    empty = found_log_probs.isinf()
    found[empty] = PAD
    found[..., 0][empty] = EOS
    found = found[..., : position + 1].flatten(0, 1)
    return Symbols(found, found != PAD, found_log_probs.flatten())
