"""Budgets, time-outs and interruptions."""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from loopback import error, message

import contingency_llm as cg
from contingency_llm.core.answers import read_option
from contingency_llm.core.usage import Price, Usage
from contingency_llm.engine.gate import Limits
from contingency_llm.engine.runs import Cell, run_cells
from contingency_llm.paradigms import ConcurrentVI

CLAUDE = "claude-haiku-4-5"


class Priced(cg.Subject):
    """Each call costs `dollars`."""

    concurrency = 20

    def __init__(self, name, dollars=1, delay_s=0.0, log=None):
        self.name, self.price, self.delay_s = name, Price(0, dollars * 1e5), delay_s
        self.log = [] if log is None else log

    def respond(self, queries):
        self.log.append(self.name)
        time.sleep(self.delay_s)
        return [cg.Reply("1", usage=self.priced(Usage(1, 50, 10))) for _ in queries]


@pytest.mark.parametrize("limit", [{"max_calls": 370}, {"max_cost": 370.5}])
def test_a_stop_leaves_most_of_what_was_paid_for_in_whole_participants(limit):
    subject = Priced("a", delay_s=0.001)
    (results,) = cg.run_all(ConcurrentVI(steps=20), [subject], out=False, **limit)
    assert results.finished == [0, 1, 2] and 368 <= len(subject.log) <= 370


@pytest.mark.parametrize("limit", [{"max_calls": 250}, {"max_cost": 125 * (1 + 4)}])
def test_a_fast_cheap_model_and_a_slow_dear_one_get_equally_far(limit):
    subjects = [Priced("fast"), Priced("slow", 4, 0.005)]
    fast, slow = cg.run_all(ConcurrentVI(steps=20), subjects, out=False, **limit)
    assert fast.finished == slow.finished == [0]
    assert abs(len(fast.stored) - len(slow.stored)) <= 8


@pytest.mark.parametrize("limits", [{"max_cost": 1e6}, {"max_calls": 80}, {"concurrency": 2}])
def test_models_run_at_the_same_time(limits):
    log = []
    subjects = [Priced(name, delay_s=0.01, log=log) for name in "ab"]
    runs = cg.run_all(ConcurrentVI(steps=2), subjects, out=False, **limits)
    assert not any(results.stopped for results in runs)
    assert min(Counter(log[:50]).values()) >= 10 and len(set(log[:50])) == 2


@settings(max_examples=15)
@given(
    dollars=st.lists(st.integers(1, 9), min_size=1, max_size=3),
    budgets=st.lists(st.integers(1, 150), min_size=1, max_size=3),
)
def test_no_sequence_of_starts_passes_its_largest_budget(tmp_path_factory, dollars, budgets):
    out, paradigm = tmp_path_factory.mktemp("out"), ConcurrentVI(steps=1)
    subjects = [Priced(f"m{n}", each) for n, each in enumerate(dollars)]
    for budget in budgets:
        runs = cg.run_all(paradigm, subjects, out=out, max_cost=budget, concurrency=3)
    spent = sum(len(s.log) * each for s, each in zip(subjects, dollars, strict=True))
    assert spent <= max(budgets)
    assert not any(r.stopped for r in runs) or spent > budget - 2 * max(dollars) - 1e-6


@pytest.mark.parametrize(("limit", "n_most"), [("--max-cost 0.001", 1), ("--max-calls 7", 7)])
def test_time_outs_are_charged_and_stored(server, cli, limit, n_most):
    server.delay_s = 0.4
    for _ in range(3):
        cli(f"run --model {CLAUDE} --timeout 0.15 {limit}", exit_code=1)
    assert len(server.bodies) <= n_most == cg.load_results("runs").manifest.n_lost


def test_a_reply_without_usage_is_charged_as_the_dearest(server, cli):
    server.script = lambda _: (
        message("1") | {"usage": None} if len(server.bodies) % 3 == 0 else None
    )
    line = f"run --model {CLAUDE} --steps 1 --participants 2 --concurrency 1 --max-cost"
    cli(line, 6.5 * 150e-6, exit_code=1)
    assert len(server.bodies) == 5
    cli(line, 1)
    assert len(server.bodies) == 10


