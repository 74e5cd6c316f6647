"""Which kinds of model the profile makes plausible."""

from sigmagraph.data.text.subwords import Subwords
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults.profile import Profile
from sigmagraph.planning.defaults.sample import LONGEST, longest

LONGEST_SYMBOL = 3  # letters, on average
KEEPS_ORDER = 0.4  # which few pairs cannot show: half of it is asked of `HALF_SEEN`
HALF_SEEN = 40
IN_ORDER = 0.2  # the kinship that shows as much, since edits keep the order
DOUBT = 0.1  # on either side of what is asked


def plausible(experiment: Experiment, data: Profile) -> list[str]:
    """The likeliest first. Without any, it is the transformer, which suits all data."""
    tokenizers = (language.tokenizer for language in experiment.languages.values())
    if not data.ordinary or data.pretrained or any(isinstance(t, Subwords) for t in tokenizers):
        return []
    if data.relatives and data.length <= LONGEST:
        return ["aligner"]
    heads = experiment.bottleneck, *(edge.bottleneck for edge in experiment.edges.values())
    short = 2 <= data.length <= longest(data.kinship)
    if not ((short or data.inflection) and all(head.takes_any_logits for head in heads if head)):
        return []
    if data.inflection:
        return ["monotonic"]
    pairs = min(data.pairs)
    margin = data.order - KEEPS_ORDER * pairs / (pairs + HALF_SEEN)
    if data.token_length > LONGEST_SYMBOL:  # whole words that keep their order, such as glosses
        return ["transformer", "monotonic"] if margin > DOUBT else []
    if (margin := max(margin, data.kinship - IN_ORDER)) > 0:
        return ["monotonic", "transformer"] if margin < DOUBT else ["monotonic"]
    return ["transformer", "monotonic"] if margin > -DOUBT else []
