"""A command replaces only what it wrote and nobody has changed, and writes all of it or nothing."""

import os
import shutil
from pathlib import Path

import pytest
from toys import cognate_rows, disk_with_room, write_table


@pytest.fixture(params=["fill", "fill xlsx", "inspect", "compare", "init"])
def writes(request, word_list):
    """A command line, and a file that it writes."""
    run = shutil.copytree(word_list.path, "run")
    write_table("t.tsv", [row | {"North": ""} for row in cognate_rows(3)] + cognate_rows(9, 1))
    line, out = {
        "fill": (["fill", run, "t.tsv", "--out=o.csv"], "o.csv"),
        "fill xlsx": (["fill", run, "t.tsv", "--out=o.xlsx"], "o.xlsx"),
        "inspect": (["inspect", run], "run/inspect.html"),
        "compare": (["compare", run], "compare.csv"),
        "init": (["init", "t.tsv"], "t.yaml"),
    }[request.param]
    return line, Path(out)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_only_its_own_unchanged_file_is_replaced(writes, command):
    line, out = writes

    def is_refused():
        before, result = files(), command(*line)
        return (result.code, files()) == (2, before) and f"{out} is left as it is" in result.err

    out.write_text("my only copy")
    assert is_refused()
    assert command(*line, "--force").code == 0 and b"my only" not in out.read_bytes()
    out.chmod(0o600)
    assert command(*line).code == 0 and out.stat().st_mode & 0o777 == 0o600

    before, times = files(), out.stat()
    with disk_with_room(len(before[out]) // 2):
        result = command(*line)
    assert (result.code, "cannot be written" in result.err, files()) == (2, True, before)

    out.write_bytes(before[out][:-1] + b"!")  # an edit that neither size nor time shows
    os.utime(out, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert is_refused()


def test_another_command_s_file_a_copy_and_a_link_are_not_its_own(word_list, command):
    write_table("t.tsv", [row | {"North": ""} for row in cognate_rows(3)])
    fill = "fill", word_list.path, "t.tsv", "--out"
    assert command(*fill, "o.tsv").code == 0
    shutil.copy("o.tsv", "kept.tsv")
    Path("link.tsv").symlink_to("elsewhere")
    assert command("inspect", word_list.path, "--out", "o.tsv").code == 2
    assert command(*fill, "kept.tsv").code == command(*fill, "link.tsv").code == 2
    assert command(*fill, "t.tsv", "--force").code == 2
    assert command(*fill, "link.tsv", "--force").code == 0 and not Path("elsewhere").exists()
