import html

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fedbench.reports.document import Document
from fedbench.reports.formats.markdown import markdown
from fedbench.reports.tables.leaderboard import leaderboard
from fedbench.reports.view import View
from helpers import BASE, cells_of, row_of, shifted


def text_of(rows):
    return markdown(leaderboard(rows, View()))


def lines_of(rows):
    return [line[:4] for line in cells_of(text_of(rows))]


def test_a_table_by_hand():
    rows = BASE + shifted("good", [2, 3, 2, 3, 2.5]) + shifted("same", [1, -1, 1, -1, -0.1])
    assert lines_of(rows + shifted("central", [9], marks=["oracle"])) == [
        ["#", "Method", "Score", "vs fedavg"],
        ["1", "good", "72.5 ± 2.0", "+2.5 [+1.9, +3.1] *"],
        ["2", "fedavg", "70.0 ± 1.6", ""],
        ["3", "same", "70.0 ± 1.0", "+0.0 [-1.3, +1.2]"],
        ["-", "central (oracle)", "79.0", "+9.0"],
    ]


def test_a_failed_run_is_named_and_never_counts_as_zero():
    rows = [
        *BASE[:2],
        row_of("fedavg", 2, None, status="failed"),
        row_of("x", 0, None, status="failed"),
    ]
    assert [line[:3] for line in lines_of(rows)[1:]] == [
        ["-", "fedavg", "71.0 ± 1.4†"],
        ["-", "x", "failed"],
    ]
    assert "fedavg: of 3 seeds, 1 failed." in text_of(rows)
    assert "x: of 3 seeds, 1 failed, 2 not run." in text_of(rows)


def test_methods_that_lack_the_same_runs_share_a_note():
    text = text_of([*BASE[:3], row_of("x", 0, 60), row_of("y", 0, 50)])
    assert "x and y: of 3 seeds, 2 not run." in text
    assert "Ranks compare the seed 0." in text


def test_the_ranking_leaves_out_a_setting_that_hides_the_classes():
    rows = BASE + shifted("a", [1] * 5)
    for noise, gain, hidden in (
        ("pair:0.1", 1, False),
        ("pair:0.2", -1, False),
        ("pair:0.5", -1, True),
    ):
        changes = {"noise": noise, "hidden_classes": hidden}
        rows += shifted("fedavg", [0] * 5, **changes) + shifted("a", [gain] * 5, **changes)
    assert [(line[1], line[3]) for line in lines_of(rows)[1:3]] == [("a", "67"), ("fedavg", "33")]
    assert text_of(rows).count("Not ranked") == 1


def test_a_method_that_lacks_a_setting_has_no_place():
    rows = BASE + shifted("a", [2] * 5) + shifted("b", [1] * 5) + shifted("c", [2] * 5)
    rows += shifted("fedavg", [0] * 5, noise="pair:0.1") + shifted("a", [1] * 5, noise="pair:0.1")
    assert [[*line[:2], line[-1]] for line in cells_of(text_of(rows))[1:5]] == [
        ["1", "a", "2"],
        ["-", "c", "1"],
        ["-", "b", "1"],
        ["2", "fedavg", "2"],
    ]


def test_a_title_names_a_setting_that_differs_beside_the_attack():
    text = text_of(BASE + shifted("a", [1] * 5, settings={"attack": "ipm", "rounds": 5}))
    assert "attack ipm, rounds 5\n" in text


def test_other_budgets_get_their_own_table():
    text = text_of(BASE + shifted("a", [1] * 5, settings={"rounds": 5}))
    assert "10 clients, rounds 100\n" in text
    assert "10 clients, rounds 5\n" in text
    assert "[+" not in text


@given(st.text(alphabet="ab_*|<>[]()`\\&;#~=!$", min_size=1, max_size=8))
def test_a_name_stays_text(name):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(text_of([row_of(name)]))
    assert f">{html.escape(name)}</td>" in page


@given(st.text(alphabet="ab1._*|<>[]()`\\&#~=+-", min_size=1, max_size=8))
def test_a_name_stays_text_in_headings_and_notes(name):
    rows = [row_of(name, status="failed", score=None, dataset=name)]
    page = MarkdownIt().enable(["table", "strikethrough"]).render(text_of(rows))
    assert f"<h2>{html.escape(name)}, noise" in page
    assert f"<li>{html.escape(name)}: of 1 seed" in page


def test_a_wide_table_fits_100_columns_and_keeps_its_marks():
    marks = ["shares data", "reconstruction"]
    full = {"bytes_up": 10**9, "bytes_down": 10**9, "seconds": 123, "score_last": 50}
    text = text_of(BASE + shifted("fedgnn", [-12, -13, -15, -11, -14], marks=marks, **full))
    assert max(map(len, text.splitlines())) <= 100
    assert [line[1] for line in cells_of(text)] == ["Method", "fedavg", "fedgnn ᵃᵇ"]
    assert "ᵃ reconstruction; ᵇ shares data" in text


def test_a_line_may_start_with_a_signed_number_but_not_with_a_bullet():
    document = Document(title="T", tables=[], paragraphs=["-2.2 points", "- points"])
    assert markdown(document).split("\n\n")[1:] == ["-2.2 points", "\\- points\n"]
