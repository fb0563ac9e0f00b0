"""What must grow no faster than the job: a window's folder, and --dsl with more conditions."""

import subprocess
import sys
import tempfile
import time

import contingency_llm as cg


class Instant(cg.BaseLLMClient):
    def reply(self, prompt):
        return "12"[len(prompt) % 2]


def folder_bytes(context):
    with tempfile.TemporaryDirectory() as out:
        paradigm = cg.paradigms.ConcurrentVI(steps=500, context=context)
        return sum(
            file.stat().st_size for file in cg.run(paradigm, Instant(), out=out).folder.iterdir()
        )


def command_s(n_conditions):
    dsl = [f"--dsl=Conc(VI {3 + n}s, VI {60 - n}s, COD=1s)" for n in range(n_conditions)]
    command = [sys.executable, "-m", "contingency_llm", "run", "--mock", *dsl]
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


print(f"window:100 over full: {folder_bytes('window:100') / folder_bytes('full'):.2f}x (at most 2)")
few_s, many_s = min(command_s(5) for _ in range(2)), command_s(50)
print(
    f"--dsl, 5 and 50 conditions: {few_s:.2f} s, {many_s:.2f} s, {many_s / few_s:.1f}x (at most 12)"
)
