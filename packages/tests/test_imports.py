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


LLM_ROOMS = (
    *("errors", "core", "store", "analysis", "engine", "subjects", "paradigms", "resuming"),
    *("studies", "output", "cli", "__main__"),
)


def test_a_room_of_llm_imports_only_from_those_before_it():
    inside = [
        (module.split(".")[1], name.split(".")[1], module)
        for module, name in IMPORTS
        if module.startswith("contingency_llm.") and name.startswith("contingency_llm.")
    ]
    upward = [
        (module, imported)
        for room, imported, module in inside
        if imported != "__version__" and LLM_ROOMS.index(imported) > LLM_ROOMS.index(room)
    ]
    assert len(inside) > 100 and upward == []


def test_only_what_starts_the_benchmark_knows_it():
    importers = importers_of("contingency_llm.paradigms.concurrent")
    on_buttons = tuple(
        f"contingency_llm.paradigms.{name}." for name in ("concurrent", "procedures")
    )
    outside = {module for module in importers if not module.startswith(on_buttons)}
    assert outside == {"contingency_llm.cli.run", "contingency_llm.studies.crossing"}


def test_only_commands_import_click():
    assert all(".cli" in module for module in importers_of("click"))
