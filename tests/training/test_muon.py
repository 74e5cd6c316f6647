import pytest
import torch
from torch.testing import assert_close
from toys import plan_of

from sigmagraph.training.muon import Muon
from sigmagraph.training.trainer import Trainer


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch's own")
def test_it_moves_matrices_as_torch_does_and_leaves_unused_ones():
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
    assert_close(ours, theirs, atol=0.006, rtol=0)  # the peer computes in half precision
    assert torch.equal(ours[3], first[3]) and (ours[0] - first[0]).abs().max() > 0.2


def test_the_moving_average_follows_the_matrices_too(config):
    trainer = Trainer(plan_of(config, {"optimizer": "muon", "ema": 0}))
    for _ in range(3):
        trainer.step()
    assert_close(trainer.teacher.state_dict(), trainer.network.state_dict())
