"""Needs nothing but pytest, so that it can run on every supported Python."""

import ast
import json
from hashlib import sha256

import pytest

from fedbench.plugins.syntax import outline

# What Python 3.12 and 3.13 parse, dump or unparse in another way than 3.11
SOURCE = r"""
class A(B, key=1):
    def f(self, a, /, b=None, *, c, d=()):
        return f"{a}/{b.rpartition('/')[2]}" "x" f"{c!r:>{d}}" f"{a=}" f"{b:}" f"" u"y"

async def g(x: int = 0) -> "None":
    with a as (b, c), d:
        yield [*x, {**x, 1: 2}, lambda: -1e100j, b"\0", "\U0001fae8", x[1:, ..., (2, 3)]]
    match x:
        case None | [1, *_] if not x:
            del x
"""


def digest(source):
    return sha256(json.dumps(outline(ast.parse(source))).encode()).hexdigest()[:16]


def test_every_python_gives_one_outline():
    assert digest(SOURCE) == "6194617284ef6e0c"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("x = 1", "x = 1.0"),
        ("x = 1", "x = True"),
        ("x = 1", "x = '1'"),
        ("x = None", "x = ()"),
        ("f(a, b)", "f(a)(b)"),
        ("f'{a}b'", "f'b{a}'"),
        ("f'{a}'", "f'{a!r}'"),
        ("f'{a:3}'", "f'{a:4}'"),
        ("x[a:]", "x[:a]"),
        ("def f(*, a=1, b): pass", "def f(*, a, b=1): pass"),
        ("if a: b\nc", "if a: b; c"),
    ],
)
def test_outdated_has_another_outline(one, other):
    assert digest(one) != digest(other)


@pytest.mark.parametrize("call", ["param", "fedbench.param"])
def test_a_parameters_description_is_prose_and_its_default_is_not(call):
    plain = digest(f"mu = {call}(1, minimum=0)")
    assert digest(f"mu = {call}(1, doc='the weight', minimum=0)") == plain
    assert digest(f"mu = {call}(2, doc='the weight', minimum=0)") != plain


def test_another_functions_doc_is_code():
    assert digest("embed(doc='one')") != digest("embed(doc='other')")
