"""Imports follow docs/architecture.md."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parents[1]


def imports():
    """(importing module, imported module) for every import, by statement or by name."""
    for path in PACKAGES.glob("contingency-*/src/**/*.py"):
        source = next(parent for parent in path.parents if parent.name == "src")
        parts = path.relative_to(source).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                names = [f"{base}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "import_extra":
                names = [getattr(node.args[0], "value", "")]
            yield from ((".".join(parts), name) for name in names)


IMPORTS = list(imports())


def importers_of(library):
    return {module for module, name in IMPORTS if f"{name}.".startswith(f"{library}.")}


@pytest.mark.parametrize(
    ("library", "allowed"),
    [
        ("contingency_matching", ("contingency_matching.", "contingency_llm.")),
        ("contingency_hil", ("contingency_hil.", "contingency_llm.paradigms.concurrent.timed")),
        ("contingency_vcd", ("contingency_vcd.",)),
        ("contingency_llm", ("contingency_llm.",)),
        ("torch", ("contingency_llm.subjects.neural.", "contingency_llm.subjects.loading")),
        ("transformers", ("contingency_llm.subjects.neural.",)),
        ("anthropic", ("contingency_llm.subjects.api.",)),
        ("openai", ("contingency_llm.subjects.api.",)),
    ],
)
def test_a_library_is_imported_only_where_it_belongs(library, allowed):
    importers = importers_of(library)
    assert importers and [module for module in importers if not module.startswith(allowed)] == []


def test_the_runner_knows_no_concrete_subject_or_paradigm():
    concrete = importers_of("contingency_llm.subjects") | importers_of("contingency_llm.paradigms")
    assert (
        "contingency_llm.paradigms.concurrent.benchmark" in concrete
        and "contingency_llm.engine.runner" not in concrete
    )


def test_only_commands_import_click():
    assert all(".cli" in module for module in importers_of("click"))
