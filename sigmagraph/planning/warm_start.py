"""What a graph that grows from a trained run takes over from it."""

from dataclasses import dataclass

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.network import Network
from sigmagraph.edges.pretrained.backbone import Backbone
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.edges.structured.hmm import Tables
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import name_of
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System
from sigmagraph.nn.embeddings import Dictionary
from sigmagraph.nn.models.base import Architecture


def can_unshare(spec: GraphSpec) -> bool:
    """Whether each language can take its own copy of the one model, and write what it did."""
    return spec.sharing == "all" and isinstance(spec.model, Architecture)


@dataclass(frozen=True)
class WarmStart:
    """The run that `start_from` names."""

    system: System
    router: Router
    validation_rows: EvaluationSet

    @property
    def network(self) -> Network:
        return self.system.network

    def copy_into(self, grown: Network, freeze: bool) -> None:
        """Copy the weights of the modules that both have, and freeze those of trained edges."""
        self._check(grown)
        old = dict(self.network.named_children())
        for name, module in grown.named_children():
            kind, owner, *width = name.split(":")
            shared = ":".join([kind, "*", *width]) if owner in grown.languages else name
            if known := {name, shared} & old.keys():
                weights = old[known.pop()].state_dict()
                if isinstance(module, Dictionary | Backbone | Tables):
                    current = module.state_dict()
                    for key, weight in weights.items():  # new tokens come last, and start at random
                        current[key][tuple(map(slice, weight.shape))] = weight
                else:
                    module.load_state_dict(weights)
        if not freeze:
            return
        frozen = {name for hop in self.router.trained for name in grown.uses[hop]}
        for name in frozen:
            grown.get_submodule(name).requires_grad_(False)
        new = grown.spec.graph().edges - self.network.edges.keys()
        for hop in new.difference(grown.spec.fixed, grown.spec.teachers):
            if all(name.startswith(("dictionary:", "start:")) for name in grown.uses[hop] - frozen):
                raise UserError(
                    f"freeze: with `sharing: {grown.spec.sharing}`, the new edge {name_of(hop)} "
                    "has only the old edges' encoders and decoders, so it could not learn. "
                    "Remove `freeze`, or give that edge a `model` that differs from the graph's: "
                    "for a pretrained one, another `name` or `lora`."
                )

    def _check(self, grown: Network) -> None:
        old, new = self.network.spec, grown.spec
        changed = [
            key
            for key in ("model", "bottleneck", "sharing", "copy_head", "ensemble")
            if getattr(old, key) != getattr(new, key)
        ]
        if "sharing" in changed and can_unshare(old) and new.sharing == "language":
            changed.remove("sharing")
        edges = dict(new.graph().edges)
        changed += [
            f"the edge {name_of(hop)}"
            for hop, data in old.graph().edges.items()
            if edges.get(hop) != data
        ]
        if changed:
            raise UserError(
                f"start_from: {', '.join(changed)} must stay as in that run. "
                "Leave it out, and it is taken from there."
            )
