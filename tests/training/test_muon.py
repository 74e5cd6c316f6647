import pytest
import torch
from torch.testing import assert_close
from toys import plan_of

from sigmagraph.training.step.muon import Muon, whitening
from sigmagraph.training.step.trainer import Trainer


@pytest.mark.parametrize("scale", [1e-5, 1, 100])
def test_whitening_keeps_the_singular_vectors_and_takes_the_values_near_one(scale):
    torch.manual_seed(0)
    values = torch.logspace(0, -2.2, 16)
    parts = [torch.linalg.svd(torch.randn(16, n), full_matrices=False) for n in (16, 40)]
    matrices = [u * values * scale @ v for u, _, v in parts]
    for factor, matrix, (u, _, v) in zip(whitening(matrices), matrices, parts, strict=True):
        found = u.T @ factor @ matrix @ v.T
        assert_close(found, found.diag().diag(), atol=0.01, rtol=0)
        assert (found.diag() - 1).abs().max() < 0.14
    assert whitening([torch.zeros(3, 4)]).isfinite().all()


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch's own")
def test_it_moves_matrices_much_as_torch_does_and_leaves_unused_ones():
    torch.manual_seed(0)
    first = [torch.randn(shape) for shape in [(8, 24), (24, 8), (16, 16), (8, 24)]]
    ours, theirs = ([each.clone() for each in first] for _ in range(2))
    mine = Muon(ours, weight_decay=0.3)
    mine.param_groups[0]["lr"] = 0.1
    peer = torch.optim.Muon(theirs, 0.1, 0.3, adjust_lr_fn="match_rms_adamw")
    for _ in range(4):
        for a, b in zip(ours[:3], theirs, strict=False):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        mine.step()
        peer.step()
    for a, b, start in zip(ours[:3], theirs, first, strict=False):
        moved, peers = (each - start * 0.97**4 for each in (a, b))
        # The peer's singular values are up to three tenths from 1.
        assert (moved - peers).norm() < 0.3 * peers.norm()
    assert torch.equal(ours[3], first[3]) and (ours[0] - first[0]).abs().max() > 0.2


def test_the_moving_average_follows_the_matrices_too(config):
    trainer = Trainer(plan_of(config, {"optimizer": "muon", "ema": 0}))
    for _ in range(3):
        trainer.step()
    assert_close(trainer.teacher.state_dict(), trainer.network.state_dict())
