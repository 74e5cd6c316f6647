"""XLIFF as its 1.2 and 2.x specifications define it. The expected rows are worked by hand."""

from pathlib import Path

import pytest

from sigmagraph.data.io.formats.translation_memory import read_tmx, read_xliff
from sigmagraph.data.io.grid import ReaderOptions


def rows(content, reader=read_xliff):
    Path("t").write_text(content, encoding="utf-8")
    return [
        " = ".join(f"{tag}:{text.strip()}" for tag, [text] in row.items() if text.strip())
        for row in reader(Path("t"), ReaderOptions()).read()
    ]


def version_1(unit, attributes=""):
    return rows(f"""<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
        <file source-language="en" target-language="de"><body><group {attributes}>
        <trans-unit id="1">{unit}</trans-unit></group></body></file></xliff>""")


def version_2(unit, attributes=""):
    return rows(f"""<xliff version="2.1" xmlns="urn:oasis:names:tc:xliff:document:2.0"
        srcLang="en" trgLang="de"><file id="f" {attributes}><unit id="1">{unit}</unit>
        </file></xliff>""")


def test_segments_are_rows_and_deleted_text_is_gone():
    assert version_1(
        """<source>A dog. It runs.</source>
        <seg-source><mrk mtype="seg" mid="1">A dog.</mrk> <mrk mtype="seg" mid="2">It runs.</mrk>
        </seg-source><target><mrk mtype="seg" mid="2"/> <mrk mtype="seg" mid="1">Ein <mrk
        mtype="x-sdl-deleted">Kater</mrk><mrk mtype="x-sdl-added">Hund</mrk>.</mrk></target>"""
    ) == ["en:A dog. = de:Ein Hund.", "en:It runs."]


def test_a_target_without_segments_translates_the_whole_source():
    unit = """<source>A. B.</source><seg-source><mrk mtype="seg" mid="1">A.</mrk>
        <mrk mtype="seg" mid="2">B.</mrk></seg-source><target>C.</target>"""
    assert version_1(unit) == ["en:A. B. = de:C."]
    partly = unit.replace("C.", '<mrk mtype="seg" mid="1">C.</mrk> D.')
    assert version_1(partly) == ["en:A. B. = de:C. D."]


def test_a_copy_that_still_needs_work_is_no_translation():
    unit = '<source>dog</source><target state="needs-adaptation">dog</target>'
    assert version_1(unit) == ["en:dog"]


@pytest.mark.parametrize(
    ("attributes", "translated"),
    [
        ("", True),
        ('state="final"', True),
        ('state="needs-review-translation"', True),
        ('state="new"', False),
        ('state="needs-l10n"', False),
        ('state-qualifier="fuzzy-match"', False),
        ('state="signed-off" state-qualifier="fuzzy-match"', True),
        ('equiv-trans="no"', False),
    ],
)
def test_states_of_version_1(attributes, translated):
    unit = f"<source>dog</source><target {attributes}>Hund</target>"
    assert version_1(unit) == ["en:dog" + " = de:Hund" * translated]


@pytest.mark.parametrize(
    ("state", "target", "row"),
    [
        ('state="initial"', "Hund", "en:dog"),
        ('state="reviewed"', "dog", "en:dog = de:dog"),
        ("", "Hund", "en:dog = de:Hund"),
        ("", "dog", "en:dog"),
    ],
)
def test_states_of_version_2(state, target, row):
    unit = f"<segment {state}><source>dog</source><target>{target}</target></segment>"
    assert version_2(unit) == [row]


def test_what_is_not_to_be_translated_is_no_row():
    sides = "<source>KEY</source><target>KEY_1</target>"
    assert version_1(sides, 'translate="no"') == []
    assert version_2(f"<segment>{sides}</segment>", 'translate="no"') == []


def test_a_side_s_own_language_counts():
    unit = '<source>cat</source><target xml:lang="fr">chat</target>'
    assert version_1(unit) == ["en:cat = fr:chat"]


def test_a_file_does_not_inherit_the_language_of_the_one_before():
    unit = "<body><trans-unit><source>a</source><target>b</target></trans-unit></body>"
    files = f'<file source-language="en" target-language="de">{unit}</file>'
    files += f'<file source-language="en">{unit}</file>'
    assert rows(f"<xliff>{files}</xliff>") == ["en:a = de:b", "en:a = target:b"]


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ('<x id="1" ctype="lb"/>', " "),
        ('<x id="1" equiv-text="-"/>', "-"),
        ('<x id="1" equiv-text="&lt;b>"/>', ""),
        ('<ph id="1">&lt;br/></ph>', " "),
        ('<bpt id="1">&lt;b></bpt>', ""),
    ],
)
def test_a_code_reads_as_its_plain_equivalent(code, text):
    assert version_1(f"<source>a{code}b</source>") == [f"en:a{text}b"]


def test_the_codes_and_matches_of_version_2():
    unit = """<m:matches xmlns:m="urn:oasis:names:tc:xliff:matches:2.0"><m:match ref="#s">
        <source>other</source><target>andere</target></m:match></m:matches>
        <originalData><data id="d">&lt;br/></data></originalData>
        <segment id="s"><source>a<ph id="1" dataRef="d"/>b</source>
        <target>c<cp hex="00E4"/></target></segment><ignorable><source>-</source></ignorable>"""
    assert version_2(unit) == ["en:a b = de:cä"]


def test_a_footnote_is_a_row_of_its_own():
    variants = (
        f'<tuv xml:lang="{tag}"><seg>{text}<ph x="1">&lt;fn><sub>{note}</sub></ph></seg></tuv>'
        for tag, text, note in [("en", "dog", "big"), ("de", "Hund", "groß")]
    )
    content = f"<tmx><body><tu>{''.join(variants)}</tu></body></tmx>"
    assert rows(content, read_tmx) == ["en:dog = de:Hund", "en:big = de:groß"]
