"""Which kinds of model the profile makes plausible."""

from collections.abc import Iterator

from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.profile import Profile

LONGEST = 24  # symbols, on average. The cost of an alignment grows with the square of this.
LONGEST_SYMBOL = 3  # letters, on average
KEEPS_ORDER = 0.4  # which few pairs cannot show: half of it is asked of `HALF_SEEN`
HALF_SEEN = 40
DOUBT = 0.1  # of the order, on either side of what is asked


def plausible(experiment: Experiment, data: Profile) -> Iterator[str]:
    """The likeliest first. The transformer suits any data, and is the last resort."""
    heads = experiment.bottleneck, *(edge.bottleneck for edge in experiment.edges.values())
    if data.ordinary and not data.pretrained and data.length <= LONGEST:
        if data.relatives:
            yield "aligner"
            return
        pairs = min(data.pairs)
        margin = data.order - KEEPS_ORDER * pairs / (pairs + HALF_SEEN)
        if data.length >= 2 and all(head.takes_any_logits for head in heads if head):
            if data.token_length > LONGEST_SYMBOL:  # words that keep their order, such as glosses
                yield from ("transformer", "monotonic") if margin > DOUBT else ()
            elif margin > 0:
                yield from ("monotonic", "transformer") if margin < DOUBT else ("monotonic",)
            elif margin > -DOUBT:
                yield from ("transformer", "monotonic")
