import json

import numpy as np
import pytest
from scipy.stats import binom

from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.tokenizers import Words
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.evaluation import bootstrap, metrics
from sigmagraph.nn.symbols import Symbols

LANGUAGE = Language(LanguageOptions(), Words(), Vocabulary("ab"), 3)
OUTPUTS = ["a b", "a", "a b c", "x"]
REFERENCES = [["a  b"], ["a b"], ["a c", "a b d"], ["y"]]  # x and y are both unknown tokens


def test_metrics_by_hand():
    scored = metrics.Outputs(OUTPUTS, REFERENCES, LANGUAGE)
    assert metrics.sentence_accuracy(scored).value() == 1 / 4
    assert metrics.token_accuracy(scored).value() == (3 + 1 + 3 + 1) / (3 + 3 + 4 + 2)
    assert metrics.cer(scored).value() == (0 + 2 + 1 + 1) / (3 + 3 + 5 + 1)
    assert metrics.sentence_accuracy(metrics.Outputs(["b"], [["a", "b"]], LANGUAGE)).value() == 1
    assert metrics.edit_distance(scored).value() == (0 + 1 + 1 + 1) / 4


def test_the_interval_of_a_proportion_is_the_binomials():
    tally = metrics.Statistics(np.array([(row < 120, 1) for row in range(400)]))
    expected = np.array(binom.interval(0.95, 400, 0.3)) / 400
    assert bootstrap.intervals({"accuracy": tally})["accuracy"] == pytest.approx(
        expected, abs=0.008
    )


def test_bleu_and_chrf_equal_sacrebleus_command_line(unsure, command, process, tmp_path):
    source, first = (unsure.path.parent / f"exam.{name}" for name in ("latin", "digits"))
    second = tmp_path / "second"
    second.write_text("".join(line[2:] + ".\n" for line in first.read_text().splitlines()))
    translated = command("translate", unsure.path, "--from=latin", "--to=digits", "--input", source)
    for references in [first], [first, second]:
        files = f"files.latin={source}", f"files.digits=[{','.join(map(str, references))}]"
        ours = json.loads(command("evaluate", unsure.path, *files, "--json").out)
        ours = ours["routes"]["latin-digits"]
        peer = process(
            "sacrebleu", *references, "-m", "bleu", "chrf", "-w", 8, input=translated.out
        )
        for name, theirs in zip(["bleu", "chrf"], json.loads(peer.stdout), strict=True):
            assert 1 < ours[name] < 99
            assert ours[name] == pytest.approx(theirs["score"], abs=1e-6)
            assert ours["signatures"][name] == theirs["signature"]
            assert ours["intervals"][name][0] < ours[name] < ours["intervals"][name][1]


def test_teacher_forced_accuracy_against_scoring_each_position(unsure):
    network, hits = unsure._network, []
    sources, references = unsure._folder.evaluation_set("test").between("latin", "digits")
    for source, [reference] in zip(sources, references, strict=True):
        right = [*network.languages["digits"].encode(reference), 1]
        encoded = Symbols.of([network.languages["latin"].encode(source)])
        for place, token in enumerate(right):
            logits = (
                network.edges["latin", "digits"].force(encoded, Symbols.of([right[:place]])).logits
            )
            hits.append(logits[0, -1].argmax().item() == token)
    scores = unsure.evaluate()["routes"]["latin-digits"]
    assert scores["teacher_forced_token_accuracy"] == pytest.approx(np.mean(hits))
