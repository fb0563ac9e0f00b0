"""A folder imports only from those listed before it."""

import ast
import importlib.util
from pathlib import Path

import contingency_matching

ROOMS = ["errors", "arrays", "confidence", "result", "law", "learners", "benchmark"]
ROOMS += ["tables", "raw", "fits", "output", "cli", "__main__"]
ROOT = Path(contingency_matching.__file__).parent


def imported_rooms(path):
    package = ".".join(path.relative_to(ROOT.parent).parent.parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith(f"{ROOT.name}."))


def test_no_module_imports_from_a_later_folder():
    modules = [path for path in ROOT.rglob("*.py") if path != ROOT / "__init__.py"]
    assert len(modules) > len(ROOMS)
    for path in modules:
        room = path.relative_to(ROOT).parts[0].removesuffix(".py")
        allowed = {*ROOMS[: ROOMS.index(room) + 1], "__version__"}
        assert set(imported_rooms(path)) <= allowed, path
