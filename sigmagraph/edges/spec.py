"""The part of a graph file that fixes the network: languages, edges and their models."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import permutations
from typing import Annotated, Any, Literal, Self

import networkx as nx
from pydantic import Field, model_validator

from sigmagraph.config.options import Options, Positive, Registry, entries, mistake
from sigmagraph.data.text import pretrained, subwords  # noqa: F401  (register their tokenizers)
from sigmagraph.data.text.language import NAME, LanguageOptions, Latent
from sigmagraph.edges import structured  # noqa: F401  (registers its models)
from sigmagraph.edges.counts.edge import Counts
from sigmagraph.edges.pretrained.options import Pretrained
from sigmagraph.edges.structured.base import Generative, Structured
from sigmagraph.errors import unknown
from sigmagraph.graph.paths import Hop, Walk, name_of
from sigmagraph.graph.topology import Topology
from sigmagraph.nn.bottlenecks import BOTTLENECKS, AnyBottleneck, Softmax
from sigmagraph.nn.models.base import MODELS, AnyModel, Architecture, Model
from sigmagraph.nn.models.transformer import Transformer

_ARROW = re.compile(r"\s*(\w+)\s*(<->|->|-)\s*(\w+)\s*")


class EdgeOptions(Options):
    """An entry under `edges`. What is None is the graph's."""

    model: AnyModel | None = None
    bottleneck: AnyBottleneck | None = None
    copy_head: bool | None = None
    function: Annotated[str, Field(pattern=r"^\w+(\.\w+)+$")] | None = None
    given: str | None = None  # a second source, for a function or an executor
    weight: Annotated[float, Field(ge=1e-9, le=1e9)] = 1.0  # in random walks

    @model_validator(mode="after")
    def _function_or_model(self) -> Self:
        if self.function and (self.model or self.bottleneck or self.copy_head):
            raise ValueError("an edge that is a function has no model, bottleneck or copy head")
        return self


