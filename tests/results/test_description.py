import tomllib

import tomli_w
from hypothesis import given
from hypothesis import strategies as st

from fedbench.results.description import Description, Heading


@given(st.text("#'\"\\\n a"), st.text("#'\"\\ a"), st.booleans())
def test_a_rewritten_suite_keeps_its_comments_and_takes_none_from_a_string(
    tmp_path_factory, title, remark, multiline
):
    folder = tmp_path_factory.mktemp("suite")
    heading = tomli_w.dumps({"title": title}, multiline_strings=multiline).rstrip()
    (folder / "suite.toml").write_text(f"#{remark}.\n{heading}  # two\nmethods = '#'  # three")
    text = Description(folder).suite_with([{"methods": "aura"}], Heading())
    assert text.startswith(f"#{remark}.\n# two\n# three\nformat = 1\n")
    grids = [{"methods": "#"}, {"methods": "aura"}]
    assert tomllib.loads(text) == {"format": 1, "title": title, "grid": grids}
