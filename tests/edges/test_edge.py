"""Generation, its gradient and the end-of-sequence mask, against plain versions and hand values."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close
from toys import SOURCES, TARGETS, toy_edges, toy_network, varied_edges

from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.edges.base import Relaxation
from sigmagraph.estimators.gradient import Replay, StraightThrough
from sigmagraph.nn.bottlenecks import Entmax, Gumbel, Softmax, Sparsemax, VectorQuantizer
from sigmagraph.nn.kernel.compiler import kernel
from sigmagraph.nn.kernel.linear import Linear
from sigmagraph.nn.models.base import dropout
from sigmagraph.nn.packing import PADDED, Packing
from sigmagraph.nn.symbols import Symbols, eos_mask, expected_eos_mask

needs_kernel = pytest.mark.skipif(
    not kernel(torch.float64), reason="no C compiler, so there is no kernel to compare with torch"
)
source, target = Symbols.of(SOURCES), Symbols.of(TARGETS)


def plain_rollout(edge, source, feedback=True):
    """The paper's equations as they stand: no cache, and the whole model again at each step."""
    dictionary, rows, limit = edge.target.dictionary(), len(source.ids), edge.target.limit
    inputs, chosen, kept = [edge.target.start().expand(rows, -1)], [], []
    alive = expected = torch.ones(rows, dtype=torch.float64)
    gumbel = -torch.rand(rows, limit + 1, len(dictionary), dtype=torch.float64).log().neg().log()
    while alive.any():
        memory = edge.encoder(edge.source.dictionary()[source.ids], source.mask)
        fresh = edge.decoder.begin(memory, source.mask, len(inputs))
        state = edge.decoder(torch.stack(inputs, 1), fresh)[0][:, -1]
        if edge.bottleneck.kind == "vq":
            logits = -(state[:, None] - dictionary).norm(dim=-1)
        else:
            logits = state @ dictionary.T / 12**0.5
        if edge.bottleneck.kind == "gumbel":
            logits = logits + gumbel[:, len(chosen)]
        scores = logits.index_fill(1, torch.tensor([PAD]), -torch.inf).softmax(-1)
        ids = scores.argmax(-1) if len(chosen) < limit else torch.full((rows,), EOS)
        soft = state if edge.bottleneck.kind == "vq" else scores @ dictionary
        vector = dictionary[ids] + (soft - soft.detach())
        inputs.append(vector if feedback else dictionary[ids])
        kept.append(vector * (alive + (expected - expected.detach()))[:, None])
        chosen.append(ids * alive.long())
        alive, expected = alive * (ids != EOS), expected * (1 - scores[:, EOS])
    ids = torch.stack(chosen, 1)
    return Symbols(ids, ids != PAD, vectors=torch.stack(kept, 1))


@pytest.mark.parametrize("model", ["transformer", "gru", "decoder_only", "one_step"])
@pytest.mark.parametrize("kind", ["softmax", "gumbel", "vq"])
@pytest.mark.parametrize("estimator", [StraightThrough(), Replay()], ids=lambda each: each.kind)
def test_rollouts_equal_the_plain_one_in_values_and_gradients(model, kind, estimator):
    """The cached rollout is the exact one, and replay is that with the feedback detached."""
    there, back, weights = varied_edges(kind, model={"kind": model})
    results = []
    for rollout in (
        lambda: there.generate(source, passage=estimator.relaxation(1)),
        lambda: plain_rollout(there, source, feedback=estimator.kind != "replay"),
    ):
        torch.manual_seed(1)
        hidden = rollout()
        gradients = torch.autograd.grad(back.score(hidden, source).sum(), weights)
        results.append((hidden.ids, hidden.mask, hidden.vectors, gradients))
    assert_close(*results, rtol=1e-8, atol=1e-9)
    assert all(gradient.abs().sum() > 0 for gradient in results[0][3])