@pytest.mark.parametrize("model", [CLAUDE, "openai:m"])
def test_a_dripped_reply_times_out(model):
    def drip(listener):
        connection, _ = listener.accept()
        with connection, suppress(OSError):  # The client hangs up.
            connection.recv(65536)
            connection.sendall(b"HTTP/1.1 200 OK\r\ncontent-length: 100\r\n\r\n")
            while not over.wait(0.05):
                connection.sendall(b" ")

    over = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, args=(listener,), daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        connection = cg.load(model, base_url=url, timeout_s=0.3)._connection
        with pytest.raises(cg.TransientError, match=r"no whole reply in 0\.3 s"):
            connection.post(url, {})
        over.set()


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals")
def test_a_first_interrupt_says_what_it_waits_for_and_a_second_gives_up(server):
    released = threading.Event()
    server.script = lambda _: released.wait() and None
    command = [sys.executable, "-m", "contingency_llm", "run", "--model", CLAUDE]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        while len(server.bodies) < 20 and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGTERM)
        assert any(line.startswith("Waiting for 20 calls") for line in child.stderr)
        child.send_signal(signal.SIGTERM)
        child.communicate()
    released.set()
    assert (child.returncode, cg.load_results("runs").manifest.n_in_flight) == (1, 20)


def test_a_servers_escapes_do_not_reach_the_terminal(server, cli):
    server.script = lambda _: error(418, "\x1b]0;title\x07\x1b[2Jtea\x9b")
    said = cli(f"run --model {CLAUDE} --steps 1", exit_code=2).stderr
    assert "tea" in said and not {"\x1b", "\x07", "\x9b"} & set(said)


def test_another_model_answering_stops_the_run_unless_allowed(server, cli):
    server.script = lambda _: message("1") | {"model": "ab"[len(server.bodies) > 4]}
    line = f"run --model {CLAUDE} --steps 1 --participants 2 --concurrency 1"
    for _ in range(2):
        assert "changed from 'a' to 'b'" in cli(line, exit_code=1).stderr
    assert cg.load_results("runs").answering_models == ["a"]
    assert "more than one model" in cli(line, "--allow-model-change").stderr


@pytest.mark.parametrize("n_slots", [1, 4])
def test_the_cells_of_one_subject_share_its_calls_in_flight(n_slots):
    class Counting(cg.BaseLLMClient):
        concurrency = n_slots

        def reply(self, prompt):
            inside.append(prompt)
            levels.append(len(inside))
            time.sleep(0.01)
            inside.pop()
            return "1"

    inside, levels = [], []
    paradigms = [ConcurrentVI(steps=1, n_participants=1, seed=seed) for seed in range(7)]
    run_cells([Cell(paradigm, Counting(), False) for paradigm in paradigms], Limits())
    assert (len(levels), max(levels)) == (35, n_slots)


def test_a_client_that_asks_for_lookahead_loses_no_call():
    subject = Priced("a")
    subject.lookahead = 8
    paradigm = cg.paradigms.Rows(stimuli=[{"text": f"t{n}"} for n in range(12)], options=["1", "2"])
    assert len(cg.run(paradigm, subject).stored) == len(subject.log) == 12


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ('{"answer":' + " " * 50_000 + '"no"}', "no"),
        ('{"answer": "' + " " * 50_000, None),
        (r'```json {"answer": "the \"red\" one"} ```', 'the "red" one'),
        (r'{"answer": "\u8d64"}', "赤"),
        ("[" * 50_000, None),
    ],
    ids=range(5),
)
def test_a_json_answer_is_read_as_json(text, option):
    assert read_option(text, ["no", 'the "red" one', "赤"]) == option


def test_a_resume_does_not_price_set_up_calls_from_only_some_of_their_tokens():
    class SetsUp(Priced):
        def prepare(self, task, stored, call):
            if not self.log:
                call(lambda: cg.Reply("1", usage=self.priced(Usage(1, 50, 10))))
                call(lambda: cg.Reply("1"))  # Its server reports no usage.
            return stored

    subject = SetsUp("a")
    paradigm = ConcurrentVI(steps=2, n_participants=2)
    for _ in range(2):  # Each call costs a dollar, and the last must set two aside.
        with pytest.raises(cg.RunStopped):
            cg.run(paradigm, subject, out="runs", concurrency=1, max_cost=7.5)
        assert len(subject.log) == 4
