"""What a Python file says, apart from its prose and layout, in one form on every Python.

`ast.dump` and `ast.unparse` will not do: their text changes between versions.
"""

import ast
from itertools import groupby

CREDITS = ("citation", "departures", "licence", "paper_name")
PARAMETERS = ("param", "fedbench.param")
"""The calls whose `doc` is prose."""


def outline(node: object) -> object:
    """A syntax tree as lists and texts. Empty fields, such as a newer Python adds, are left out."""
    if isinstance(node, list):
        return [outline(each) for each in node if not _is_prose(each)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *filter(None, _pieces(node))]
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Call) and ast.unparse(node.func) in PARAMETERS:
        node = ast.Call(node.func, node.args, [each for each in node.keywords if each.arg != "doc"])
    parts = ((name, outline(value)) for name, value in ast.iter_fields(node))
    return [type(node).__name__, {name: part for name, part in parts if part not in (None, [])}]


def _pieces(text: ast.JoinedStr) -> list[object]:
    """Versions differ in where they cut an f-string's plain text."""
    runs = groupby(text.values, key=lambda piece: isinstance(piece, ast.Constant))
    return [
        "".join(map(ast.literal_eval, run)) if is_text else outline(list(run))
        for is_text, run in runs
    ]


def _is_prose(node: object) -> bool:
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[0]) in CREDITS
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
