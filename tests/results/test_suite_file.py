import codecs
import tomllib

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

from fedbench.results.suite_file import SuiteFile, SuiteHeader
from fedbench.text import read_toml, toml_text

NEW = {"methods": ["aura"], "lr": 1e-5}


def extended(folder, text, heading):
    (folder / "suite.toml").write_text(text)
    return SuiteFile(folder).suite_with([NEW], heading)


@given(st.text("#'\"\\\n a"), st.text("#'\"\\ a"), st.booleans())
def test_a_rewritten_suite_keeps_its_comments_and_takes_none_from_a_string(
    tmp_path_factory, title, remark, multiline
):
    quoted = tomlkit.string(f"{title}.", multiline=multiline).as_string()
    head = f"#{remark}.\ntitle = {quoted}  # two\n"
    text = extended(
        tmp_path_factory.mktemp("suite"), f"{head}methods = '#'  # three", SuiteHeader()
    )
    assert text.startswith(f"{head}format = 2\n")
    assert "[[grid]]\nmethods = '#'  # three\n" in text
    grids = [{"methods": "#"}, NEW]
    assert tomllib.loads(text) == {"format": 2, **tomllib.loads(head), "grid": grids}


@pytest.mark.parametrize(
    "grids",
    [
        "",
        "[grid]\nmethods = 'a'",
        "grid.methods = 'a'",
        "grid = {methods = 'a'}",
        "grid = [{methods = 'a'}, {seeds = 2}]",
        "[[grid]]\nmethods = 'a'\n[tolerances]\na = 1\n[[grid]]\nseeds = 2",
    ],
)
def test_a_key_for_all_grids_does_not_reach_one_that_is_added(tmp_path, grids):
    text = extended(tmp_path, f"seeds = 5\nshared = true\n{grids}", SuiteHeader(title="New"))
    before = SuiteFile(tmp_path).grids
    (tmp_path / "suite.toml").write_text(text)
    after = SuiteFile(tmp_path)
    assert (after.grids, after.heading.title) == ([*before, NEW], "New")


def test_new_labels_join_the_old_and_their_comments(tmp_path):
    old = '[labels]\n# as in the paper\na = "A"  # short\n'
    text = extended(tmp_path, old, SuiteHeader(labels={"b:x=1": "B"}))
    assert f'{old}"b:x=1" = "B"\n' in text


@given(st.dictionaries(st.text(), st.text() | st.lists(st.text(), max_size=30), max_size=3))
def test_any_names_and_texts_read_back(table):
    assert tomllib.loads(toml_text({"table": table})) == {"table": table}


@pytest.mark.parametrize("content", [b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE])
def test_an_empty_file_is_read_without_a_warning(content, tmp_path, caplog):
    (path := tmp_path / "suite.toml").write_bytes(content)
    assert (read_toml(path), caplog.messages) == ({}, [])
