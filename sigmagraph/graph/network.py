"""The modules of a graph, each stored once under a name, and the edges that refer to them."""

from collections.abc import Callable, Mapping
from typing import TypeVar, cast

import torch
from torch import nn

from sigmagraph.data.language import Language
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, Walk, hops_of, name_of
from sigmagraph.graph.spec import EdgeOptions, GraphSpec
from sigmagraph.neural.edge import Alphabet, Dictionary, Edge

M = TypeVar("M", bound=nn.Module)


class Network(nn.Module):
    """Two edges share a module when they ask for it by the same name."""

    def __init__(self, spec: GraphSpec, languages: Mapping[str, Language]) -> None:
        super().__init__()
        self.spec = spec
        self.languages = dict(languages)
        self.edges: dict[Hop, Edge] = {
            (source, target): self._edge(source, target, options)
            for source, target, options in spec.graph().edges(data="options")
        }
        if spec.sharing != "edge":  # denoising a language trains the modules that its edges use
            self.edges |= {
                (name, name): self._edge(name, name, EdgeOptions()) for name in languages
            }

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def along(self, walk: Walk) -> list[Edge]:
        return [self.edges[hop] for hop in hops_of(walk)]

    def _named(self, name: str, build: Callable[[], M]) -> M:
        if not hasattr(self, name):
            self.add_module(name, build())
        return cast(M, self.get_submodule(name))

    def _alphabet(self, name: str) -> Alphabet:
        language, width = self.languages[name], self.spec.model.width
        owner, size = language.options.vocabulary or name, len(language.vocabulary)
        dictionary = self._named(f"dictionary:{owner}", lambda: Dictionary(size, width))
        start = self._named(f"start:{name}", lambda: Dictionary(1, width))
        return Alphabet(dictionary, start, language.limit)

    def _edge(self, source: str, target: str, options: EdgeOptions) -> Edge:
        model, width = options.model or self.spec.model, self.spec.model.width
        bottleneck = options.bottleneck or self.spec.bottleneck
        own = name_of((source, target))
        reader, writer = {"edge": (own, own), "language": (source, target), "all": ("*", "*")}[
            self.spec.sharing if model == self.spec.model else "edge"
        ]
        if bottleneck != self.spec.bottleneck:  # another head needs other states under it
            writer = own
        return Edge(
            self._alphabet(source),
            self._alphabet(target),
            self._named(f"encoder:{reader}", lambda: model.encoder(width)),
            self._named(f"decoder:{writer}", lambda: model.decoder(width)),
            bottleneck,
        )


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is CUDA where there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"device '{name}' cannot be used ({reason}); try `auto`") from None
