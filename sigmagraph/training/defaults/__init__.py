"""What the data says about the keys that a graph file leaves out."""

from collections.abc import Sequence

from sigmagraph.data.corpus import Corpus
from sigmagraph.training.choices import Choice, open_choices, with_choices
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults import adapting, recipes, structured, tokens, word_lists
from sigmagraph.training.defaults.evidence import Evidence

CONTINUING = 0.25  # of the steps, for a run that only has new rows to learn

IN_TURN = (
    adapting.tokenizers,
    adapting.training,
    structured.languages,
    tokens.tokenizers,
    structured.training,
    tokens.vocabularies,
    recipes.model,
    recipes.routes,
    recipes.cores,
    recipes.training,
    recipes.stages,
    recipes.translation,
)


def choose(experiment: Experiment, corpora: Sequence[Corpus], old: Sequence[str]) -> list[Choice]:
    """Choices from the training corpora. The `old` languages come from an earlier run."""
    training = [corpus for corpus in corpora if corpus.split == "train"]
    evidence = Evidence(training, old, any(corpus.split == "valid" for corpus in corpora))
    choices, so_far = list[Choice](), experiment
    for chooser in [word_lists.choices] if word_lists.suits(experiment, evidence) else IN_TURN:
        choices += open_choices(so_far, chooser(so_far, evidence))
        so_far = with_choices(experiment, choices)
    if set(old) == experiment.languages.keys():
        steps, reason = so_far.train.steps, "the earlier run has learned these languages"
        choices = [each for each in choices if each.keys != ["train.steps"]]
        choices += [Choice(["train.steps"], int(steps * CONTINUING), reason)]
    return open_choices(experiment, choices)
