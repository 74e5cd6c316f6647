"""A trained graph, opened from its folder."""

import logging
import pathlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any

import networkx as nx
import torch

from sigmagraph.comparison.evidence import Evidence
from sigmagraph.config.imports import import_plugins
from sigmagraph.config.options import checked
from sigmagraph.data.checks.overlap import report_seen
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.loading import read_corpus, read_rows
from sigmagraph.edges.network import Network, choose_device
from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.forecast import Advice
from sigmagraph.evaluation.report import Report, as_report, covered_by, evaluate
from sigmagraph.graph.paths import Path
from sigmagraph.inference.by_concept import Sets
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.filler import Filler
from sigmagraph.inference.filling import Guess
from sigmagraph.inference.flags import Tally
from sigmagraph.inference.hypothesis import GREEDY, Beam, Decoding, Hypothesis, Input
from sigmagraph.inference.inputs import Inputs, Line, ParsedTable
from sigmagraph.inference.linking import NONE, Linking
from sigmagraph.inference.routing import Via
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.runs.advising import chosen_texts, ranked_pairs, unpaired_texts
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.graphs import scored_graph, to_dgl
from sigmagraph.runs.reading import OpenSheet, first_that_reads, open_sheet, readings
from sigmagraph.runs.systems import open_system
from sigmagraph.runs.words import WORDS, saved_words
from sigmagraph.training.validation import calibrate

log = logging.getLogger(__name__)

Sources = str | Sequence[str]
"""A language, or several whose cells are read together."""


