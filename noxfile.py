"""Every check of the monorepo. `nox` runs the ones that need no key, torch or cross compiler."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import nox

nox.needs_version = ">=2026.12.24"
nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["tests(llm)", "cross", "tests(matching)", "tests(hil)", "tests(vcd)"]
# The longest start first. One more than the cores, as many tests wait on a server or a chamber.
nox.options.parallel = (os.cpu_count() or 1) + 1

ROOT = Path(__file__).parent
PACKAGES = sorted(
    path.parent.name.removeprefix("contingency-")
    for path in ROOT.glob("packages/contingency-*/pyproject.toml")
)
# What a package's own tests install: its wheel, its light extras and the siblings it declares.
EXTRAS = {"matching": "[plot]", "vcd": "[plot]", "llm": "[openai]"}
SIBLINGS = {"llm": ["matching"]}
TORCH = "torch==2.13.0"
LIGHT = "not slow and not local and not firmware and not browser"
# Tests run side by side and fill the cores, so numpy's own threads would only compete with them.
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
DIST = ROOT / "build" / "dist"
# Many tests and benchmarks start a process, and each would compile its imports afresh.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
each_package = nox.parametrize("package", [nox.param(name, id=name) for name in PACKAGES])


def folder(package: str) -> Path:
    return ROOT / "packages" / f"contingency-{package}"


def group(package: str, name: str) -> list[str]:
    project = nox.project.load_toml(folder(package) / "pyproject.toml")
    return list(nox.project.dependency_groups(project, name))


def wheels(*packages: str, extras: dict[str, str] = EXTRAS) -> list[str]:
    return [f"{next((DIST / p).glob('*.whl'))}{extras.get(p, '')}" for p in packages]


def pytest_on_every_core(session: nox.Session, *arguments: str | Path) -> None:
    session.install("pytest-xdist>=3.6")
    options = ["--numprocesses=logical", "--maxprocesses=8", "--dist=worksteal"]
    session.run("pytest", *options, *arguments, *session.posargs, env=ONE_THREAD)


@nox.session
def build(session: nox.Session) -> None:
    """Each package's sdist, and its wheel from that, in build/dist."""
    shutil.rmtree(DIST, ignore_errors=True)
    if session.venv_backend != "uv":
        session.install("uv")
    for package in PACKAGES:
        session.run("uv", "build", "-q", "-o", DIST / package, folder(package))


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, on all the code."""
    session.install("ruff~=0.17.8")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(requires=["build"], allow_parallel=True)
def types(session: nox.Session) -> None:
    """Strict mypy on the source. The neural subjects are checked in `local`, which has torch."""
    stubs = [stub for package in PACKAGES for stub in group(package, "types")]
    session.install("mypy~=2.5.0", *stubs, *wheels(*PACKAGES))
    sources = [folder(package) / "src" for package in PACKAGES]
    session.run("mypy", "--config-file", ".mypy-without-torch.ini", *sources)


@nox.session(requires=["build"], allow_parallel=True)
@each_package
def tests(session: nox.Session, package: str) -> None:
    """One package against its own wheel, so that an undeclared import shows."""
    session.install(*wheels(*SIBLINGS.get(package, []), package), *group(package, "test"))
    session.run("pytest", folder(package) / "tests", "-m", LIGHT, *session.posargs, env=ONE_THREAD)


@nox.session(requires=["build"], allow_parallel=True)
def cross(session: nox.Session) -> None:
    """What crosses packages, and the examples of the manual and the README."""
    session.install("pytest", "pandas", *wheels(*PACKAGES))
    chosen = ["-m", LIGHT, "--ignore=packages/tests/test_install.py"]
    session.run("pytest", "packages/tests", *chosen, *session.posargs, env=ONE_THREAD)


@nox.session(requires=["build"])
def slow(session: nox.Session) -> None:
    """The long tests of every package, and the examples of the last release's manual."""
    groups = [each for package in PACKAGES for each in group(package, "test")]
    session.install(*groups, *wheels(*PACKAGES))
    for tests in sorted(ROOT.glob("packages/**/tests")):  # One at a time: each has a conftest.
        if any("mark.slow" in test.read_text("utf-8") for test in tests.glob("*.py")):
            pytest_on_every_core(session, tests, "-m", "slow and not local and not firmware")


@nox.session(requires=["build"], allow_parallel=True)
def site(session: nox.Session) -> None:
    """Build the manual and the references into build/site. Any warning fails."""
    tools = ["sphinx~=9.0", "myst-parser~=5.2", "sphinx-click~=6.2", "furo"]
    session.install(*tools, *wheels(*PACKAGES))
    session.run("sphinx-build", "--fail-on-warning", "--fresh-env", "--quiet", "docs", "build/site")


@nox.session(requires=["build"], venv_backend="virtualenv")
def local(session: nox.Session) -> None:
    """What needs torch: real models, real servers, and the manual's examples that use them.

    The tests of Ollama and llama.cpp are skipped unless those are on the PATH, as in .ci/run.
    """
    extras = {"llm": "[openai,local]"}
    session.install(
        TORCH,
        "transformers[serving]",
        "mypy~=2.5.0",
        *group("llm", "test"),
        *group("llm", "types"),
        *wheels("matching", "hil", "llm", extras=extras),
    )
    session.run("mypy", folder("llm") / "src")
    session.run("pytest", folder("llm") / "tests", "-m", "local", *session.posargs)
    session.run("pytest", "packages/tests/test_docs.py", "-m", "local")
    session.run("pytest", "packages/tests/test_reference.py", "-k", "subjects")


@nox.session(requires=["build"])
def firmware(session: nox.Session) -> None:
    """The core under the sanitizers and under QEMU. It needs .ci/debian-packages."""
    session.install(*wheels("hil"), *group("hil", "test"))
    session.run(
        "pytest", "firmware/tests", folder("hil") / "tests", "-m", "firmware", *session.posargs
    )


@nox.session(requires=["build"])
def browser(session: nox.Session) -> None:
    """The report in Chromium, which must be on the PATH, with a CJK font and pdffonts."""
    session.install("playwright", *wheels("matching", "llm"), *group("llm", "test"))
    session.run("pytest", folder("llm") / "tests", "-m", "browser", *session.posargs)


@nox.session(requires=["build"])
def install(session: nox.Session) -> None:
    """Each package alone, from wheel, sdist and git, on each Python, and at its lowest versions."""
    session.install("uv")
    session.env["CONTINGENCY_DIST"] = str(DIST)
    pytest_on_every_core(session, "packages/tests/test_install.py")


@nox.session(requires=["build"], venv_backend="virtualenv")
@each_package
def bench(session: nox.Session, package: str) -> None:
    """Ratios against peers, for an idle machine. Arguments name the scripts to run."""
    session.install(*wheels(*PACKAGES), *group(package, "bench"))
    for script in sorted(folder(package).glob("benchmarks/[!_]*.py")):
        if script.stem in session.posargs or not session.posargs:
            session.run("python", script)