@needs_kernel
@pytest.mark.parametrize("copy_head", [False, True])
def test_the_hand_written_backward_pass_equals_autograd(copy_head, monkeypatch):
    """With norms that are not the identity, a backward pass taken twice, and one cut short."""
    there, back, weights = varied_edges(copy_head=copy_head)
    for weight in weights:
        weight.data += 0.1 * torch.randn_like(weight)

    def gradients():
        hidden = there.generate(source, passage=Relaxation(softness=0.3))
        losses = (
            back.score(hidden, source).sum(),
            hidden.scores[:, 1, 3].sum(),
            hidden.log_prob.sum(),
        )
        return [
            torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
            for loss in losses
        ]

    fast = gradients()
    monkeypatch.setattr(there.decoder, "stepwise", lambda state, steps: state)
    assert_close(fast, gradients(), rtol=1e-8, atol=1e-9)


@needs_kernel
@pytest.mark.parametrize("rows", [1, 8, 19, 150])
def test_the_kernel_in_single_precision_equals_torch_without_a_compiler(rows, monkeypatch, caplog):
    network = toy_network(model={"width": 40, "heads": 5, "feed_forward": 3}).float()
    there, back = network.along(tuple("xzx"))
    given = Symbols.of((SOURCES * rows)[:rows])

    def result():
        kernel.cache_clear()
        hidden = there.generate(given, passage=Relaxation())
        gradients = torch.autograd.grad(back.score(hidden, given).sum(), list(network.parameters()))
        return vars(hidden), gradients

    with monkeypatch.context() as patch:
        patch.setenv("CC", compiler := f"no-such-compiler-{rows}")  # each is warned of once
        plain = result()
        assert kernel(torch.float32) is None and f"`{compiler}` is missing" in caplog.text
    assert_close(result(), plain, rtol=1e-3, atol=1e-4)


@needs_kernel
@pytest.mark.parametrize(("inputs", "outputs", "bias"), [(3, 1, True), (40, 23, False)])
def test_a_single_precision_map_of_doubles_is_right_and_ignores_the_batch(inputs, outputs, bias):
    linear, x = Linear(inputs, outputs, bias), torch.randn(3, 50, inputs)
    with torch.no_grad():
        whole, alone = linear(x.double()), [linear(row.double()) for row in x.flatten(0, 1)]
    assert_close(whole.float(), linear(x))
    assert torch.equal(whole.flatten(0, 1), torch.stack(alone))


@needs_kernel
def test_the_kernel_follows_any_choice_of_rows():
    there, _, _ = varied_edges(limit=12)
    dictionary, rows = there.target.dictionary(), 40
    with torch.no_grad():
        plain = there.begin(Symbols.of((SOURCES * rows)[:rows]), 12)
        fast = there.stepwise(plain, 12)
        for count in 40, 40, 40, 33, 33, 33, 17, 17, 2, 1:
            kept, vectors = torch.randint(rows, [count]), torch.randn(count, 1, 12).double()
            found, _, fast = there.decode(vectors, fast.select(kept), dictionary)
            wanted, _, plain = there.decode(vectors, plain.select(kept), dictionary)
            assert_close(found, wanted)
            rows = count


@needs_kernel
def test_a_beam_in_the_kernel_equals_one_in_torch(monkeypatch):
    there, _, _ = varied_edges(limit=12)
    found = there.search(source, 7, 0.5)
    monkeypatch.setattr(there.decoder, "stepwise", lambda state, steps: state)
    assert_close(vars(found), vars(there.search(source, 7, 0.5)))


needs_cc = pytest.mark.skipif(
    bool(os.environ.get("CC")) or not shutil.which("cc"), reason="needs `cc`"
)


@pytest.mark.slow
@needs_cc
def test_a_damaged_kernel_is_compiled_again():
    """In processes of their own, since loading half a library kills one."""
    program = """
import pathlib, torch
from sigmagraph.nn.kernel import compiler
compiler.CACHE = pathlib.Path("cache")
assert compiler.kernel(torch.float32)"""
    subprocess.run([sys.executable, "-c", program], check=True)
    [library] = Path("cache").iterdir()
    library.write_bytes(library.read_bytes()[:9000])
    subprocess.run([sys.executable, "-c", program], check=True)


