"""Generation, its gradient and the end-of-sequence mask, against plain versions and hand values."""

import pytest
import torch
from torch.testing import assert_close
from toys import SOURCES, TARGETS, toy_edges

from sigmagraph.data.vocabulary import EOS, PAD
from sigmagraph.neural.bottlenecks import Gumbel, Softmax, VectorQuantizer
from sigmagraph.neural.estimators import BackTranslation, StraightThrough
from sigmagraph.neural.symbols import Symbols, eos_mask, expected_eos_mask

each_bottleneck = pytest.mark.parametrize("kind", ["softmax", "gumbel", "vq"])
source, target = Symbols.of(SOURCES), Symbols.of(TARGETS)


def plain_rollout(edge, source):
    """The paper's equations as they stand: no cache, and the whole model again at each step."""
    dictionary, rows = edge.target.dictionary(), len(source.ids)
    inputs, chosen, kept = [edge.target.start().expand(rows, -1)], [], []
    alive = torch.ones(rows, dtype=torch.float64)
    expected = torch.ones(rows, dtype=torch.float64)
    while alive.any():
        memory = edge.encoder(edge.source.dictionary()[source.ids], source.mask)
        state = edge.decoder(torch.stack(inputs, 1), edge.decoder.begin(memory, source.mask))[0][
            :, -1
        ]
        if edge.bottleneck.kind == "vq":
            logits = -(state[:, None] - dictionary).norm(dim=-1)
        else:
            logits = state @ dictionary.T / 12**0.5
        if edge.bottleneck.kind == "gumbel":
            logits = logits - torch.rand_like(logits).log().neg().log()
        scores = logits.index_fill(1, torch.tensor([PAD]), -torch.inf).softmax(-1)
        ids = scores.argmax(-1) if len(chosen) < edge.target.limit else torch.full((rows,), EOS)
        soft = state if edge.bottleneck.kind == "vq" else scores @ dictionary
        inputs.append(dictionary[ids] + (soft - soft.detach()))
        kept.append(inputs[-1] * (alive + (expected - expected.detach()))[:, None])
        chosen.append(ids * alive.long())
        alive, expected = alive * (ids != EOS), expected * (1 - scores[:, EOS])
    ids = torch.stack(chosen, 1)
    return Symbols(ids, ids != PAD, vectors=torch.stack(kept, 1))


def varied_edges(kind):
    """Edges whose rows end at different places, so that the masks matter."""
    for seed in range(200):
        there, back, weights = toy_edges(kind, seed=seed)
        if len(set(map(len, there.generate(source).rows()))) >= 3:
            return there, back, weights
    raise AssertionError("no seed gives varied lengths")


@each_bottleneck
def test_cached_rollout_equals_plain_in_values_and_gradients(kind):
    there, back, weights = varied_edges(kind)
    results = []
    for rollout in (
        lambda: there.generate(source, noise=True),
        lambda: plain_rollout(there, source),
    ):
        torch.manual_seed(1)
        hidden = rollout()
        gradients = torch.autograd.grad(back.score(hidden, source).sum(), weights)
        results.append((hidden.ids, hidden.mask, hidden.vectors, gradients))
    assert_close(*results, rtol=1e-9, atol=1e-10)
    assert all(gradient.abs().sum() > 0 for gradient in results[0][3])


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

        def pick(logits, position):
            seen.append(logits)
            return logits.argmax(-1)

        hidden = there.generate(source, pick, eos_gradient=eos_gradient)
        loss = -back.score(hidden, source).sum()
        return hidden, seen, torch.autograd.grad(loss, [hidden.vectors, *seen])

    hidden, logits, (by_vector, *with_mask) = gradients(True)
    _, _, (_, *without) = gradients(False)
    # At the last step but one nothing else intervenes: only the last mask entry depends on it.
    last = len(logits) - 1
    chances = torch.stack([each.softmax(-1)[:, EOS] for each in logits[:last]], 1)
    wish = (by_vector[:, last] * hidden.vectors[:, last]).sum(-1)
    expected = -wish * (1 - chances).prod(1) * chances[:, -1]
    assert expected.abs().max() > 1e-4
    assert_close((with_mask[last - 1] - without[last - 1])[:, EOS], expected)


@each_bottleneck
def test_only_symbols_cross(kind):
    there, back, weights = varied_edges(kind)
    for weight in weights:  # exactness is harder in single precision
        weight.data = weight.data.float()
    hidden = there.generate(source, noise=True)
    assert hidden.vectors.requires_grad
    assert torch.equal(back.score(hidden, source), back.score(Symbols.of(hidden.rows()), source))


@each_bottleneck
def test_batched_equals_single(kind):
    there, _, _ = varied_edges(kind)
    together, scores = there.generate(source), there.score(source, target)
    for row, (x, z) in enumerate(zip(SOURCES, TARGETS, strict=True)):
        alone = there.generate(Symbols.of([x]))
        assert alone.rows() == [together.rows()[row]]
        assert_close(alone.log_prob[0], together.log_prob[row])
        assert_close(there.score(Symbols.of([x]), Symbols.of([z]))[0], scores[row])


@each_bottleneck
def test_generated_log_probability_is_the_score(kind):
    there, _, _ = varied_edges(kind)
    said = there.generate(source, noise=True)
    assert_close(said.log_prob, there.score(source, Symbols.of(said.rows())))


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
    chosen = Gumbel(temperature=0.5).perturb(chances.log().expand(20_000, -1)).argmax(-1)
    assert_close(chosen.bincount() / 20_000, chances, atol=0.015, rtol=0)


def test_bottleneck_scores_by_hand():
    state, dictionary = torch.tensor([3.0, 4, 0, 0]), torch.tensor([[0.0, 0, 0, 0], [3, 2, 0, 0]])
    assert_close(VectorQuantizer().logits(state, dictionary), torch.tensor([-5.0, -2]))
    assert_close(Softmax().logits(state, dictionary), torch.tensor([0, 17 / 2]))


def test_label_smoothing_equals_torch_over_the_real_symbols():
    there, _, _ = toy_edges()
    logits = there.forced_logits(source, target)[..., 1:].transpose(1, 2)
    expected = torch.nn.functional.cross_entropy(
        logits, target.ids - 1, ignore_index=-1, label_smoothing=0.2, reduction="none"
    )
    assert_close(there.loss(source, target, 0.2), expected.sum(1))


@pytest.mark.parametrize(
    ("estimator", "trains_generator"), [(StraightThrough(), True), (BackTranslation(), False)]
)
def test_estimators_agree_on_the_loss_and_differ_in_what_learns(estimator, trains_generator):
    there, back, _ = varied_edges("softmax")
    total, tokens = estimator.loss([there, back], source, source)
    assert tokens == sum(len(row) + 1 for row in SOURCES)
    assert_close(total, -back.score(Symbols.of(there.generate(source).rows()), source).sum())
    total.backward()
    assert all(weight.grad is not None for weight in back.encoder.parameters())
    assert {weight.grad is not None for weight in there.encoder.parameters()} == {trains_generator}
