"""Each command, start-up included, at the usual size and at ten times that."""

import subprocess
import sys
import tempfile
import time

DSL = "--dsl=Conc(VI3s,VI9s,COD=1s) --dsl=Conc(VI9s,VI3s,COD=1s)"
COMMANDS = [
    "run --mock --steps {steps} --out out",
    "report out",
    "export out",
    f"run --mock --steps {{steps}} {DSL}",
    "run --model claude-haiku-4-5 --steps {steps} --dry-run",
    "experiment categories --model exemplar --participants {participants}",
    "experiment grammar --model bayesian --participants {participants}",
]


def elapsed_s(arguments, folder):
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
    ours_s, click_s = (
        min(elapsed_s(arguments, small) for _ in range(5))
        for arguments in (["-m", "contingency_llm", "--help"], ["-c", "import click"])
    )
    print(f"--help: {ours_s:.2f} s, {ours_s / click_s:.1f}x importing click")
    elapsed_s(["-c", "import contingency_llm.output.report"], small)  # Builds the font cache.
    for command in COMMANDS:
        usual_s, tenfold_s = (
            elapsed_s(
                ["-m", "contingency_llm", *command.format(steps=10 * n, participants=n).split()],
                folder,
            )
            for n, folder in ((10, small), (100, large))
        )
        print(f"{command}: {usual_s:.2f} s, tenfold {tenfold_s:.2f} s ({tenfold_s / usual_s:.1f}x)")
