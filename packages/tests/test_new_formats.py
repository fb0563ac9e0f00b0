"""The formats in docs/architecture.md, each dropped into a copy of its package as the page says."""

import importlib.util
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs" / "architecture.md"


def run_with_format(package, module_path, folder, *arguments):
    shutil.copytree(Path(importlib.util.find_spec(package).origin).parent, folder / package)
    fence = rf"```python file={Path(module_path).name}\n(.*?)```"
    source = re.search(fence, PAGE.read_text("utf-8"), re.S)[1]
    (folder / package / module_path).write_text(source, "utf-8")
    command = [sys.executable, "-m", package, *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_one_file_adds_a_table_format(tmp_path):
    names = ["resp_1", "resp_2", "reinf_1", "reinf_2"]
    counts = [(100, 200, 5, 20), (150, 150, 12, 12), (400, 200, 28, 7)]
    lines = [json.dumps(dict(zip(names, row, strict=True))) for row in counts]
    (tmp_path / "bird.jsonl").write_text("\n".join(lines))
    result = run_with_format(
        "contingency_matching", "tables/formats/jsonl.py", tmp_path, "fit", "bird.jsonl"
    )
    assert result["fits"][0]["sensitivity"] == pytest.approx(0.5)


def test_one_file_adds_a_recording_format(tmp_path):
    lines = ["0 D0 0", "0 D1 0", "1000 D1 1", "2000 D1 0", "2500 D0 1", "52500 D0 0"]
    (tmp_path / "rig.edges").write_text("\n".join(lines))
    result = run_with_format(
        "contingency_vcd", "formats/suffix_edges.py", tmp_path, "latency", "rig.edges"
    )
    assert result["latencies_us"] == [1500]
