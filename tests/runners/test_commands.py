"""Translating and evaluating with trained runs."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from toys import write_graph

import sigmagraph
from sigmagraph import UserError

LATIN_GREEK = "--from", "latin", "--to", "greek"


def lines(*texts):
    Path("in.txt").write_text("".join(text + "\n" for text in texts), encoding="utf-8")
    return "--input", "in.txt"


def test_an_edge_without_pairs_is_learned_through_the_others(trained, unsure):
    scores = trained.evaluate()["routes"]
    assert len(scores) == 6 + 6 + 2  # edges, pivot routes and votes
    assert min(each["sentence_accuracy"] for each in scores.values()) > 0.9
    assert trained.translate(["cafe"], "latin", "greek", via=[]) == ["γαζε"]
    scores = unsure.evaluate()["routes"]
    assert {name for name, each in scores.items() if not each["grounded"]} == {
        "latin-greek",
        "greek-latin",
    }
    assert {name for name in scores if name.count("-") > 1} == {
        "latin-digits-greek",
        "greek-digits-latin",
    }


def test_one_line_out_for_each_line_in(trained, process):
    given = "\ufeffcafe\r\n\n  \nab\u2028c\rd\n" + "a" * 300 + "\nbad"
    result = process("runners.translate", trained.path, *LATIN_GREEK, input=given)
    out = result.stdout.split("\n")
    assert (result.returncode, len(out), out[:3], out[5:]) == (0, 7, ["γαζε", "", ""], ["βαδ", ""])
    assert "its sentences or pieces (line 5)" in result.stderr


def test_each_line_is_answered_before_the_next_is_given(trained):
    line = [sys.executable, "-m", "runners.translate", str(trained.path), *LATIN_GREEK]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(line, encoding="utf-8", **pipes) as translator:
        for text, expected in ("cafe", "γαζε"), ("bad", "βαδ"):
            print(text, file=translator.stdin, flush=True)
            assert translator.stdout.readline() == expected + "\n"
        translator.stdout.close()  # as `| head` does
        print("abc", file=translator.stdin, flush=True)
        route, notice = translator.stderr.read().splitlines()
        assert route == "route: latin-greek" and "untested" in notice


def test_unknown_tokens_are_named_once(trained, command):
    said = command("translate", trained.path, *LATIN_GREEK, *lines("cafe", "Cafe", "xyz")).err
    assert (said.count("warning"), "'C' as 'c' (line 2)" in said) == (1, True)


def test_pivots_can_be_shown(trained, command):
    request = "translate", trained.path, *LATIN_GREEK, "--via", "digits", *lines("cafe")
    shown = command(*request, "--show-route")
    assert (shown.out, shown.err) == ("3 1 6 5\tγαζε\n", "route: latin-digits-greek\n")
    record = json.loads(command(*request, "--n-best", 3).out)
    assert (record["route"], record["intermediate"]) == ("latin-digits-greek", ["3 1 6 5"])
    scores = [each["score"] for each in record["hypotheses"]]
    assert (len(scores), scores) == (3, sorted(scores, reverse=True))


@pytest.mark.parametrize("search", [[], ["--n-best", 3], ["--samples", 2, "--seed", 4]])
def test_output_is_the_same_at_any_batch_size(unsure, command, search):
    exam = unsure.path.parent / "exam.latin"
    request = "translate", unsure.path, *LATIN_GREEK, "--json", "--input", exam, *search
    [out] = {command(*request, "--batch-size", size).out for size in (1, 7, 100)}
    assert [json.loads(line)["source"] for line in out.splitlines()] == exam.read_text().split()


def test_scoring_a_translation_gives_its_log_probability(unsure, command):
    request = "translate", unsure.path, "--from=latin", "--to=digits", *lines("cafe", "bad")
    found = [json.loads(line) for line in command(*request, "--json").out.splitlines()]
    Path("given").write_text("".join(each["translation"] + "\n" for each in found))
    scores = map(float, command(*request, "--score", "given").out.split())
    assert list(scores) == pytest.approx([each["log_prob"] for each in found], abs=1e-5)


def test_an_ungrounded_edge_is_never_used_silently(unsure, command):
    request = "translate", unsure.path, *LATIN_GREEK, *lines("cafe")
    assert command(*request).err.startswith("route: latin-digits-greek\n")
    assert "latin-greek is not grounded" in command(*request, "--direct").err


def test_a_pivot_is_the_default_route_only_if_it_is_clearly_better(trained):
    copy = shutil.copytree(trained.path, Path("copy"))
    info = json.loads((copy / "run.json").read_text())
    assert set(info["validation"]) == {
        *("latin-digits", "latin-greek-digits", "digits-latin", "digits-greek-latin")
    }
    for direct, pivot, p_value, expected in (
        (0.5, 0.6, 0.01, 3),
        (0.5, 0.6, 0.2, 2),
        (0.6, 0.6, 0, 2),
    ):
        info["validation"]["latin-digits"]["score"] = direct
        info["validation"]["latin-greek-digits"] |= {"score": pivot, "p_value": p_value}
        (copy / "run.json").write_text(json.dumps(info))
        assert len(sigmagraph.load(copy).route("latin", "digits")) == expected
    assert trained.route("latin", "greek") == ("latin", "greek")  # nothing measured: the shortest


def test_a_run_stands_alone_and_its_advice_works(config, command, tmp_path):
    graph = write_graph(tmp_path, config)
    result = command("train", graph, "routes=latin-digits", "out=it's here")
    assert (result.code, "step      6/6" in result.err) == (0, True)
    advice = shlex.split(next(line for line in result.out.splitlines() if " translate " in line))
    assert command(*advice[5:], *lines(advice[2])).code == 0

    saved = json.loads(Path("it's here/results.json").read_text())
    moved = Path("it's here").rename("moved")
    for file in filter(Path.is_file, tmp_path.iterdir()):
        file.unlink()
    assert json.loads(command("evaluate", moved, "--json").out)["routes"] == saved["routes"]
    unreachable = command("translate", moved, *LATIN_GREEK)
    assert (unreachable.code, "'greek' is unreachable from 'latin'" in unreachable.err) == (2, True)


def test_new_test_rows_from_a_table(trained, command):
    Path("new.csv").write_text(
        "Word;Greek;Also\ncafe;γαζε;\nbad;no;βαδ\nfed;no;\n", encoding="utf-8"
    )
    request = "table=new.csv", "columns.latin=Word", "columns.greek=[Greek,Also]"
    scores = json.loads(command("evaluate", trained.path, *request, "--json").out)["routes"]
    assert scores["latin-greek"]["sentence_accuracy"] == pytest.approx(2 / 3)
    assert "latin-digits" not in scores
    assert "nrefs:var" in command("evaluate", trained.path, *request).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--from=latin", "--to=grek"], "did you mean 'greek'"),
        (["--from=latin", "--to=latin"], "needs a pivot"),
        ([*LATIN_GREEK, "--via", "latin"], "no edge latin -> latin"),
        ([*LATIN_GREEK, "--beam=0"], "beam"),
        ([*LATIN_GREEK, "--beam=2", "--n-best=3"], "at most --beam"),
        ([*LATIN_GREEK, "--temperature=2"], "--samples"),
        ([*LATIN_GREEK, "--input=gone"], "gone: no such file"),
    ],
)
def test_mistaken_requests(trained, command, arguments, words):
    result = command("translate", trained.path, *arguments)
    assert (result.code, result.out, words in result.err) == (2, "", True)


@pytest.mark.parametrize("name", ["run.json", "config.json", "languages.json", "model.safetensors"])
def test_a_damaged_run_is_named(trained, name):
    file = shutil.copytree(trained.path, Path("copy")) / name
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(UserError, match=name):
        sigmagraph.load("copy")


def test_help_imports_nothing_heavy():
    script = (
        "import sys, runners.cli\n"
        "for command in [], *([name] for name in runners.cli.COMMANDS):\n"
        "    try: runners.cli.main([*command, '--help'])\n"
        "    except SystemExit as end: assert end.code == 0\n"
        "assert not {'torch', 'mlflow', 'hydra', 'numpy'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_opening_a_run_and_translating_import_nothing_that_they_do_not_need(trained):
    heavy = {"mlflow", "hydra", "matplotlib", "scipy.special", "scipy.sparse", "scipy.linalg"}
    script = (
        "import sys, runners.cli\n"
        f"runners.cli.main(['translate', {str(trained.path)!r}, '--from=latin', '--to=digits'])\n"
        f"print(sorted({heavy} & set(sys.modules)))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], input="abc\n", text=True)
    assert output.splitlines()[1:] == ["[]"]


def test_a_user_s_modules_do_not_stand_in_for_ours(process):
    for name in "languages.py", "graphs.py":
        Path(name).write_text("raise SystemExit('the wrong module')")
    result = process("runners.train", "weak_parsing", "--dry-run")
    assert result.returncode == 0 and "question-program-answer" in result.stdout
