"""A part of the package imports only from those before it."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import contingency_vcd

ORDER = ["errors", "units", "capture", "formats", "latency", "output", "second_look", "cli"]
ORDER += ["__main__"]
ROOT = Path(contingency_vcd.__file__).parent


def imported_parts(path):
    package = ".".join(path.relative_to(ROOT.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{base}.{alias.name}" for alias in node.names]
        yield from (name.split(".")[1] for name in names if name.startswith(f"{ROOT.name}."))


def test_no_import_goes_upward():
    pairs = {
        (path.relative_to(ROOT).with_suffix("").parts[0], imported)
        for path in ROOT.rglob("*.py")
        if path != ROOT / "__init__.py"
        for imported in imported_parts(path)
    } - {("cli", "__version__")}
    assert ("latency", "capture") in pairs
    assert [pair for pair in pairs if ORDER.index(pair[1]) > ORDER.index(pair[0])] == []
