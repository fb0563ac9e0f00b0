"""`report` on 5 and on 100 cells, and on ten times the trials: CPU time, memory and size."""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import contingency_llm as cg
from contingency_llm.studies import study


class Talker(cg.Subject):
    """Reads prompts and gives probabilities, so the page holds as much as for a model."""

    def __init__(self, name):
        self.name, self._random = name, random.Random(name)

    def respond(self, queries):
        assert all(query.prompt for query in queries)  # A prompt is stored once it is read.
        return [cg.Scores([-3 * self._random.random() for _ in q.trial.options]) for q in queries]


def measure(name, n_seeds, n_models=5, steps=100):
    with tempfile.TemporaryDirectory() as folder:
        models = [Talker(f"model-{number}") for number in range(n_models)]
        cg.Study(models, {"seed": range(n_seeds)}, steps=steps).run(folder)
        command = [sys.executable, "-m", "contingency_llm", "report", folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, used = os.wait4(process.pid, 0)
        assert status == 0
        page_mb = Path(folder, "report.html").stat().st_size / 1e6
    cpu_s, memory_mb = used.ru_utime + used.ru_stime, used.ru_maxrss / 1e3
    print(f"{name}: {cpu_s:.1f} s of CPU, {memory_mb:.0f} MB of memory, a page of {page_mb:.2f} MB")
    return cpu_s, memory_mb


study.summarize = lambda results: results  # Only the stored trials are needed here.
usual = measure("5 cells of 2,000 trials", 1)
for larger in (("100 cells", 20), ("5 cells of 20,000 trials", 1, 5, 1000)):
    cpu_s, memory_mb = measure(*larger)
    print(f"  {cpu_s / usual[0]:.1f}x the time, {memory_mb / usual[1]:.1f}x the memory", flush=True)
