"""The modules of a graph, each stored once under a name, and the edges that refer to them."""

import copy
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import torch
from torch import Tensor, nn

from sigmagraph.config.imports import import_function
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.pretrained import SIDES
from sigmagraph.edges.base import Edge
from sigmagraph.edges.counts.edge import MOST_TOKENS, CountedEdge, Counts, CountTables
from sigmagraph.edges.ensemble import Ensemble, members_of
from sigmagraph.edges.function import FunctionEdge
from sigmagraph.edges.pretrained.backbone import Backbone
from sigmagraph.edges.pretrained.checkpoint import Checkpoint, SavedConfig
from sigmagraph.edges.pretrained.edge import PretrainedEdge
from sigmagraph.edges.pretrained.options import Pretrained, owners_of
from sigmagraph.edges.retokenized import RetokenizedEdge
from sigmagraph.edges.spec import EdgeOptions, GraphSpec
from sigmagraph.edges.structured.base import Site, Structured
from sigmagraph.edges.structured.executor import Executor
from sigmagraph.edges.transducer import CopyHead, Transducer
from sigmagraph.edges.weights import fixed_weights, load_learned
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop, Walk, hops_of, name_of
from sigmagraph.nn.bottlenecks import Bottleneck
from sigmagraph.nn.embeddings import Dictionary, Embeddings
from sigmagraph.nn.models.base import Architecture

M = TypeVar("M", bound=nn.Module)


