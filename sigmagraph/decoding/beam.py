"""Beam search."""

import torch
from torch import Tensor

from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.decoding.scorer import StepScorer, checks_for_end
from sigmagraph.nn.symbols import Symbols


def beam_search(
    scorer: StepScorer, width: int, length_penalty: float, explore: float = 0
) -> Symbols:
    """For each row `width` outputs, best first by log-probability / length ** penalty.

    An output that has ended keeps its place in the beam and competes with the others, until all
    of a row's have ended. Lengths count EOS. With `explore`, about that share of the places go to
    continuations that are drawn evenly: the randomized beam of Guu et al. (2017).
    """
    step, state = scorer.start(width)
    rows, size, limit = len(step) // width, step.shape[1], scorer.limit
    symbols = torch.arange(size, device=step.device)
    only_pad = (symbols == PAD).to(step).log()
    outputs = symbols.new_full((rows, width, limit + 1), PAD)
    output_log_probs = step.new_full((rows, width), -torch.inf)

    searching = torch.arange(rows).to(symbols)
    ids = symbols.new_zeros(rows, width, 0)
    log_probs = output_log_probs.clone()
    log_probs[:, 0] = 0  # the beam starts with one hypothesis
    ended, lengths = log_probs.isinf(), torch.ones_like(log_probs)  # with the next symbol
    firsts = torch.arange(0, rows * width, width, device=step.device)[:, None]
    for position in range(limit + 1):
        step = step.unflatten(0, ended.shape)
        if position == limit:
            step = step.masked_fill(symbols != EOS, -torch.inf)
        extended = log_probs[..., None] + torch.where(ended[..., None], only_pad, step)
        ranks = (extended / (lengths**length_penalty)[..., None]).flatten(1)
        best = _explored(ranks, width, explore) if explore else ranks.topk(width).indices
        origins, chosen = firsts[: len(best)] + best // size, best % size
        log_probs = extended.flatten(1).gather(1, best)
        earlier = ids.flatten(0, 1).index_select(0, origins.flatten()).unflatten(0, best.shape)
        ids = torch.cat([earlier, chosen[..., None]], -1)
        ended = ended.take(origins) | (chosen == EOS) | (log_probs == -torch.inf)
        lengths = lengths.take(origins) + ~ended

        check = checks_for_end(position, ended.device) or position == limit
        if check and (done := ended.all(1)).any():
            outputs[searching[done], :, : position + 1] = ids[done]
            output_log_probs[searching[done]] = log_probs[done]
            searching, ids, log_probs, ended, lengths, origins = (
                tensor[~done] for tensor in (searching, ids, log_probs, ended, lengths, origins)
            )
            if done.all():
                break
        step, state = scorer.step(scorer.select(state, origins.flatten()), ids[..., -1].flatten())

    empty = output_log_probs.isinf()
    outputs[empty] = PAD
    outputs[..., 0][empty] = EOS
    outputs = outputs[..., : position + 1].flatten(0, 1)
    return Symbols(outputs, outputs != PAD, output_log_probs.flatten())


def _explored(ranks: Tensor, width: int, share: float) -> Tensor:
    """[rows, width]: the places of the best of the ranks and of some random ones, best first."""
    kept = (torch.rand(len(ranks), width, device=ranks.device) >= share).sum(1, keepdim=True)
    first = (torch.arange(width).to(kept) < kept).to(ranks)
    lots = torch.rand_like(ranks).scatter_add(1, ranks.topk(width).indices, first)
    chosen = lots.masked_fill(ranks.isinf(), -1).topk(width).indices
    return chosen.gather(1, ranks.gather(1, chosen).argsort(1, descending=True))
