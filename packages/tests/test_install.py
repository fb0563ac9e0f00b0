"""Each package installed alone outside the checkout, doing its main job (nox -s install)."""

import json
import os
import shutil
import subprocess
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DIST = Path(os.environ.get("CONTINGENCY_DIST", ""))
PACKAGES = ["matching", "vcd", "hil", "llm"]
PYTHONS = ["3.11", "3.13"]
pytestmark = pytest.mark.skipif(Path() == DIST, reason="nox -s install builds what this installs")

COUNTS = "resp_1,resp_2,reinf_1,reinf_2\n20,80,5,20\n50,50,12,12\n80,20,20,5\n"
RECORDING = """$timescale 1 us $end $var wire 1 ! D0 $end $var wire 1 " D1 $end $enddefinitions $end
#0 0! 0"\n#100 1"\n#350 1!\n#1100 0"\n#50350 0!\n#60000\n"""


def matching_job(run):
    fit = json.loads(run("contingency-matching", "fit", "counts.csv", "--json"))["fits"][0]
    assert fit["sensitivity"] == pytest.approx(1)


def vcd_job(run):
    found = json.loads(run("contingency-bench-hil-latency", "run.vcd", "--json"))
    assert found["latencies_us"] == [250]


def hil_job(run):
    shown = run("contingency-bench-hil-crf", "--port", "sim", "--reinforcers", "3", "--json")
    assert json.loads(shown)["device"]["n"] == 3


def llm_job(run):
    results = json.loads(run("contingency-bench", "--mock", "--out", "out", "--json"))["results"]
    assert results[0]["estimated_beta"] == pytest.approx(0.2, abs=0.03)
    run("contingency-llm", "report", "out")
    run("python", "-c", "import anthropic, contingency_llm; contingency_llm.APILLMClient")


def requirement(package, source):
    if source == "git":
        return f"git+{ROOT.as_uri()}#subdirectory=packages/contingency-{package}"
    return next((DIST / package).glob("*.tar.gz" if source == "sdist" else "*.whl"))


@pytest.mark.parametrize("package", PACKAGES)
@pytest.mark.parametrize(
    ("python", "source"),
    [*((p, source) for p in PYTHONS for source in ("wheel", "sdist", "git")), ("3.11", "lowest")],
)
def test_it_installs_alone_and_does_its_job(tmp_path, request, package, python, source):
    if package == "hil":
        request.getfixturevalue("chamber_compiler")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")

    def run(name, *arguments):
        program = shutil.which(name, path=None if name == "uv" else scripts)
        done = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    needed = ["matching", "llm"] if package == "llm" else [package]
    run("uv", "venv", "--no-python-downloads", "--python", python, "env")
    wanted = [requirement(each, source) for each in needed]
    if source == "lowest":  # "Direct" means named here, so name what each package declares.
        wanted += ["--resolution", "lowest-direct"]
        for each in needed:
            project = tomllib.loads(
                (ROOT / f"packages/contingency-{each}/pyproject.toml").read_text("utf-8")
            )["project"]
            plot = project.get("optional-dependencies", {}).get("plot", [])
            wanted += [d for d in project["dependencies"] + plot if not d.startswith("contingency")]
    run("uv", "pip", "install", "--python", "env", *wanted)
    listed = json.loads(run("uv", "pip", "list", "--python", "env", "--format", "json"))
    names = {each["name"] for each in listed}
    assert {n for n in names if "contingency" in n} == {f"contingency-{each}" for each in needed}
    assert not names & {"torch", "numba", "openai"} and ("anthropic" in names) == (package == "llm")
    (tmp_path / "counts.csv").write_text(COUNTS)
    (tmp_path / "run.vcd").write_text(RECORDING)
    globals()[f"{package}_job"](run)
    shutil.rmtree(tmp_path / "env")


@pytest.mark.parametrize("package", PACKAGES)
def test_it_carries_its_licence_readme_and_type_marker(package):
    with zipfile.ZipFile(requirement(package, "wheel")) as wheel:
        names = {Path(name).name: name for name in wheel.namelist()}
        assert {"py.typed", "LICENSE"} <= names.keys()
        assert wheel.read(names["LICENSE"]) == (ROOT / "LICENSE").read_bytes()
        assert f"# contingency-{package}".encode() in wheel.read(names["METADATA"])
    with tarfile.open(requirement(package, "sdist")) as sdist:
        assert sum(member.size for member in sdist) < 2_000_000
