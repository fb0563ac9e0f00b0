"""kill -9 at random moments, with calls failing as well."""

import multiprocessing
import os
import random
import time
from collections import Counter

import pytest

import contingency_llm as cg
from contingency_llm.engine import gate

CONCURRENCY = 3


def run(model, out):
    paradigm = cg.paradigms.ConcurrentVI(steps=40, n_participants=2)
    return cg.run(paradigm, cg.load(model), out=out, concurrency=CONCURRENCY)


def run_in_child(model, environment, folder, started):
    os.environ.update(environment)
    os.chdir(folder)
    gate.FIRST_WAIT_S = 0.001
    started.send(True)
    run(model, "killed")


@pytest.mark.skipif(os.name == "nt", reason="needs a fork server to start 50 processes quickly")
@pytest.mark.slow
@pytest.mark.parametrize("model", ["claude-haiku-4-5", "openai:served"])
def test_fifty_kills_lose_no_trial_and_repeat_only_calls_in_flight(server, tmp_path, model):
    unbroken = run(model, False)
    needed = Counter(server.answered)
    server.answered.clear()
    server.failing, server.delay_s = 0.2, 0.002
    processes = multiprocessing.get_context("forkserver")
    heavy = ["anthropic.resources.models", "openai", "filelock", "pytest", "httpx2", "httpcore2"]
    processes.set_forkserver_preload([*heavy, "contingency_llm.paradigms.concurrent.benchmark"])
    environment = {k: v for k, v in os.environ.items() if k.startswith(("ANTHROPIC_", "OPENAI_"))}
    moments = random.Random(1)
    for _ in range(50):
        ours, theirs = processes.Pipe()
        child = processes.Process(target=run_in_child, args=(model, environment, tmp_path, theirs))
        n_more, n_before = moments.randrange(-3, 9), len(server.answered)
        with ours, theirs:
            child.start()
            ours.recv()
        # With no calls to wait for, the kill falls in the resume itself.
        time.sleep(moments.uniform(0, 0.08))
        while child.is_alive() and len(server.answered) < n_before + n_more:
            time.sleep(0.001)
        child.kill()
        child.join()
        assert child.exitcode in (0, -9)
    resumed = run(model, "killed")

    def trials(results):
        return [(r.key, r.response, r.reinforced) for r in results.records]

    assert resumed.n_resumed > 100
    assert trials(resumed) == trials(unbroken) == trials(cg.load_results("killed"))
    assert resumed.prompts() == unbroken.prompts()
    assert (Counter(server.answered) - needed).total() <= 50 * CONCURRENCY
