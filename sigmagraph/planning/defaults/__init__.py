"""The defaults: rows give a profile, the profile picks presets, and those fill the open keys."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import NamedTuple

from sigmagraph.data.corpus import Corpus
from sigmagraph.errors import UserError
from sigmagraph.planning.choices import Choice, open_choices, with_choices
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults import languages, presets
from sigmagraph.planning.defaults.models import plausible
from sigmagraph.planning.defaults.profile import Profile
from sigmagraph.planning.defaults.sample import Sample


class Defaults(NamedTuple):
    """What was measured, and each plausible way to fill the open keys, the likeliest first."""

    profile: Profile
    ways: list[list[Choice]]


def choose(experiment: Experiment, corpora: Sequence[Corpus], old: Collection[str]) -> Defaults:
    """The defaults for these corpora. The `old` languages come from an earlier run."""
    training = [corpus for corpus in corpora if corpus.split == "train"]
    chosen = open_choices(experiment, languages.bundles(experiment, Sample(training), old))
    sample = Sample.of_words(with_choices(experiment, chosen), training)
    # A named preset may name a model that needs its own tokens.
    parts = presets.kinds(list(presets.layers(experiment.preset or [])))
    for chooser in languages.tokenizers, languages.limits, languages.vocabularies:
        so_far = with_choices(experiment, [*chosen, *open_choices(experiment, parts)])
        chosen += open_choices(experiment, chooser(so_far, sample, old))
    so_far = with_choices(experiment, [*chosen, *open_choices(experiment, parts)])
    languages.check(so_far, sample)
    profile = Profile.of(so_far, sample, any(c.split == "valid" for c in corpora), old)
    experiment = with_choices(experiment, chosen)
    named = [experiment.preset] if experiment.preset is not None else _suiting(experiment, profile)
    return Defaults(profile, [chosen + _applied(experiment, profile, names) for names in named])


def _suiting(experiment: Experiment, profile: Profile) -> list[list[str]]:
    """The presets for each plausible model. One is not plausible if it lacks the user's options."""
    ways = []
    for kind in plausible(experiment, profile):
        with suppress(UserError):
            choices = open_choices(experiment, [Choice(["model.kind"], kind, "")])
            if (names := presets.suiting(with_choices(experiment, choices), profile)) not in ways:
                ways.append(names)
    return ways or [presets.suiting(experiment, profile)]


def _applied(experiment: Experiment, profile: Profile, names: list[str]) -> list[Choice]:
    layers = list(presets.layers(names))
    reason = (
        f"texts have {profile.length:.0f} tokens, their order is {profile.order:.2f}, "
        f"and their kinship {profile.kinship:.2f}"
    )
    choices = [Choice(["preset"], names, reason if profile.ordinary else "it suits the graph")]
    choices = open_choices(experiment, choices)
    choices += open_choices(experiment, presets.kinds(layers))
    return choices + presets.settings(with_choices(experiment, choices), profile, layers)
