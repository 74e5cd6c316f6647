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
    assert metrics.token_error_rate(scored).value() == (0 + 1 + 1 + 1) / (2 + 2 + 3 + 1)


def one_row(output, reference, bleu_tokenizer="auto", **options):
    language = Language(LanguageOptions(**options), Words(), Vocabulary(""), 3)
    return metrics.Outputs([output], [[reference]], language, bleu_tokenizer)


def test_the_phone_error_rate_counts_phones_and_not_letters():
    assert metrics.token_error_rate(one_row("K AE T", "S K AE T")).value() == 1 / 4


@pytest.mark.parametrize(
    ("output", "reference", "lowercase", "signature"),
    [
        ("wir sehen den fluss", "Wir sehen den Fluss", True, "case:lc|eff:no|tok:13a"),
        ("ılık bir ilk gün", "Ilık bir İlk gün", "turkish", "case:lc"),
        ("un caf\xe9 au lait", "un cafe\u0301 au lait", False, "case:mixed"),
        ("明天会下雨", "明天会下雨", False, "tok:zh"),
        ("あしたは雨です", "あしたは雨です", False, "tok:char"),
        ("พรุ่งนี้ฝนตก", "พรุ่งนี้ฝนตก", False, "tok:char"),
    ],
)
def test_a_right_output_scores_in_full(output, reference, lowercase, signature):
    scored = one_row(output, reference, lowercase=lowercase)
    assert metrics.bleu(scored).value() == pytest.approx(100)
    assert metrics.chrf(scored).value() == pytest.approx(100)
    assert signature in metrics.bleu(scored).signature
    assert (metrics.sentence_accuracy(scored).value(), metrics.cer(scored).value()) == (1, 0)


def test_bleu_is_left_out_with_the_reason(unsure, command, tmp_path):
    with pytest.raises(metrics.Unsuited, match="--bleu-tokenizer zh"):
        metrics.bleu(one_row("明天会下雨", "明天会下雨", "13a"))
    (tmp_path / "short.tsv").write_text("latin\tdigits\na b\t1 2\n")
    asked = "evaluate", unsure.path, "table=short.tsv", "--route=latin-digits"
    scores = json.loads(command(*asked, "--json").out)["routes"]["latin-digits"]
    assert "bleu" not in scores
    assert "too short" in scores["notes"]["bleu"]
    assert "BLEU is left out" in command(*asked).out


def test_line_breaks_and_indentation_count_but_other_spacing_does_not():
    code = "for x in y:\n  f(x)\ng()"
    outputs = "for x  in y: \r\n  f(x)\ng()", "for x in y:\n  f(x)\n  g()", "for x in y: f(x) g()"
    assert [metrics.sentence_accuracy(one_row(o, code)).value() for o in outputs] == [1, 0, 0]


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
