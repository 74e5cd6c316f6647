"""Giving each route an estimator that can train it, and checking that its options act."""

import logging
from collections.abc import Iterable, Mapping, Sequence

from sigmagraph.config.ramp import Ramp
from sigmagraph.edges import multi_source
from sigmagraph.edges.network import Network
from sigmagraph.errors import UserError
from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.estimators.base import ESTIMATORS, Estimator
from sigmagraph.estimators.exact import Em, Exact
from sigmagraph.estimators.gradient import StraightThrough
from sigmagraph.estimators.marginal import Marginal
from sigmagraph.estimators.reinforce import Reinforce
from sigmagraph.estimators.self_training import SelfTraining
from sigmagraph.graph.families import FAMILIES
from sigmagraph.graph.paths import hops_of, name_of, passed
from sigmagraph.graph.routes import (
    DENOISING,
    LIKELIHOOD,
    DrawnRoute,
    MultiSourceRoute,
    Route,
    RowCycle,
)
from sigmagraph.planning.choices import Choice
from sigmagraph.planning.config import Experiment

log = logging.getLogger(__name__)


def assign_estimators(
    routes: Sequence[Route], experiment: Experiment, network: Network
) -> tuple[dict[str, Estimator], list[Choice]]:
    """By route: the estimator that was asked for, or if none was, the first that can work.

    Where that is not the graph's, it is also given as a choice, so that the run records it.
    """
    estimators, choices = {}, []
    for route in routes:
        _check_modules(route, experiment, network)
        asked = experiment.routes[route.entry].estimator
        options = [asked] if asked else _options(route, experiment)
        estimators[route.name] = estimator = _first_that_works(route, options, network)
        if isinstance(estimator, Em) and experiment.train.lookahead:
            raise UserError("train.lookahead: each step of `em` needs the last one's tables")
        if estimator.kind != (asked or experiment.estimator).kind and isinstance(route, RowCycle):
            reason = "back-translation would teach only the way back to the row"
            choices.append(Choice([f"routes.{route.entry}.estimator"], estimator.kind, reason))
        elif estimator is not options[0] and route.kind != LIKELIHOOD:
            reason = f"{options[0].kind} cannot train this route"
            listed = route.entry in FAMILIES and not isinstance(route, DrawnRoute)
            key = f"routes.{route.name if listed else route.entry}"
            choices.append(Choice([f"{key}.estimator"], estimator.kind, reason))
            if listed and route.weight != 1:
                choices.append(Choice([f"{key}.weight"], route.weight, "as in its family"))
    return estimators, choices


def _options(route: Route, experiment: Experiment) -> list[Estimator]:
    """The graph's estimator is for generative models or for the other routes, and never both."""
    general, explains = experiment.estimator, route.kind == LIKELIHOOD
    if isinstance(general, Exact) == explains and general.kind != ESTIMATORS.default:
        return [general]
    if explains:
        return [Em(), Exact()]
    named = "kind" in general.model_fields_set
    if isinstance(route, RowCycle) and not named:
        return [SelfTraining(), StraightThrough()]
    first = BackTranslation() if isinstance(general, Exact) else general
    parses = any(hop in experiment.structured for hop in hops_of(route.walk))
    return [first, *[Reinforce()] * parses, StraightThrough(), Marginal()]


def check_options_act(
    routes: Sequence[Route],
    estimators: Mapping[str, Estimator],
    experiment: Experiment,
    network: Network,
) -> None:
    """Refuse a temperature that no route feels, and name options that others have switched off."""
    for part in dict.fromkeys([experiment.schedule, *estimators.values()]):
        for key, needs in part.idle().items():
            if getattr(part, key) != type(part).model_fields[key].default:
                log.warning(f"`{key}` of {part.kind} has no effect: it needs {needs}")
    counting = [r for r in routes if r.has_hidden and estimators[r.name].needs_lexical]
    if not any(isinstance(route, RowCycle) for route in counting) and any(
        "lexical" in estimators[route.name].model_dump(exclude_defaults=True) for route in counting
    ):
        log.warning("`lexical` of self_training has no effect: it needs a route such as `*-z-*`")
    if experiment.copy_head is False and getattr(experiment.model, "copies", False):
        log.warning(f"`copy_head` has no effect: {experiment.model.kind} copies by itself")
    if experiment.ensemble > 1 and experiment.structured:
        log.warning("`ensemble` has no effect on an hmm, a pcfg, a parser or a recursive model")
    heads = [experiment.bottleneck, *(edge.bottleneck for edge in experiment.edges.values())]
    felt = [
        estimators[route.name].uses_temperature(network.along(route.walk))
        for route in routes
        if len(route.walk) > 2
    ]
    explains = {route.kind == LIKELIHOOD for route in routes if route.has_hidden}
    general = experiment.estimator
    if general.kind != ESTIMATORS.default and isinstance(general, Exact) not in explains:
        lack = "none of these routes generates a hidden text"
        if explains or isinstance(general, Exact):
            lack = "an hmm or a pcfg learns by `em` or `exact`, and nothing else does"
        log.warning(f"`estimator` has no effect: {lack}")
    if any(head and head.temperature != Ramp.constant(1) for head in heads) and not any(felt):
        problem = "bottleneck.temperature has no effect"
        if felt:
            raise UserError(
                f"{problem} on greedy back-translation, since the likeliest symbol is the same at "
                "any temperature. Remove it, or set estimator.sample=true or another estimator."
            )
        log.warning(f"{problem}: none of these routes generates a hidden text")


def _check_modules(route: Route, experiment: Experiment, network: Network) -> None:
    if route.kind == DENOISING and not experiment.can_denoise:
        raise UserError(
            "routes: denoising trains no edge unless edges share modules; see `sharing`"
        )
    for hops in map(hops_of, route.walks if experiment.given else ()):
        for hop in (hop for hop in hops if hop in experiment.given):
            ends = hop == hops[-1] and (hop in experiment.fixed or len(hops) == 1)
            if not ends or isinstance(route, MultiSourceRoute):
                raise UserError(
                    f"route {route.name}: {name_of(hop)} has a second source, so it can only end a "
                    "route from one language, and an executor must be the whole route"
                )
    if isinstance(route, MultiSourceRoute) and (
        reason := multi_source.refusal(network.edges, passed(route.walks))
    ):
        raise UserError(f"routes.{route.entry}: its sources cannot be read together: {reason}")


def _first_that_works(route: Route, options: Sequence[Estimator], network: Network) -> Estimator:
    refusals = []
    for estimator in options:
        walks = route.walks if route.has_hidden else []
        reasons: Iterable[str | None] = (estimator.refusal(network.along(walk)) for walk in walks)
        if isinstance(estimator, Exact) != (route.kind == LIKELIHOOD):
            reasons = [
                "`em` and `exact` train the route of an hmm or a pcfg, and nothing else does"
            ]
        if not (reason := next(filter(None, reasons), None)):
            break
        refusals.append(f"{estimator.kind} cannot train the route {route.name}: {reason}")
    else:
        raise UserError("\n".join(refusals))
    if estimator.needs_prior and len(route.walk) > 2:
        hidden = [edge.target.language for edge in network.along(route.walk)[:-1] if edge.learns]
        if hidden and all(language.options.latent for language in hidden):
            raise UserError(
                f"route {route.name}: a latent language has no text to learn a prior from"
            )
    return estimator