class Run:
    """A trained graph that translates. Get one from `sigmagraph.load` or `sigmagraph.train`."""

    def __init__(
        self, path: str | pathlib.Path, device: str = "auto", *, trust_code: bool = False
    ) -> None:
        if not isinstance(path, str | pathlib.Path):
            raise UserError(f"expected the path of a run's folder, not a {type(path).__name__}")
        self.path = pathlib.Path(path).expanduser()
        self._folder = RunFolder(self.path)
        self._folder.info()  # refuses what is no finished run
        if trust_code:
            import_plugins(self._folder.plugins())
        self._router = self._folder.router()
        self._device, self._trust_code = choose_device(device), trust_code
        self._system = self._open()
        self._network, self._training = self._system.network, self._folder.corpora()
        marks = [corpus.missing for corpus in self._training]
        self._inputs = Inputs(self._network.languages, marks)
        self._last_filler: Filler | None = None

    @property
    def languages(self) -> list[str]:
        """The names of the graph's languages."""
        return list(self._network.languages)

    @cached_property
    def graph(self) -> nx.DiGraph:
        """The languages and edges, with each edge's training `rows` and its scores."""
        return scored_graph(self._folder)

    @cached_property
    def network(self) -> Network:
        """A copy of the torch module, in single precision as it was trained."""
        return deepcopy(self._network).float()

    def route(self, source: Sources, target: str, via: Via = None) -> tuple[str, ...]:
        """The languages that a translation passes. Several sources are one item, as `a+b`.

        Without `via` it is the shortest grounded route, unless a longer one was clearly better on
        the validation rows. With adapters, a route whose edges all had pairs comes first.
        """
        return tuple(self._router.route(_names(source), target, via).name.split("-"))

    def untested(self, source: Sources, target: str) -> list[tuple[str, ...]]:
        """The routes that `translate` takes, if no training or validation row has both languages.

        If they are several, they vote on each line. For a tested direction the list is empty.
        """
        if self._router.is_tested(path := self._router.route(_names(source), target)):
            return []
        return [way.walk for way in self._router.parts_of(self._router.default(path))]

    def translate(
        self,
        lines: Iterable[Line],
        source: Sources,
        target: str,
        via: Via = None,
        *,
        beam: int = 1,
        vote: bool = False,
        by_word: bool | None = None,
    ) -> list[str]:
        """One translation for each line. A blank line gives a blank line.

        With several sources, a line has a cell for each, and any of them may be empty.
        """
        decoding = checked(Decoding, {"beam": beam, "by_word": by_word})
        [beams] = self.stream([lines], source, target, via, decoding, vote=vote, calibrated=False)
        _warn_of_flags(beams)
        return [beam[0].text for beam in beams]

    def search(
        self,
        lines: Iterable[Line],
        source: Sources,
        target: str,
        via: Via = None,
        *,
        decoding: Decoding = GREEDY,
        first_line: int = 1,
        vote: bool = False,
        warn: bool = True,
    ) -> list[list[Hypothesis]]:
        """Each line's hypotheses, best first, or its samples.

        `first_line` numbers the lines, for warnings and for seeding their samples. With `vote`,
        the direct edge and every route through one pivot decide together. With `warn`, one
        warning counts the lines whose best hypothesis has `flags`.
        """
        [beams] = self.stream([lines], source, target, via, decoding, first_line, vote)
        if warn:
            _warn_of_flags(beams, first_line)
        return beams

    def link(
        self,
        lines: Iterable[Line],
        among: Iterable[str],
        source: Sources,
        target: str,
        via: Via = None,
    ) -> list[Hypothesis]:
        """For each line, the text `among` the given ones that it translates to, or an empty one.

        The lines are judged together, since a text is seldom the answer to two of them.
        """
        path = self._router.route(names := _names(source), target, via)
        inputs = [_input(row, path) for row in self._inputs.rows(lines, names)]
        among = list(among) if isinstance(among, Iterator) else among
        listed: dict[str, str] = {}  # as the run spells them, and as they were given
        for row, text in zip(self._inputs.rows(among, [target]), among, strict=True):
            listed |= {row[target]: text.strip()} if row and row[target] not in listed else {}
        if not listed:
            raise UserError("there are no lines to choose among")
        texts, spec = list(dict.fromkeys(filter(None, inputs))), self._router.spec
        taught = self._folder.info().supervision_ratio or spec.structured or spec.teachers
        translator = Translator(self._system, router=self._router)
        found = (
            Linking(translator, texts, list(listed), path, bool(taught)).answers() if texts else []
        )
        answers = dict(
            zip(texts, (replace(h, text=listed.get(h.text, "")) for h in found), strict=True)
        )
        return [answers.get(text, NONE) for text in inputs]

    def stream(
        self,
        chunks: Iterable[Iterable[Line]],
        source: Sources,
        target: str,
        via: Via = None,
        decoding: Decoding = GREEDY,
        first_line: int = 1,
        vote: bool = False,
        calibrated: bool = True,
    ) -> Iterator[list[Beam]]:
        """What `search` gives for each chunk of lines, as it comes. Words are translated once.

        A caller that reads no probability spares an older run the fitting by `calibrated=False`.
        """
        path = self._router.route(names := _names(source), target, via)
        decoding = _checked(decoding)
        if vote and (via is not None or decoding.samples):
            raise UserError("a vote takes every short route and their beams: no pivots or samples")
        if decoding.by_word and len(names) > 1:
            raise UserError("only a line from one source can be translated word by word")
        path = replace(path, pivots=()) if vote else path
        if via is None and not (vote or decoding.samples):
            path = self._router.default(path)
        system = self.calibrated if calibrated else self._system
        translator = Translator(system, decoding, self._router)
        blank = Hypothesis("", intermediate=("",) * (len(path.pivots) - path.is_vote))
        for lines in chunks:
            rows = dict(enumerate(self._inputs.rows(lines, names, first_line), first_line))
            if len(names) > 1:  # the cells of a row cannot be cut into parts that match
                self._inputs.check_lengths(rows.values(), first_line)
            filled = {number: row for number, row in rows.items() if row}
            inputs = [_input(row, path) for row in filled.values()]
            beams = translator.translate(inputs, path, list(filled), vote)
            by_line = dict(zip(filled, beams, strict=True))
            yield [by_line.get(number) or [blank] for number in rows]
            first_line += len(rows)

    def score(
        self,
        lines: Iterable[Line],
        translations: Iterable[str],
        source: Sources,
        target: str,
        via: Via = None,
        *,
        beam: int = 1,
    ) -> list[float]:
        """The log-probability of each given translation, summed over `beam` texts at a pivot."""
        path = self._router.route(names := _names(source), target, via)
        rows = self._inputs.rows(lines, names)
        given = self._inputs.rows(translations, [target])
        targets = [row.get(target, "") for row in given]
        if len(rows) != len(targets):
            raise UserError(f"there are {len(rows):,} lines but {len(targets):,} translations")
        self._inputs.check_lengths(pairs := list(map(dict.__or__, given, rows)))
        self._inputs.warn(pairs, "line")
        translator = Translator(self._system, checked(Decoding, {"beam": beam}), self._router)
        return translator.score([_input(row, path) for row in rows], targets, path)

    def evaluate(
        self,
        corpus: Any = "test",
        *,
        decoding: Decoding = GREEDY,
        bleu_tokenizer: str = "auto",
        routes: Iterable[str] | None = None,
    ) -> Report:
        """Scores on the run's `test` or `valid` rows, on a corpus block, or on rows in memory.

        `routes` names those to score, as `a-b-c` or `a+b-c`. By default they are every edge, and
        as many round trips and pivot routes as the budget allows.
        """
        rows, decoding = self._rows_to_score(corpus), _checked(decoding)
        for name, language in self._network.languages.items():
            most = language.options.max_length
            if long := sum(len(language.split(r[name][0])) > most for r in rows.rows if name in r):
                log.warning(f"{long:,} {name} texts have over {most} tokens; they still count")
        if routes is None:
            paths = self._router.scored_paths(covered_by(rows), every_edge=True)
        else:
            paths = [
                self._router.whole(Path.parse(text, self.languages)) for text in _names(routes)
            ]
            for path in paths:
                self._router.check(path)
        on_valid = isinstance(corpus, str) and corpus == "valid"
        system = self.validated if on_valid else self._system
        translator = Translator(system, decoding, self._router)
        training = self._folder.hashes(validated=on_valid)
        if not (scored := evaluate(translator, rows, paths, bleu_tokenizer, training=training)):
            raise UserError("nothing can be scored: no row has both ends of a route that can run")
        return as_report(scored)

    def fill(
        self, rows: Any, missing: str | Sequence[str] = (), *, every_cell: bool = True
    ) -> list[Guess]:
        """A guess for each gap of a table: each cell that holds a `missing` mark, or else is empty.

        `rows` is what a corpus takes as `rows`, or the path of a table. Without `every_cell`, a
        lemma gets only the forms that others of its kind have.
        """
        return self._filler(rows, _names(missing) or [""]).fill(every_cell)

    def ask(
        self, rows: Any, guesses: Sequence[Guess], most: int, missing: str | Sequence[str] = ()
    ) -> list[Guess]:
        """Of the guesses that `fill` made for these rows, those whose answers would tell most."""
        return self._filler(rows, _names(missing) or [""]).ask(guesses, most)

    def check(self, rows: Any, missing: str | Sequence[str] = ()) -> list[Guess]:
        """Guesses for the filled cells that their rows contradict, the likeliest mistake first."""
        return self._filler(rows, _names(missing)).check()

    def explain(
        self, rows: Any, guesses: Sequence[Guess], missing: str | Sequence[str] = ()
    ) -> list[Evidence]:
        """For each guess about these rows, its row aligned, and the others that support it."""
        return self._filler(rows, _names(missing)).explain(guesses)

    def advise(self, rows: int = 100, directions: str | Iterable[str] = ()) -> list[Advice]:
        """The pairs of languages, best first, by what so many more rows would gain.

        That is on the `directions`, each written as `a-b`, or else on the whole graph.
        """
        return ranked_pairs(self._folder, _count(rows), _names(directions))

    def to_translate(
        self, source: str, target: str, most: int = 100, texts: Iterable[str] | None = None
    ) -> list[tuple[str, Hypothesis]]:
        """Of the texts, or the run's own, those most worth translating, each with a guess."""
        self._router.check_languages([source], target)
        lines = unpaired_texts(self._folder, source) if texts is None else texts
        lines = (row.get(source, "") for row in self._inputs.rows(lines, [source]))
        translator = Translator(self.calibrated, Decoding(rerank=False), self._router)
        return chosen_texts(self._folder, translator, (source, target), lines, _count(most))

    def parsed(self, rows: Any, marks: Sequence[str]) -> ParsedTable:
        """Rows in memory, a table's path or an open sheet, with gaps that hold one of the marks."""
        if isinstance(rows, ParsedTable):
            return rows
        if isinstance(rows, str | PathLike):
            rows = open_sheet({"table": pathlib.Path(rows).expanduser()}, self._folder)
        if isinstance(rows, OpenSheet):
            return self._inputs.table(rows.sheet.table("".join(marks[:1])), rows.options, marks)
        [options] = readings({"rows": () if rows is None else rows}, self._training, self.languages)
        return self._inputs.table(read_rows(options, self.languages), options, marks)

    def to_dgl(self) -> Any:
        """The graph as a `dgl.DGLGraph`, whose node i is `languages[i]`.

        Edges have `grounded` and each metric of `results.json`, NaN where it was not measured.
        """
        return to_dgl(self.graph)

    def _filler(self, rows: Any, marks: Sequence[str]) -> Filler:
        """A run that has found the sets of its own rows finds those of any table, which is slow."""
        table, last = self.parsed(rows, marks), self._last_filler
        if not last or last.table != table:
            matched = self._folder.read("config.json").get("train", {}).get("match")
            teaching = saved_words(self._folder) if matched and self._folder.has(WORDS) else None
            last = Filler(self.calibrated, self._router, table, Sets(table, teaching))
        self._last_filler = last
        return last

    def _open(self, validated: bool = False) -> System:
        with torch.random.fork_rng([]):
            system = open_system(self._folder, self._trust_code, validated)
        return system.for_inference(self._device)

    @cached_property
    def validated(self) -> System:
        """The system to which the validation rows are new."""
        return self._open(validated=True) if self._folder.info().refitted else self._system

    @cached_property
    def calibrated(self) -> System:
        """The system with its curves. A run that has saved none fits them now, if it has rows."""
        calibration = self._system.calibration
        if calibration.curves or not self._folder.has("exams.json"):
            return self._system
        raw = replace(self.validated, calibration=Calibration())
        translator = Translator(raw, router=self._router)
        curves = calibrate(translator, self._folder.evaluation_set("valid"))
        return replace(self._system, calibration=replace(calibration, curves=curves))

    def _rows_to_score(self, corpus: Any) -> EvaluationSet:
        if isinstance(corpus, str):
            if corpus not in ("test", "valid"):
                raise UserError(unknown("split", corpus, ["test", "valid"]))
            if not (rows := self._folder.evaluation_set(corpus)).rows:
                raise UserError(
                    f"{self.path} was trained without a `split: {corpus}` corpus. "
                    "Name one, as in files.LANGUAGE=FILE for each language, or table=FILE."
                )
            return rows
        block = dict(corpus) if isinstance(corpus, Mapping) else {"rows": corpus}
        grouping, words = self._folder.grouping(), self._inputs.words
        parts = first_that_reads(
            readings(block, self._training, self.languages),
            lambda way: read_corpus("evaluation", way, self.languages, None, grouping, words),
        )
        tested = [replace(part, split="test") for part in parts]
        given = self._network.spec.given.values()
        report_seen(tested, self._folder.hashes(), self._network.languages, given)
        return EvaluationSet.of(parts)


def _checked(decoding: object) -> Decoding:
    if not isinstance(decoding, Decoding):
        raise UserError(f"expected a Decoding, as in Decoding(beam=5), not {decoding!r:.60}")
    return decoding


def _count(rows: object) -> int:
    if type(rows) is not int or rows < 1:
        raise UserError(f"expected a number of rows from 1, not {rows!r:.60}")
    return rows


def _names(given: Any) -> list[str]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _input(row: Mapping[str, str], path: Path) -> Input:
    return tuple(row.items()) if path.is_multi_source else row.get(path.sources[0], "")


def _warn_of_flags(beams: Sequence[Beam], first_line: int = 1) -> None:
    tally = Tally()
    for number, (best, *_) in enumerate(beams, first_line):
        tally.add(number, best.flags)
    tally.warn(" (`search` gives each one's flags)")
