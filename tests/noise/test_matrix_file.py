import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedbench import InputError
from fedbench.testing.federations import small_job
from fedbench_noise._matrix_file import read_matrix
from fedbench_noise.matrix import Matrix
from helpers import own_graph

PLAIN = "0,1,0\n0.25,0.75,0\n0.1,0.2,0.7\n"
MATRIX = np.array([[0, 1, 0], [0.25, 0.75, 0], [0.1, 0.2, 0.7]])
NAMED = "true,café,b,c\ncafé,0,1,0\nb,0.25,0.75,0\nc,0.1,0.2,0.7\n"
FORMS = {
    "plain": PLAIN.encode(),
    "byte-order mark and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".", ",").encode(),
    "quoted decimal commas": b'0,1,0\n"0,25","0,75",0\n"0,1","0,2","0,7"',
    "tabs in UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "spaces and a comment": b"# by numpy\n" + PLAIN.replace(",", "  ").encode(),
    "percentages": b"0%,100%,0%\n25%,75 %,0%\n10%,20%,70%",
    "names in Windows-1252": NAMED.encode("cp1252"),
    "a title, empty rows and stray spaces": b"Noise, 2026\n,,,\n\n"
    + NAMED.replace(",", " , ").encode(),
    "shuffled columns": b"c,a,true,b,note\n0,0,a,1,x\n0,0.25,b,0.75,\n0.7,0.1,c,0.2,y",
    "pandas": b",0,1,2\n0,0,1,0\n1,0.25,0.75,0\n2,0.1,0.2,0.7\n",
    "pandas without its index": b"0,1,2\n" + PLAIN.encode(),
    "an empty first and last column": b",0,1,0,\n,0.25,0.75,0,\n,0.1,0.2,0.7,\n",
}


def read(folder, content):
    (folder / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_matrix(folder / "t.csv").to_numpy()


@pytest.mark.parametrize("form", FORMS)
def test_however_it_was_saved(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == pytest.approx(MATRIX)


@pytest.mark.parametrize("header", ["", "0,1\n"])
def test_a_first_row_that_looks_like_numbering(tmp_path, header):
    assert read(tmp_path, header + "0,1\n1,0\n").tolist() == [[0, 1], [1, 0]]


def test_rounded_rows_are_rescaled(tmp_path):
    assert read(tmp_path, "0.33,0.33,0.33\n" * 3) == pytest.approx(np.full((3, 3), 1 / 3))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "holds no matrix"),
        ("0.5,0.5\n0.5,0.4\n", "line 2 sums to 0.9"),
        ("0.5,0.5\n\n0.5,0.25,0.25\n", "line 3 has 3 values, but there are 2 rows"),
        ("0.5,0.5,0\n0.5,0.5,0\n", "3 values, but there are 2 rows"),
        ("80,20\n20,80\n", "line 1: '80' is not a probability"),
        ("0.5,0.5\n1.5,-0.5\n", "line 2: '1.5'"),
        ("0.5,0.5\nnan,x\n", "line 2: 'nan'"),
        ("0.5,x\n0.5,0.5\n", "line 1: 'x'"),
        ("#DIV/0!,0.5\n0.5,0.5\n", "line 1: '#DIV/0!'"),
        (b"PK\x03\x04\0\0", "not a text file"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


@given(st.text(alphabet='01.,;\t"a%# \n', max_size=25))
def test_any_text_gives_a_transition_matrix_or_a_message(tmp_path_factory, text):
    try:
        matrix = read(tmp_path_factory.getbasetemp(), text)
    except InputError:
        return
    assert matrix.sum(axis=1) == pytest.approx(np.ones(matrix.shape[1]))


def test_the_size_must_fit_the_graph_and_the_key_follows_the_content(tmp_path):
    def key(folder, content):
        (tmp_path / folder).mkdir()
        read(tmp_path / folder, content)
        return small_job("fedavg", noise=f"matrix:{tmp_path / folder}/t.csv").row.key

    assert key("a", PLAIN) == key("b", PLAIN) != key("c", PLAIN.replace("0,1,0", "1,0,0"))
    with pytest.raises(InputError, match="2 by 2, but the graph has 3 classes"):
        key("d", "1,0\n0,1")


@pytest.mark.parametrize(
    "content",
    [
        "true,stays,leaves\nstays,1,0\nleaves,0.4,0.6",
        "true,leaves,stays\nstays,0,1\nleaves,0.6,0.4",
        "Stays,Leaves\n1,0\n0.4,0.6",
        "stays,1,0\nleaves,0.4,0.6",
        ",1,0\n1,1,0\n0,0.4,0.6",
        "0.6,0.4\n0,1",
    ],
)
def test_names_say_which_class_gets_the_noise(tmp_path, content):
    graph = own_graph(tmp_path, label=["stays", "leaves"])
    read(tmp_path, content)
    chances = Matrix(file=tmp_path / "t.csv").probabilities(graph, None)
    assert (graph.class_names, chances.tolist()) == (("leaves", "stays"), [[0, 1], [0.6, 0.4]])


def test_names_that_the_graph_lacks_are_refused(tmp_path):
    read(tmp_path, "true,cat,dog\ncat,1,0\ndog,0.4,0.6")
    with pytest.raises(InputError, match="names the classes cat, dog, but the graph has a, b"):
        Matrix(file=tmp_path / "t.csv").probabilities(own_graph(tmp_path), None)