@needs_cc
def test_the_kernel_compiles():
    assert kernel(torch.float32) and kernel(torch.float64)


@pytest.mark.parametrize("kind", ["transformer", "decoder_only"])
def test_memory_is_linear_in_the_length_without_the_kernel(kind, monkeypatch):
    def kept_for_the_backward_pass(length):
        there, _, _ = toy_edges(limit=length, model={"kind": kind})
        monkeypatch.setattr(there.decoder, "stepwise", lambda state, steps: state)
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
            there.generate(source, lambda scores, _: torch.full([len(scores)], 3), Relaxation())
        storages = [each.untyped_storage() for each in kept]
        return sum({each.data_ptr(): each.nbytes() for each in storages}.values())

    assert kept_for_the_backward_pass(160) < 5 * kept_for_the_backward_pass(40)


def test_packed_rows_equal_padded_ones(monkeypatch):
    there, _, weights = toy_edges()

    def result():
        loss = there.loss(source, target, 0.1)
        return loss, torch.autograd.grad(loss.sum(), weights, materialize_grads=True)

    assert Packing.of(source.mask).places is not None and Packing.of(target.mask).places is not None
    packed = result()
    monkeypatch.setattr(Packing, "of", lambda mask: PADDED)
    assert_close(packed, result())


def test_looking_for_the_end_only_now_and_then_changes_nothing(monkeypatch):
    """As on a GPU, where each look waits for the device."""
    there, _, _ = varied_edges(limit=30)
    said, found = there.generate(source, passage=Relaxation()), there.search(source, 3)
    for module in "edges.learned", "decoding.beam":
        monkeypatch.setattr(f"sigmagraph.{module}.checks_for_end", lambda at, _: at % 8 == 7)
    with torch.profiler.profile() as profile:
        again = there.generate(source, passage=Relaxation())
    assert_close(vars(again), vars(said))
    assert there.search(source, 3).rows() == found.rows()
    waits = sum(event.name == "aten::_local_scalar_dense" for event in profile.events())
    assert 0 < waits <= 4


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropped = dropout(torch.ones(50_001, 4, 1), rate)
    assert_close(dropped.unique(), torch.tensor([0, 1 / (1 - rate)]))
    assert_close((dropped == 0).double().mean(0).flatten().tolist(), [rate] * 4, atol=0.01, rtol=0)


def test_mask_values():
    assert eos_mask(torch.tensor([5, EOS, 6])).tolist() == [True, True, False]
    assert eos_mask(torch.tensor([EOS, EOS, 6])).tolist() == [True, False, False]
    chances = torch.tensor([0.1, 0.2, 0.3, 0.4])
    assert_close(expected_eos_mask(chances), torch.tensor([1, 0.9, 0.72, 0.504]))


def test_mask_gradient_reaches_the_eos_logits_through_the_real_reader():
    """What it adds is the reader's wish for each vector's scale, times dE[m]/dlogit, by hand."""
    there, back, _ = varied_edges("softmax")

    def gradients(eos_gradient):
        seen = []

        class Watched(Softmax):
            def scores(self, logits):
                seen.append(logits)
                return super().scores(logits)

        edge = replace(there, bottleneck=Watched())
        hidden = edge.generate(source, passage=Relaxation(eos_gradient=eos_gradient))
        loss = -back.score(hidden, source).sum()
        return hidden, seen, torch.autograd.grad(loss, [hidden.vectors, *seen])

    hidden, logits, (by_vector, *with_mask) = gradients(True)
    _, _, (_, *without) = gradients(False)
    # At the last step but one nothing else intervenes: only the last mask entry depends on it.
    last = len(logits) - 1
    chances = torch.stack([each.softmax(-1)[:, 0, EOS] for each in logits[:last]], 1)
    wish = (by_vector[:, last] * hidden.vectors[:, last]).sum(-1)
    expected = -wish * (1 - chances).prod(1) * chances[:, -1]
    assert expected.abs().max() > 1e-4
    assert_close((with_mask[last - 1] - without[last - 1])[:, 0, EOS], expected)