class Network(nn.Module):
    """All the weights of a graph, and its `edges` by source and target.

    Two edges share a module when they ask for it by the same name. Pretrained models are built
    from `saved_configs` where those are given, and otherwise fetched.
    """

    def __init__(
        self,
        spec: GraphSpec,
        languages: Mapping[str, Language],
        saved_configs: Mapping[str, SavedConfig] | None = None,
        trust_code: bool = True,
        may_fetch: bool = True,
    ) -> None:
        super().__init__()
        self.spec, self.languages = spec, dict(languages)
        self.saved_configs, self._may_fetch = dict(saved_configs or {}), may_fetch
        self._backbone_of = self._backbone_names()
        self._checkpoints: dict[str, Checkpoint] = {}  # by name, for weights that stay as they are
        asked = {(a, b): options for a, b, options in spec.graph().edges(data="options")}
        if spec.can_denoise:
            asked |= {(name, name): EdgeOptions() for name in spec.written}
        self.edges: dict[Hop, Edge] = {}
        self.uses: dict[Hop, set[str]] = {}  # the names of each edge's modules
        # Pretrained edges go first, since their languages borrow their embeddings.
        for hop in dict.fromkeys([*self._backbone_of, *asked]):
            self._asked = self.uses[hop] = set[str]()
            self.edges[hop] = self._edge(hop, asked[hop], trust_code)
        del self._checkpoints

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def along(self, walk: Walk) -> list[Edge]:
        """The edges that a route passes."""
        return [self.edges[hop] for hop in hops_of(walk)]

    @property
    def frozen(self) -> set[Hop]:
        """The edges that have no weight left to learn with."""
        learning = {
            n for n, m in self.named_children() if any(p.requires_grad for p in m.parameters())
        }
        idle = {hop for hop, names in self.uses.items() if not names & learning}
        return idle.union(self.spec.teachers)

    @property
    def backbones(self) -> list[Backbone]:
        """Its pretrained models."""
        return [module for module in self.children() if isinstance(module, Backbone)]

    def copy(self, weights: Mapping[str, Tensor] | None = None) -> "Network":
        """A copy that shares the languages and the fixed weights, with these others if given."""
        shared = self.spec, *self.languages.values(), *fixed_weights(self)
        network = copy.deepcopy(self, {id(part): part for part in shared})
        if weights:
            load_learned(network, weights)
        return network

    def countable(self, name: str) -> bool:
        """Whether a counted edge can read and write a language."""
        language = self.languages[name]
        special = language.options.latent or language.grammar
        return len(language.vocabulary) <= MOST_TOKENS and not special

    def with_counts(self, counts: Mapping[Hop, CountTables]) -> "Network":
        """A view of the network, which has only these counted edges."""
        view, old, tags = copy.copy(self), self.edges, self.spec.bundles
        view.edges = {h: CountedEdge(old[h].source, old[h].target, counts[h], tags) for h in counts}
        return view

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A deep copy gives each weight a storage of its own, and cuDNN needs an RNN's in one."""
        super().__setstate__(state)
        for module in self.modules():
            if isinstance(module, nn.RNNBase):
                module.flatten_parameters()

    def _named(self, name: str, build: Callable[[], M]) -> M:
        self._asked.add(name)
        if not hasattr(self, name):
            self.add_module(name, build())
        return cast(M, self.get_submodule(name))

    def _embeddings(
        self, name: str, language: Language, build: Callable[[Language], Dictionary] | None = None
    ) -> Embeddings:
        shape = len(language.vocabulary), self.spec.model.width
        dictionary = self._named(
            f"dictionary:{language.options.vocabulary or name}",
            lambda: build(language) if build else Dictionary(torch.randn(shape)),
        )
        start = self._named(f"start:{name}", lambda: Dictionary(torch.randn(1, dictionary.width)))
        return Embeddings(language, dictionary, start)

    def _edge(self, hop: Hop, options: EdgeOptions, trust_code: bool) -> Edge:
        model, head = options.model or self.spec.model, options.bottleneck or self.spec.bottleneck
        if options.given and not (options.function or isinstance(model, Executor)):
            raise UserError(f"edge {name_of(hop)}: only a function or an executor takes `given`")
        if isinstance(model, Pretrained) and not options.function:
            return self._pretrained(hop, model, head)
        source, target = (self._embeddings(name, self.languages[name]) for name in hop)
        given = self._embeddings(n, self.languages[n]) if (n := options.given) else None
        if options.function:
            function = import_function(options.function) if trust_code else None
            return FunctionEdge(source, target, options.function, function, second=given)
        if isinstance(model, Counts):
            for name in (name for name in hop if not self.countable(name)):
                raise UserError(
                    f"edge {name_of(hop)}: `counts` is for written languages of up to "
                    f"{MOST_TOKENS:,} letters or phones, without a grammar, which {name} is not"
                )
            tables = self._named(f"counts:{name_of(hop)}", CountTables)
            return CountedEdge(source, target, tables, self.spec.bundles)
        if isinstance(model, Structured):
            return model.edge(Site(hop, source, target, head, self._named, given))
        assert isinstance(model, Architecture)
        reader, writer = self._owners(hop, model, head)
        reads, writes = source.dictionary.width, target.dictionary.width
        if reads != self.spec.model.width or writes != self.spec.model.width:
            reader, writer = f"{reader}:{reads}", f"{writer}:{writes}"
        alike = source.dictionary is target.dictionary
        copies = not model.copies and self._copies(hop, options, head, alike)

        def member(number: str) -> Transducer:
            copy_head = None
            if copies:
                name = f"copy:{writer}{number}"
                copy_head = self._named(name, lambda: CopyHead(writes, model.width))
            encoder = self._named(f"encoder:{reader}{number}", lambda: model.encoder(reads))
            decoder = self._named(f"decoder:{writer}{number}", lambda: model.decoder(writes))
            if decoder.gives_logits and not head.takes_any_logits:
                raise UserError(
                    f"edge {name_of(hop)}: {head.kind} scores distances, and {model.kind} has an "
                    "output layer of its own"
                )
            return Transducer(source, target, head, encoder, decoder, copy_head)

        return Ensemble.of([member(f":#{n}" * (n > 0)) for n in range(self.spec.ensemble)])

    def _owners(self, hop: Hop, model: object, head: Bottleneck) -> tuple[str, str]:
        """Whose encoder and whose decoder an edge uses. Settings of its own unshare them."""
        edge = name_of(hop)
        sharing = self.spec.sharing if model == self.spec.model else "edge"
        reader, writer = {"edge": (edge, edge), "language": hop, "all": ("*", "*")}[sharing]
        return reader, writer if head == self.spec.bottleneck else edge

    def _copies(self, hop: Hop, options: EdgeOptions, head: Bottleneck, alike: bool) -> bool:
        wanted = self.spec.copy_head if options.copy_head is None else options.copy_head
        if hop[0] == hop[1]:  # denoising practises copying only for edges that can use it
            copies = (m for (_, b), e in self.edges.items() if b == hop[1] for m in members_of(e))
            return head.takes_any_logits and any(edge.copy_head for edge in copies)
        if wanted and not alike:
            raise UserError(
                f"edge {name_of(hop)}: a copy head needs one `vocabulary` for both languages"
            )
        if wanted and not head.takes_any_logits:
            raise UserError(f"edge {name_of(hop)}: {head.kind} scores distances, so it cannot copy")
        return alike and head.takes_any_logits and wanted is not False

    def _pretrained(self, hop: Hop, model: Pretrained, head: Bottleneck) -> Edge:
        if not head.takes_any_logits:
            raise UserError(
                f"edge {name_of(hop)}: {head.kind} scores distances, and a pretrained model "
                "has an output layer of its own"
            )
        if self.spec.ensemble > 1 and not model.frozen:
            raise UserError("ensemble: its members start at random, so none can be pretrained")
        name = f"pretrained:{self._backbone_of[hop]}"
        backbone = self._named(name, lambda: self._backbone(self._backbone_of[hop], model))
        outer, inner = [], []
        for end, side in zip(hop, SIDES, strict=True):
            borrows = backbone.has_tokens_of(language := self.languages[end])
            outer.append(self._embeddings(end, language, backbone.dictionary if borrows else None))
            if backbone.speaks(language, side) and backbone.reads(outer[-1].dictionary):
                inner.append(outer[-1])
            else:
                spoken = backbone.language(side, model.max_length)
                inner.append(self._embeddings(name, spoken, backbone.dictionary))
        edge = PretrainedEdge(inner[0], inner[1], head, backbone, backbone.cues[name_of(hop)])
        return edge if inner == outer else RetokenizedEdge(outer[0], outer[1], edge)

    def _backbone_names(self) -> dict[Hop, str]:
        """Each pretrained edge's backbone. Saved ones keep their edges, and come first."""
        saved = self.saved_configs
        names = owners_of(self.spec.pretrained, self.spec.sharing == "edge")
        for hop in names:
            names[hop] = next((n for n in saved if name_of(hop) in saved[n]["cues"]), names[hop])
        order = list(dict.fromkeys([*saved, *names.values()]))
        return dict(sorted(names.items(), key=lambda item: order.index(item[1])))

    def _backbone(self, owner: str, model: Pretrained) -> Backbone:
        saved = self.saved_configs.get(owner) if self._may_fetch else self.saved_configs[owner]
        checkpoint = self._checkpoints.get(model.name) if model.keeps_weights else None
        if not checkpoint:
            checkpoint = Checkpoint.rebuild(saved) if saved else Checkpoint.fetch(model.name)
        if model.keeps_weights:
            self._checkpoints[model.name] = checkpoint
        edges = {h: m for h, m in self.spec.pretrained.items() if self._backbone_of[h] == owner}
        backbone = Backbone(checkpoint, saved or checkpoint.saved, edges, self.languages)
        self.saved_configs[owner] = backbone.saved_config
        return backbone


def choose_device(name: str = "auto") -> torch.device:
    """The device of this name. `auto` is CUDA where there is one, and otherwise the CPU."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and "LOCAL_RANK" in os.environ:  # or every rank would take memory on GPU 0
        name = f"cuda:{int(os.environ['LOCAL_RANK']) % max(1, torch.cuda.device_count())}"
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"device '{name}' cannot be used ({reason}); try `auto`") from None
