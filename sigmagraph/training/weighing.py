"""The weights of a reranker's features, from candidates whose scores are known."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import LinearConstraint, minimize
from scipy.special import logsumexp, softmax

from sigmagraph.inference.reranking import ANALOGY, BESIDE_FORMS, is_shared

# Each weight's prior, as its centre and its spread. An edge that proposes alone has the say.
ALONE = {"edge": (1, 0.5), "way_back": (0, 0.3), "language_model": (0, 0.3), "word_list": (0, 2)}
ALONE |= {"length": (0, 0.5), "lexical": (0, 0.3), "contradictions": (0, 1)}
# Beside counts or analogies, these are near what suited the validation rows of eight languages.
SHARED = ALONE | {"edge": (0.7, 0.15), "counts": (0.3, 0.1), "lexical": (0.5, 0.25)}
SHARED |= {"analogy": (0.5, 0.25), "surest_form": (0.8, 0.25), "known_forms": (0.4, 0.25)}
SHARED |= {"strange_trigrams": (-1.8, 0.3), "language_model": (0, 0.15), "length": (0, 0.3)}
SHARED |= {"edge_beside_forms": (-0.65, 0.15), "counts_beside_forms": (-0.3, 0.1)}
HOPELESS = 0.1  # added to a right word's share, so that no row counts for more than a mistake
TAILS = 4  # the degrees of freedom of that prior, so that clear evidence can overrule it
NEAR_THE_POOL = 0.5  # of the spread, for one language's weights around those of them all


def best_weights(
    tables: Sequence[np.ndarray],
    gains: Sequence[np.ndarray],
    names: Sequence[str],
    pooled: np.ndarray | None = None,
) -> np.ndarray:
    """The weights under which each row's best candidates are likeliest.

    A prior holds them near the `pooled` ones, or else near the usual ones, since the rows are few.
    """
    width = max(map(len, tables))
    table = np.stack([np.pad(row, ((0, width - len(row)), (0, 0))) for row in tables])
    gain = np.stack([np.pad(row, (0, width - len(row)), constant_values=-1) for row in gains])
    shared = is_shared(names)
    centre, spread = np.array([(SHARED if shared else ALONE)[name] for name in names]).T
    if pooled is not None:
        centre, spread = pooled, spread * NEAR_THE_POOL
    if shared:  # which of some wrong words is the least wrong would only blur the weights
        table, gain = table[gain.max(1) >= 1], gain[gain.max(1) >= 1]
    best, absent = gain == gain.max(1, keepdims=True), np.where(gain < 0, -np.inf, 0)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        every = table @ weights + absent
        wanted, away = np.where(best, every, -np.inf), ((weights - centre) / spread) ** 2
        right = logsumexp(wanted, 1) - logsumexp(every, 1)
        counted = np.logaddexp(right, np.log(HOPELESS)) if shared else right
        surplus = (softmax(every, 1) - softmax(wanted, 1)) * np.exp(right - counted)[:, None]
        prior = TAILS * np.log1p(away / TAILS) if shared else away
        pull = (weights - centre) / spread**2 / (1 + shared * away / TAILS)
        return prior.sum() / 2 - counted.sum(), np.einsum("rc,rcf->f", surplus, table) + pull

    if not len(table):
        return centre
    # Where the network has failed, or counting too, the best weights lie far from the usual ones.
    failed = [("edge", "counts")[:count] for count in range(3 if shared else 1)]
    starts = (centre * [not name.startswith(models) for name in names] for models in failed)
    # A model that has failed may have no say, but what it prefers is no worse for that.
    models = [*zip(("edge", "counts", "lexical", *ANALOGY[:3])), *BESIDE_FORMS.items()]
    sums = LinearConstraint([[name in some for name in names] for some in models], lb=0)
    fits = (minimize(loss, start, jac=True, constraints=[sums] * shared) for start in starts)
    return min(fits, key=lambda fit: fit.fun).x.round(3)
