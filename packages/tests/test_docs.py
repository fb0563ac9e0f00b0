"""Run the manual's examples. docs/architecture.md describes the fences."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")])
FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.M | re.S)
RELEASE = "31e1c75"
BREAK = "--- next example ---\n"


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(pages):
    """Each page's blocks, with those that need torch as a case of their own."""
    for name, text in pages.items():
        for local in (False, True):
            blocks = [
                (kind, info, body)
                for kind, info, body in FENCE.findall(text)
                if "file=" in info or ("local" in info.split()) == local
            ]
            if any(kind in ("python", "console") for kind, _, _ in blocks):
                yield pytest.param(blocks, id=name, marks=[pytest.mark.local] if local else [])


def current_manual():
    return {page.relative_to(ROOT).as_posix(): text_of(page) for page in PAGES}


def released_manual():
    """The pages at the last release, or none in a copy without its history."""

    def git(*arguments):
        done = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")
        return done.stdout

    names = git("ls-tree", "-r", "--name-only", RELEASE).split() if shutil.which("git") else []
    return {name: git("show", f"{RELEASE}:{name}") for name in names if name.endswith(".md")}


def execute(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", **options)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return done


def assert_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


def run_examples(blocks, tmp_path, request):
    """Run a page's examples in order, and give what each shows beside what it printed."""
    if "--port sim" in str(blocks) or '"sim"' in str(blocks):
        request.getfixturevalue("chamber_compiler")
    scripts, outputs, pairs = [], [], []
    for kind, info, body in blocks:
        if name := re.search(r"file=(\S+)", info):
            (tmp_path / name[1]).write_text(body, encoding="utf-8")
        elif kind == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                done = execute(command, tmp_path, shell=True)
                assert done.returncode == ("exit=1" in info), done.stderr
                pairs.append((shown, done.stdout))
        elif kind == "python":
            scripts.append(body)
            outputs.append("")
        elif kind == "output":
            outputs[-1] = body
    script = tmp_path / "page.py"
    script.write_text(f"print({BREAK!r}, end='')\n".join(scripts), encoding="utf-8")
    done = execute([sys.executable, script], tmp_path)
    assert done.returncode == 0, done.stderr
    return [*pairs, *zip(outputs or [""], done.stdout.split(BREAK), strict=True)]


@pytest.mark.parametrize("blocks", list(examples(current_manual())))
def test_the_examples_run_and_print_what_the_page_shows(blocks, tmp_path, request):
    for shown, printed in run_examples(blocks, tmp_path, request):
        assert_shown(shown, printed)


@pytest.mark.slow
@pytest.mark.parametrize("blocks", list(examples(released_manual())))
def test_the_examples_of_the_last_release_still_run(blocks, tmp_path, request):
    run_examples(blocks, tmp_path, request)  # What they print may change; their status may not.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
