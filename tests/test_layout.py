"""Rules of the source that import-linter cannot state."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = [
    p for top in ("fedbench", "methods", "datasets", "noise") for p in (ROOT / top).rglob("*.py")
]
TORCHS_OWN = ("_version", "_parameters", "_buffers", "_modules", "_forward_", "_backward_")


def is_a_trick(node):
    if not isinstance(node, ast.Attribute) or ast.unparse(node.value) == "self":
        return False
    text = ast.unparse(node)
    is_private = text.startswith("torch.") and "._" in text and "__" not in text
    is_by_hand = text.endswith("autograd.Function") or text.startswith("torch.ops")
    return is_private or is_by_hand or node.attr.startswith(TORCHS_OWN)


def test_only_kernels_use_private_names_of_torch_or_write_a_backward_pass():
    tricky = (p for p in FILES if any(map(is_a_trick, ast.walk(ast.parse(p.read_bytes())))))
    assert {path.parent for path in tricky} == {ROOT / "fedbench/models/kernels"}


def test_a_shared_helper_serves_several():
    texts = [path.read_text() for path in (ROOT / "methods").rglob("*.py")]
    helpers = {path.stem for path in (ROOT / "methods/_shared").glob("[a-z]*.py")}
    users = {name: sum(f".{name} import" in text for text in texts) for name in helpers}
    assert min(users.values()) > 1, users