def test_padding_is_never_generated_and_every_row_ends():
    there, _, _ = toy_edges(limit=4)
    there.decoder.output[1].bias.data = 100 * there.target.dictionary()[PAD].detach()
    said = there.generate(source)
    assert all(PAD not in row and len(row) <= 4 for row in said.rows())


def test_generation_has_no_dropout_and_leaves_the_mode_alone():
    there, _, _ = varied_edges("gumbel")
    calm = there.generate(source)
    for module in (*there.encoder.modules(), *there.decoder.modules()):
        if hasattr(module, "options"):
            module.options = module.options.model_copy(update={"dropout": 0.5})
    assert torch.equal(there.generate(source).log_prob, calm.log_prob)
    assert not torch.equal(there.score(source, target), there.score(source, target))


def test_gumbel_choices_follow_the_softmax():
    torch.manual_seed(0)
    chances = torch.tensor([0.6, 0.3, 0.1])
    chosen = (chances.log() + Gumbel().noise((20_000, 3), chances)).argmax(-1)
    assert_close(chosen.bincount() / 20_000, chances, atol=0.015, rtol=0)


def test_bottleneck_scores_by_hand():
    state, dictionary = torch.tensor([3.0, 4, 0, 0]), torch.tensor([[0.0, 0, 0, 0], [3, 2, 0, 0]])
    assert_close(VectorQuantizer().logits(state, dictionary), torch.tensor([-5.0, -2]))
    assert_close(Softmax().logits(state, dictionary), torch.tensor([0, 17 / 2]))


def test_label_smoothing_equals_torch_over_the_real_symbols():
    there, _, weights = toy_edges()
    logits = there.force(source, target).logits[..., 1:].transpose(1, 2)
    expected = torch.nn.functional.cross_entropy(
        logits, target.ids - 1, ignore_index=-1, label_smoothing=0.2, reduction="none"
    )
    losses = there.loss(source, target, 0.2), expected.sum(1)
    assert_close(*losses)
    assert_close(*(torch.autograd.grad(x.sum(), weights, materialize_grads=True) for x in losses))


def test_sparse_scores_and_losses_by_hand():
    logits, right = torch.tensor([[-torch.inf, 1.0, 0.5, -1]]), torch.tensor([3])
    assert_close(Sparsemax().scores(logits), torch.tensor([[0, 0.75, 0.25, 0]]))
    # z.p + (1 - |p|^2) / 2 - z[right], though the right symbol has no probability at all
    assert_close(Sparsemax().loss(logits, right), torch.tensor([0.875 + 0.1875 + 1]))
    # (z / 2 - t)^2 sums to 1 at t = -0.3209
    assert_close(Entmax().scores(logits), torch.tensor([[0, 0.674, 0.326, 0]]), atol=1e-3, rtol=0)


def test_a_temperature_is_annealed_and_softness_mixes_the_rows():
    there, _, _ = toy_edges({"kind": "softmax", "temperature": {"start": 4, "end": 2}})
    logits, rows = there.force(source, target).logits[:, 0], there.target.dictionary()
    scores = (logits / 3).softmax(-1)
    said = there.generate(source, passage=Relaxation(progress=0.5, softness=0.25))
    assert_close(said.scores[:, 0], scores)
    assert_close(said.vectors[:, 0], 0.25 * scores @ rows + 0.75 * rows[logits.argmax(-1)])


def test_the_copy_head_adds_each_position_to_its_symbol():
    there, _, _ = toy_edges(copy_head=True)
    one, wanted = Symbols.of([[3, 5, 3]]), Symbols.of([[]])
    outputs, logits, _ = there.force(one, wanted)
    memory = there.encoder(there.source.embed(one), one.mask)[0]
    pointed = (memory @ there.copy_head.query(outputs[0, 0]) / 12**0.5).exp()
    expected = replace(there, copy_head=None).force(one, wanted).logits[0, 0].exp()
    for place, symbol in enumerate([3, 5, 3, EOS]):
        expected[symbol] += pointed[place]
    assert_close(logits[0, 0].exp(), expected)
