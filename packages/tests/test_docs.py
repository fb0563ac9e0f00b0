"""Run the manual's examples. docs/architecture.md describes the fences."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")])
FENCE = re.compile(r"^```(\w+)([^\n]*)\n(.*?)^```$", re.M | re.S)
BREAK = "--- next example ---\n"


def text_of(page):
    return page.read_text(encoding="utf-8") if page.exists() else ""


def examples():
    for page in PAGES:
        for local in (False, True):
            blocks = [
                (kind, info, body)
                for kind, info, body in FENCE.findall(text_of(page))
                if "file=" in info or ("local" in info.split()) == local
            ]
            if any(kind in ("python", "console") for kind, _, _ in blocks):
                marks = [pytest.mark.local] if local else []
                yield pytest.param(blocks, id=page.relative_to(ROOT).as_posix(), marks=marks)


def execute(command, folder, **options):
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", **options)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
    return done


def assert_shown(shown, printed):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert not shown or doctest.OutputChecker().check_output(shown, printed, flags), printed


@pytest.mark.parametrize("blocks", list(examples()))
def test_the_examples_run_and_print_what_the_page_shows(blocks, tmp_path, request):
    if "--port sim" in str(blocks) or '"sim"' in str(blocks):
        request.getfixturevalue("chamber_compiler")
    scripts, outputs = [], []
    for kind, info, body in blocks:
        if name := re.search(r"file=(\S+)", info):
            (tmp_path / name[1]).write_text(body, encoding="utf-8")
        elif kind == "console":
            for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                done = execute(command, tmp_path, shell=True)
                assert done.returncode == ("exit=1" in info), done.stderr
                assert_shown(shown, done.stdout)
        elif kind == "python":
            scripts.append(body)
            outputs.append("")
        elif kind == "output":
            outputs[-1] = body
    script = tmp_path / "page.py"
    script.write_text(f"print({BREAK!r}, end='')\n".join(scripts), encoding="utf-8")
    done = execute([sys.executable, script], tmp_path)
    assert done.returncode == 0, done.stderr
    for shown, printed in zip(outputs or [""], done.stdout.split(BREAK), strict=True):
        assert_shown(shown, printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_relative_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text_of(page))
    assert [target for target in targets if not (page.parent / target).exists()] == []