class GraphSpec(Options):
    """The keys of a graph file that a saved run needs to build its network again."""

    languages: dict[str, LanguageOptions] = Field(min_length=2)
    edges: dict[str, EdgeOptions] = {"all": EdgeOptions()}
    model: AnyModel = Transformer()
    bottleneck: AnyBottleneck = Softmax()
    sharing: Literal["edge", "language", "all"] = "language"
    copy_head: bool | None = None  # by default wherever an edge's languages share a vocabulary
    ensemble: Annotated[int, Field(gt=0, le=32)] = 1  # models in each edge
    max_hops: Positive = 3

    @model_validator(mode="before")
    @classmethod
    def _edges_inherit(cls, spec: Any) -> Any:
        return inheriting(spec, "edges", MODELS, BOTTLENECKS)

    @model_validator(mode="after")
    def _well_formed(self) -> Self:
        for name in self.languages:
            if not re.fullmatch(NAME, name):
                raise mistake(
                    "a language's name is an ASCII letter, then letters, digits or _ (as in pt_BR)",
                    *("languages", name),
                )
        for (source, target), name in self.given.items():
            if name not in (others := [n for n in self.written if n not in (source, target)]):
                raise mistake(f"given: {unknown('second source', name, others)}", "edges")
        for name in (n for n in nx.isolates(self.graph()) if n not in self.given.values()):
            raise mistake(f"language '{name}' is unreachable: no edge touches it", "edges")
        for name, options in self.languages.items():
            if options.latent:
                self._check_latent(name, options.latent)
        for (source, target), model in self.structured.items():
            back = isinstance(model, Generative) and source not in self.written
            if back and self.structured.get((target, source)) != model:
                raise mistake(
                    f"{source} is latent, so {name_of((source, target))} can only be the way back "
                    f"of an edge `{target} -> {source}` with the same {model.kind}",
                    "edges",
                )
        return self

    def _check_latent(self, name: str, latent: Latent) -> None:
        key, into = ("languages", name, "latent"), self.graph().in_edges(name)
        if latent.trees and latent.trees not in self.written:
            raise mistake(unknown("written language", latent.trees, self.written), *key, "trees")
        if latent.trees and not self.structured.keys() >= set(into):
            raise mistake(
                f"only a parser can write trees. Give the edge `{latent.trees} -> {name}` the "
                "`model` pyramid, shift_reduce, chart, distances, pcfg or autoencoder, and let no "
                "other lead in",
                *key,
            )
        if not (latent.trees or latent.max_length or self.structured.keys() >= set(into)):
            raise mistake("this key is required", *key, "max_length")

    @property
    def written(self) -> list[str]:
        """The languages that are not latent."""
        return [name for name, options in self.languages.items() if not options.latent]

    @cached_property
    def fixed(self) -> set[Hop]:
        """The edges that are functions."""
        return {(a, b) for a, b, options in self.graph().edges(data="options") if options.function}

    @cached_property
    def given(self) -> dict[Hop, str]:
        """The edges that have a second source, each with its language."""
        return {(a, b): e.given for a, b, e in self.graph().edges(data="options") if e.given}

    def given_on(self, hops: Iterable[Hop]) -> list[str]:
        """The second sources that these edges need."""
        return list(dict.fromkeys(self.given[hop] for hop in hops if hop in self.given))

    @cached_property
    def _models(self) -> dict[Hop, Model]:
        edges = self.graph().edges(data="options")
        return {(a, b): edge.model or self.model for a, b, edge in edges if not edge.function}

    @cached_property
    def structured(self) -> dict[Hop, Structured]:
        """The edges whose model is for hidden sequences or trees, each with its options."""
        return {hop: model for hop, model in self._models.items() if isinstance(model, Structured)}

    @cached_property
    def generative(self) -> list[Hop]:
        """Those of them that belong to a generative model, which learns from unpaired text."""
        return [hop for hop, model in self.structured.items() if isinstance(model, Generative)]

    @property
    def explaining(self) -> list[Walk]:
        """A route for each generative model: its edge, or its round trip if it has a way back."""
        return [
            (a, b, a) if b not in self.written and (b, a) in self.generative else (a, b)
            for a, b in self.generative
            if a in self.written
        ]

    @cached_property
    def pretrained(self) -> dict[Hop, Pretrained]:
        """The edges that have a pretrained model, each with its options."""
        return {hop: model for hop, model in self._models.items() if isinstance(model, Pretrained)}

    @cached_property
    def teachers(self) -> list[Hop]:
        """Those of them that are frozen, and the counted ones. They know all from the start."""
        return [*(hop for hop, model in self.pretrained.items() if model.frozen), *self.counted]

    @cached_property
    def counted(self) -> list[Hop]:
        """The edges whose model is `counts`."""
        return [hop for hop, model in self._models.items() if isinstance(model, Counts)]

    @property
    def bundles(self) -> list[str]:
        """The languages whose texts are sets of tags."""
        return [name for name, options in self.languages.items() if options.bundle]

    @property
    def is_frozen(self) -> bool:
        """Whether it has teachers, and no edge that could learn."""
        return bool(self.teachers) and self.graph().edges <= {*self.teachers, *self.fixed}

    @property
    def is_narrow(self) -> bool:
        """Whether every model's products are too small to be shared out among threads."""
        models = [self.model, *(edge.model for edge in self.edges.values() if edge.model)]
        return all(not isinstance(model, Pretrained) and model.width < 128 for model in models)

    @property
    def can_denoise(self) -> bool:
        """Whether a route from a language to itself would train modules that edges use."""
        return self.sharing != "edge" and isinstance(self.model, Architecture)

    def graph(self) -> nx.DiGraph:
        """Languages and edges; each edge has its `options`. A later entry overrides an earlier."""
        graph = nx.DiGraph()
        graph.add_nodes_from(self.languages)
        for entry, options in sorted(self.edges.items(), key=lambda item: item[0] != "all"):
            graph.add_edges_from(self._hops(entry), options=options, weight=options.weight)
        return graph

    def topology(
        self, covered: Iterable[Hop], inherited: Iterable[Hop] = (), frozen: Collection[Hop] = ()
    ) -> Topology:
        """The graph as route planning sees it."""
        explaining = [walk for walk in self.explaining if walk[:2] not in frozen]
        known = set(covered), set(inherited), {*frozen, *self.generative}, explaining
        return Topology(self.graph(), set(self.written), self.fixed, self.max_hops, *known)

    def _hops(self, entry: str) -> list[Hop]:
        if entry == "all":
            return list(permutations(self.languages, 2))
        if not (match := _ARROW.fullmatch(entry)):
            raise mistake("write an edge as `a -> b` or `a <-> b`, or `all`", "edges", entry)
        source, arrow, target = match.groups()
        for name in source, target:
            if name not in self.languages:
                raise mistake(unknown("language", name, self.languages), "edges", entry)
        if arrow == "<->" and self.edges[entry].function:
            raise mistake("a function goes one way; write `a -> b`", "edges", entry)
        if source == target:
            raise mistake("an edge joins two different languages", "edges", entry)
        return [(source, target), (target, source)] if arrow == "<->" else [(source, target)]


def inheriting(spec: Any, key: str, *parts: Registry[Any]) -> Any:
    """The file with its `edges` or `routes` as a mapping, whose parts start from the graph's.

    So an edge's `model: {layers: 4}` changes that and keeps the rest of the graph's model.
    """
    if not isinstance(spec, dict) or key not in spec:
        return spec
    by_name = entries(spec[key])
    for name, entry in by_name.items():
        if isinstance(entry, dict):
            by_name[name] = entry | {
                part.job: _over(entry[part.job], spec.get(part.job), part.default)
                for part in parts
                if part.job in entry
            }
    return {**spec, key: by_name}


def _over(specific: Any, general: Any, default: str | None) -> Any:
    specific, general = (
        {"kind": part} if isinstance(part, str) else part for part in (specific, general)
    )
    if not (isinstance(specific, dict) and isinstance(general, dict)):
        return specific
    same_kind = "kind" not in specific or specific["kind"] == general.get("kind", default)
    return general | specific if same_kind else specific
