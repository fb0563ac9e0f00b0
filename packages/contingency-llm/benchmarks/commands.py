"""Every command and public function, at the usual size and at ten times that.

The times are processor seconds, and a command's include its start-up. Asking a model is timed in
concurrency.py and local_run.py.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import contingency_llm as cg

DSL = "--dsl=Conc(VI3s,VI9s,COD=1s) --dsl=Conc(VI9s,VI3s,COD=1s)"
# {n} is 1 for the usual size, and 10 for ten times that.
COMMANDS = [
    "run --mock --steps {n}00 --out bench",
    "resume bench",
    "report bench",
    "export bench",
    f"run --mock --steps {{n}}00 {DSL}",
    "run --model claude-haiku-4-5 --steps {n}00 --dry-run",
    "study study.toml --no-report",
    "experiment categories --model exemplar --participants {n}0",
    "experiment grammar --model bayesian --participants {n}0",
    "experiment rows --stimuli rows.csv --model simulated --model simulated:beta=1"
    " --set feedback=true --context window:5",
    "experiment amounts --model simulated --participants {eight}",
    "experiment melioration --model simulated --participants {twelve}",
    "experiment foraging --model simulated --participants {eight} --out forager",
    "experiment foraging --model simulated --like animal.csv",
    "experiment foraging --model simulated --like animal.csv --follow",
]


class Coin(cg.Subject):
    def respond(self, queries):
        assert all(query.prompt for query in queries)  # A prompt is stored once it is read.
        return [cg.Scores([0.0] * len(query.trial.options)) for query in queries]


def write_inputs(scale):
    study = f'models = ["simulated"]\nsteps = {50 * scale}\n[factors]\nseed = [1, 2, 3, 4]\n'
    Path("study.toml").write_text(study)
    rows = [f"Item {n},yes|no,{'yes' if n % 3 else 'no'}" for n in range(1000 * scale)]
    Path("rows.csv").write_text("\n".join(["text,options,answer", *rows]))
    generator, choice, lines = random.Random(scale), 1, ["session,choice,reward,p1,p2"]
    for trial in range(1200 * scale):  # An animal that leaves after 30% of its losses.
        chances = (0.7, 0.2) if trial // 50 % 2 else (0.2, 0.7)
        reward = int(generator.random() < chances[choice - 1])
        lines.append(f"{trial // 300},{choice},{reward},{chances[0]},{chances[1]}")
        if generator.random() < (0.05 if reward else 0.3):
            choice = 3 - choice
    Path("animal.csv").write_text("\n".join(lines))


def command_s(*arguments):
    before = os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def functions_s(scale):
    times_s = {}

    def timed(name, function, *arguments, **options):
        start = time.process_time()
        result = function(*arguments, **options)
        times_s[name] = time.process_time() - start
        return result

    steps = 100 * scale
    paradigm = cg.paradigms.ConcurrentVI(steps=steps)
    timed("plan_run", cg.plan_run, paradigm, Coin(), out=False)
    timed("run", cg.run, paradigm, Coin(), out="coin")
    results = timed("load_results", cg.load_results, "coin")
    summary = timed("summarize", cg.summarize, results)
    timed("compare", cg.compare, [summary, summary])
    timed("Results.rows", results.rows)
    timed("Results.prompts", results.prompts)
    timed("Results.contrast", results.contrast, "entropy", against=0, ci_by="participant")
    timed("export_tables", cg.export_tables, [summary], "tables")
    timed("write_report", cg.write_report, [summary], "coin.html")
    timed("run_benchmark", cg.run_benchmark, ["simulated"], steps_per_condition=steps)
    timed("run_condition", cg.run_condition, cg.MockLLMClient(), (0.2, 0.6), steps)
    timed("Study.plan", cg.Study.from_file("study.toml").plan)
    return times_s


def all_s(scale, commands):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs(scale)
        sizes = {"n": scale, "eight": 8 * scale, "twelve": 12 * scale}
        times_s = {
            line: command_s("-m", "contingency_llm", *line.format(**sizes).split())
            for line in commands
        }
        return times_s | functions_s(scale)


all_s(1, [])  # Imports everything, and builds the font cache.
help_s = min(command_s("-m", "contingency_llm", "--help") for _ in range(3))
click_s = min(command_s("-c", "import click") for _ in range(3))
print(f"--help: {help_s:.2f} s, {help_s / click_s:.1f}x importing click")
usual, tenfold = all_s(1, COMMANDS), all_s(10, COMMANDS)
for name, usual_s in usual.items():
    large_s = tenfold[name]
    print(f"{usual_s:6.3f} s, tenfold {large_s:6.2f} s ({large_s / usual_s:4.1f}x)  {name}")
