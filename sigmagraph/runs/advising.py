"""Which pairs to collect next for a run: between which languages, and of which texts."""

from collections.abc import Iterable, Iterator, Sequence

from sigmagraph.config.options import checked
from sigmagraph.data.checks.overlap import paired_in_training
from sigmagraph.data.io.rows import first_texts
from sigmagraph.data.loading import CorpusOptions, read_corpus
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.forecast import Advice, Forecast
from sigmagraph.graph.budget import spaced
from sigmagraph.graph.paths import Hop, Path, name_of
from sigmagraph.inference.asking import worth_translating
from sigmagraph.inference.hypothesis import Hypothesis
from sigmagraph.inference.translator import Translator
from sigmagraph.runs.folder import RunFolder

CONSIDERED = 3000  # texts, or ten for each that is asked for; the model translates them all


def ranked_pairs(folder: RunFolder, more: int, directions: Sequence[str]) -> list[Advice]:
    """The pairs of languages, by what `more` rows would gain on these directions, or on all."""
    info, router = folder.info(), folder.router()
    spec = router.spec
    if spec.bundles:
        raise UserError("this run inflects words, and `fill --ask` lists the forms to ask for")
    edges = [hop for hop in spec.graph().edges if set(hop) <= set(spec.written)]
    rows = {hop: info.rows.get(name_of(hop), 0) for hop in edges if hop not in spec.fixed}
    if not any(rows.values()):
        raise UserError(
            "this run has counted no training pairs for any edge, so it has no learning curve to "
            "go by. With --from and --to, `advise` still lists the texts to translate first."
        )
    validated = {hop: info.validation.get(router.whole(Path.of(*hop)).name) for hop in rows}
    scores = {hop: figures["score"] for hop, figures in validated.items() if figures}
    forecast = Forecast(spec.written, rows, scores, spec.fixed.intersection(edges), info.grounded)
    return forecast.ranked(more, [_direction(text, spec.written) for text in directions])


def _direction(text: str, languages: Sequence[str]) -> Hop:
    if len(names := text.split("-")) != 2 or names[0] == names[1]:
        raise UserError(f"'{text}' is no direction; write a source and a target, as a-b")
    for name in names:
        if name not in languages:
            raise UserError(unknown("language", name, languages))
    return names[0], names[1]


def unpaired_texts(folder: RunFolder, language: str) -> Iterator[str]:
    """A language's training texts. A run does not hold them, so its corpora are read again."""
    config, names = folder.read("config.json"), list(folder.spec().languages)
    data_dir = config.get("data_dir") and folder.path / config["data_dir"]
    for name, block in config["corpora"].items():
        try:
            if block.get("rows"):
                raise UserError(f"corpus '{name}' was given in memory")
            options = checked(CorpusOptions, block)
            if options.split == "train" and language in (options.files or names):
                for corpus in read_corpus(name, options, names, data_dir, folder.grouping()):
                    if corpus.split == "train":
                        yield from corpus.texts.get(language, ())
        except UserError as error:
            raise UserError(
                f"the run's texts cannot be read again ({error}). Give the {language} texts "
                "to choose from, with --input FILE or in Python as `texts`."
            ) from None


def chosen_texts(
    folder: RunFolder, translator: Translator, hop: Hop, texts: Iterable[str], most: int
) -> list[tuple[str, Hypothesis]]:
    """The texts that are most worth translating along a hop, each with the run's own guess.

    None is in a pair already, or in a validation or test row, which its answer would give away.
    """
    (source, target), languages = hop, translator.languages
    if given := translator.router.spec.given.get(hop):
        raise UserError(f"{name_of(hop)} also reads {given}, and only single texts can be listed")
    language, training = languages[source], folder.hashes()

    def same(text: str) -> str:
        return language.options.comparable(text).casefold()

    exams = (row for split in ("valid", "test") for row in folder.evaluation_set(split).rows)
    held = {same(text) for row in exams for text in row.get(source, ())}
    distinct = {same(text): text for text in map(str.strip, texts) if text}
    pool = [text for key, text in distinct.items() if key not in held]
    paired = paired_in_training([{source: text} for text in pool], [target], training, languages)
    known = [
        row[source] for row in first_texts(translator.system.attested.rows) if row.keys() >= {*hop}
    ]
    known = known or [text for text, seen in zip(pool, paired, strict=True) if seen]
    pool = [text for text, seen in zip(pool, paired, strict=True) if not seen]
    pool = [
        t
        for t in spaced(pool, max(CONSIDERED, 10 * most))
        if len(language.split(t)) <= language.options.max_length
    ]
    if not pool:
        raise UserError(f"there is no {source} text that lacks its {target}")
    guesses = [Hypothesis("", probability=0)] * len(pool)
    if translator.router.ways(*hop):
        path = translator.router.default(translator.router.route([source], target))
        guesses = [beam[0] for beam in translator.translate(pool, path)]
    doubts = [1 - guess.probability for guess in guesses]
    asked = worth_translating(
        [*map(language.split, pool)], doubts, map(language.split, known), most
    )
    return [(pool[number], guesses[number]) for number, _ in asked]
