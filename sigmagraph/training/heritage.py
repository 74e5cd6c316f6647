"""What a graph that grows from a trained run takes over from it."""

from collections.abc import Collection
from dataclasses import dataclass

from sigmagraph.errors import UserError
from sigmagraph.graph.network import Network
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.graph.spec import GraphSpec
from sigmagraph.neural.models.base import Architecture


def can_unshare(spec: GraphSpec) -> bool:
    """Whether each language can take its own copy of the one model, and say the same as before."""
    return spec.sharing == "all" and isinstance(spec.model, Architecture)


@dataclass(frozen=True)
class Heritage:
    network: Network
    grounded: Collection[Hop]
    trained: Collection[Hop]
    validation: dict[str, dict[str, float]]

    def pass_on(self, heir: Network, freeze: bool) -> None:
        """Copy the weights of the modules that both have, and freeze those of trained edges."""
        self._check(heir)
        old = dict(self.network.named_children())
        for name, module in heir.named_children():
            kind, owner, *width = name.split(":")
            shared = ":".join([kind, "*", *width]) if owner in heir.languages else name
            if found := {name, shared} & old.keys():
                module.load_state_dict(old[found.pop()].state_dict())
        if not freeze:
            return
        frozen = {name for hop in self.trained for name in heir.uses[hop]}
        for name in frozen:
            heir.get_submodule(name).requires_grad_(False)
        for hop in heir.spec.graph().edges - self.network.edges.keys() - heir.spec.fixed:
            if all(name.startswith(("dictionary:", "start:")) for name in heir.uses[hop] - frozen):
                raise UserError(
                    f"freeze: with `sharing: {heir.spec.sharing}`, the new edge {name_of(hop)} has "
                    "only the old edges' encoders and decoders, so it could not learn. "
                    "Remove `freeze`, or give that edge a `model` that differs from the graph's."
                )

    def _check(self, heir: Network) -> None:
        old, new = self.network.spec, heir.spec
        changed = [
            key
            for key in ("model", "bottleneck", "sharing", "copy_head")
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
