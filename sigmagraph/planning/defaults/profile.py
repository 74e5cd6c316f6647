"""The profile: what is measured of the data and its graph, once, for the presets to read."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from statistics import fmean

from sigmagraph.data.batches.renaming import interchangeable, stem_of
from sigmagraph.data.text.order import order_kept
from sigmagraph.data.text.pretrained import fetching
from sigmagraph.data.text.subwords import Subwords
from sigmagraph.edges.pretrained.cues import T5_FAMILY
from sigmagraph.edges.structured.hmm import Hmm
from sigmagraph.edges.structured.pcfg import Pcfg
from sigmagraph.graph.budget import some_of
from sigmagraph.inference.threads import can_fork
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults.languages import Tokens, tokens, tokens_of
from sigmagraph.planning.defaults.sample import Sample

MEASURED = 20  # pairs of languages, at most
FEW = 20  # cells of a language, with fewer of which its guesses teach nothing
AFTER_RACE = 12, 100  # steps of an hmm with a written target, and with a latent one
# For all the weights, and for adapters. T5's weights are far larger than other families'.
T5_RATES, RATES = (3e-4, 3e-3), (5e-5, 5e-4)


@dataclass(frozen=True)
class Profile:
    """A preset's formulas read these as `data.NAME`. docs/presets.md says what each means."""

    languages: int
    texts: list[int]  # by language
    pairs: list[int]  # by edge that learns from some
    rows: int  # that have two languages or more
    cells: int  # in those rows
    unpaired: int
    spare: float
    sparsity: float
    wide_rows: bool
    validates: bool

    relatives: bool
    kinship: float
    length: float
    token_length: float
    order: float
    subwords: bool
    renamable: bool
    stems: float
    words: int
    inflection: str

    ordinary: bool
    one_model: bool
    forks: bool
    new_languages: int
    pretrained: bool
    adapted: bool
    frozen: bool
    counted: bool
    pretrained_rate: float | None
    generative: bool
    parses: bool
    hmm_steps: int
    pcfg_steps: int
    rare_words: float

    @classmethod
    def of(
        cls, experiment: Experiment, sample: Sample, validates: bool, old: Collection[str]
    ) -> "Profile":
        """Measure it in the tokens that the languages have. The `old` come from an earlier run."""
        languages, edges, teachers = (
            experiment.languages,
            experiment.graph().edges,
            experiment.teachers,
        )
        pairs = {hop: sample.paired[min(hop), max(hop)] for hop in edges if hop not in teachers}
        spare = [1 - n / max(1, *map(sample.counts.__getitem__, hop)) for hop, n in pairs.items()]
        samples = {
            (a, b): measured
            for a, b in some_of(list(sample.paired), MEASURED)
            if (measured := tokens_of(experiment, sample, a, b))
        }
        sides = [side for measured in samples.values() for side in zip(*measured, strict=True)]
        shared = [
            measured
            for (a, b), measured in samples.items()
            if languages[a].vocabulary and languages[a].vocabulary == languages[b].vocabulary
            if not isinstance(languages[a].tokenizer, Subwords)  # in which rare words fall apart
        ]
        subwords = [isinstance(options.tokenizer, Subwords) for options in languages.values()]
        adapted = experiment.pretrained.keys() == set(edges)
        special = experiment.structured or experiment.fixed or languages.keys() - experiment.written
        mixed = experiment.pretrained.keys() - teachers and not adapted
        explaining = [
            (walk[1], experiment.structured[walk[0], walk[1]]) for walk in experiment.explaining
        ]
        rows = sum(count for width, count in sample.widths.items() if width > 1)
        fullest = max(sample.translated.values(), default=0)
        return cls(
            languages=len(languages),
            texts=[sample.counts[name] for name in languages],
            pairs=list(filter(None, pairs.values())) or [0],
            rows=rows,
            cells=sum(width * count for width, count in sample.widths.items() if width > 1),
            unpaired=sample.widths[1],
            spare=fmean(spare or [0]),
            sparsity=max(
                (fullest / n - 1 for n in sample.translated.values() if n >= FEW), default=0
            ),
            wide_rows=max(sample.widths, default=0) > 2,
            validates=validates,
            relatives=sample.are_relatives,
            kinship=min(sample.kinship.values(), default=0),
            length=max((fmean(map(len, side)) for side in sides), default=0),
            token_length=max(map(_token_length, sides), default=0),
            order=min(map(_order, samples.values()), default=0),
            subwords=all(subwords),
            renamable=any(map(interchangeable, shared)),
            stems=_stems(experiment, sample) if sample.are_relatives or shared else 0,
            words=min((len(set(sample.texts(name))) for name in sample.translated), default=0),
            inflection=sample.inflection.route if sample.inflection else "",
            ordinary=bool(pairs and (sample.paired or teachers) and not (special or mixed)),
            one_model=not experiment.pretrained.keys() - teachers and _has_one_model(experiment),
            forks=can_fork() and not experiment.pretrained and _is_built_in(experiment),
            new_languages=len(languages.keys() - old),
            pretrained=bool(experiment.pretrained),
            adapted=adapted,
            frozen=experiment.is_frozen,
            counted=bool(experiment.counted),
            pretrained_rate=min(_pretrained_rates(experiment), default=None),
            generative=len(experiment.generative) == len(edges),
            parses=len(experiment.structured) > len(experiment.generative),
            hmm_steps=sum(
                model.race + AFTER_RACE[hidden not in experiment.written]
                for hidden, model in explaining
                if isinstance(model, Hmm)
            ),
            pcfg_steps=sum(model.race for _, model in explaining if isinstance(model, Pcfg)),
            rare_words=max(
                (_rare_words(experiment, sample, *w[:2]) for w in experiment.explaining), default=0
            ),
        )


def _rare_words(experiment: Experiment, sample: Sample, source: str, hidden: str) -> float:
    texts = () if sample.counts[hidden] else sample.texts(source)
    counts = Counter(word for text in texts for word in tokens(experiment, source, text))
    return list(counts.values()).count(1) / max(1, counts.total())


def _token_length(texts: Collection[Tokens]) -> float:
    return fmean(len(token) for text in texts for token in text)


def _order(pairs: list[tuple[Tokens, Tokens]]) -> float:
    """Its cost grows with the square of a text's length, so long texts get fewer looks."""
    links = sum(len(source) * len(target) for source, target in pairs)
    return order_kept([(a[:100], b[:100]) for a, b in pairs[:: 1 + links // 50_000]])


def _stems(experiment: Experiment, sample: Sample) -> float:
    some = (row for name in sample.relatives for row in sample.rows(name)[:20])
    rows = ({name: row[name] for name in row if name in sample.relatives} for row in some)
    texts = ([tokens(experiment, name, text) for name, text in row.items()] for row in rows)
    shares = [len(stem_of(row)) / max(1, fmean(map(len, row))) for row in texts if row[1:]]
    return fmean(shares or [0])


def _has_one_model(experiment: Experiment) -> bool:
    edges = (e for e in experiment.edges.values() if not getattr(e.model, "frozen", False))
    return not any(edge.model or edge.bottleneck or edge.function for edge in edges)


def _is_built_in(experiment: Experiment) -> bool:
    """A user's own parts may not bear forks and threads."""
    parts = [
        *(experiment.model, experiment.bottleneck, experiment.estimator, experiment.schedule),
        *(part for edge in experiment.edges.values() for part in (edge.model, edge.bottleneck)),
        *(language.tokenizer for language in experiment.languages.values()),
        *(route.estimator for route in experiment.routes.values()),
    ]
    return all(type(part).__module__.startswith("sigmagraph.") for part in parts if part)


def _pretrained_rates(experiment: Experiment) -> Iterator[float]:
    for model in {model for model in experiment.pretrained.values() if not model.frozen}:
        with fetching(model.name) as transformers:
            config = transformers.AutoConfig.from_pretrained(model.name, trust_remote_code=False)
        yield (T5_RATES if config.model_type in T5_FAMILY else RATES)[bool(model.lora)]
