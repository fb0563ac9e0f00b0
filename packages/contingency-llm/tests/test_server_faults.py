"""Replies and servers that could pass for a model's answer, or hide part of a bill."""

import math
import random
import re
import shutil

import loopback
import numpy as np
import pytest
from loopback import completion, error, message, prompt_of
from test_servers import CLAUDE, OPENAI, cutting, run
from vllm_loopback import Vllm, VllmHandler

import contingency_llm as cg
from contingency_llm.paradigms import Rows
from contingency_llm.subjects.api.completion import read_completion
from contingency_llm.subjects.api.logprobs import Position, scores_after_prefill, scores_in_reply


def test_an_option_of_several_tokens_is_not_scored_by_a_rare_spelling_of_one():
    def scores(listed):
        positions = [Position('{"answer":"', []), Position("square", listed), Position('"}', [])]
        return scores_in_reply('{"answer":"square"}', positions, ["square", "hexagon"])

    assert scores([("hex", 0.55), ("square", 0.44), (" hexagon", 1e-4)]) is None
    found = scores([("hexagon", 0.55), ("square", 0.44), ("hex", 1e-4)])
    assert np.exp(found) == pytest.approx([0.44, 0.55])


def test_a_path_whose_tokens_are_not_listed_leaves_the_trial_unscored():
    first = [Position(" up", [(" up", 0.5), (" do", 0.4), (" Down", 1e-4)])]
    spellings = [[" up"], [" down", " Down"]]
    assert scores_after_prefill(lambda written: [] if written else first, spellings) is None


def test_a_log_probability_that_was_rounded_above_zero_still_counts():
    top = [{"token": "1", "logprob": 2e-7}, {"token": "2", "logprob": -17}]
    body = completion("1", logprobs={"content": [{"token": "1", "top_logprobs": top}]})
    listed = dict(read_completion(body).positions[0].listed)
    assert listed == pytest.approx({"1": 1, "2": math.exp(-17)}, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (OPENAI, completion('{"ans', "abort")),
        (OPENAI, completion("", "insufficient_system_resource")),
        (OPENAI, completion("", None)),
        (CLAUDE, message("", None)),
        (CLAUDE, message('{"ans', "error")),
    ],
)
def test_a_reply_that_the_server_broke_off_is_asked_again(server, model, failure):
    server.script = lambda _: failure if len(server.bodies) == 2 else None
    results = run(model)
    assert (len(results.records), results.misses, results.manifest.n_lost) == (2, {}, 1)


def test_a_field_that_a_gateway_refuses_under_http_200_is_left_out(server):
    refused = {"error": {"code": 400, "message": "no logprobs"}}
    server.script = lambda body: refused if "logprobs" in body else None
    assert len(run(OPENAI).records) == 2


def test_a_server_that_lists_a_model_under_claudes_name_is_not_taken_for_claude(
    server, monkeypatch
):
    monkeypatch.setattr(loopback, "model_info", lambda m: {"id": m, "owned_by": "library"})
    assert run(CLAUDE).usage.cost_usd is None
    server.script = cutting(300)
    with pytest.raises(cg.LlmError, match="cuts"):
        run(CLAUDE, context="full", steps=40)


def vllm_run(handler, **settings):
    with Vllm() as server:
        server.RequestHandlerClass = handler
        return run(cg.load("openai:big", base_url=f"{server.url}/v1"), **settings)


def failing_second_call(failure):
    """A handler that fails, once, the call for the rest of the word "right"."""
    failures = [failure]

    class Failing(VllmHandler):
        def send(self, status, body, headers):
            if "choices" in body and self.server.texts[-1].endswith(" ri") and failures:
                status, body, headers = failures.pop()
            super().send(status, body, headers)

    return Failing


def test_only_the_call_that_was_turned_away_is_made_again():
    results = vllm_run(failing_second_call(error(429)), labels=["left", "right"])
    assert [record.usage.calls for record in results.records] == [2 + 2, 2]  # 2 test for a cut.
    assert results.manifest.n_lost == 0


def test_a_trials_first_call_is_counted_when_its_second_fails_for_good():
    with pytest.raises(cg.RunStopped, match="quota"):
        vllm_run(failing_second_call(error(402)), labels=["left", "right"])
    stored = cg.load_results("runs")
    assert (stored.records, stored.usage.calls) == ([], 2 + 1)  # Two calls set the run up.


@pytest.mark.parametrize("concurrency", [1, 20])
def test_trials_of_several_calls_stay_within_max_calls_over_several_starts(concurrency):
    paradigm = cg.paradigms.ConcurrentVI(steps=3, labels=["left", "right"])
    with Vllm() as server:
        subject = cg.load("openai:big", base_url=f"{server.url}/v1")
        for max_calls in (9, 9, 36):
            cg.run_all(paradigm, [subject], max_calls=max_calls, concurrency=concurrency)
            assert len(server.bodies) == max_calls == cg.load_results("runs").usage.calls


def test_a_crash_in_a_trials_second_call_is_charged_for_both():
    class Copying(VllmHandler):
        def complete(self, text, body):
            if text.endswith(" ri") and not made:
                shutil.copytree("runs", "crashed")
                made.append(len(self.server.bodies))
            return super().complete(text, body)

    made = []
    vllm_run(Copying, options={"concurrency": 1}, labels=["left", "right"])
    crashed = cg.load_results("crashed")
    assert [crashed.usage.calls + crashed.manifest.n_in_flight] == made


class Shrinking:
    """A server's script whose context shrinks. It answers "2" only to a prompt that it cut."""

    def __init__(self, server, at_call, by_tokens, restarts=False):
        self.server, self.at_call, self.by_tokens = server, at_call, by_tokens
        self.restarts, self.n_context = restarts, math.inf

    def __call__(self, body):
        n_tokens = len(re.findall(r"[a-zA-Z]{1,4}|[^ ]", prompt_of(body)))
        if len(self.server.bodies) >= self.at_call and self.n_context == math.inf:
            self.n_context = n_tokens - self.by_tokens
            if self.restarts:
                raise ConnectionResetError
        text, n_read = "2" if n_tokens > self.n_context else "1", min(n_tokens, self.n_context)
        if body["model"].startswith("claude"):
            return message(text, input_tokens=n_read)
        return completion(text, prompt_tokens=n_read)


def essays():
    letters = random.Random(0)

    def word():
        return "".join(letters.choices("abcdefgh", k=letters.randint(1, 9)))

    rows = [{"text": " ".join(word() for _ in range(letters.randint(150, 200)))} for _ in range(90)]
    return Rows(stimuli=rows, options=["1", "2"])


def history(context, **settings):
    one_chain = {"n_participants": 1, "conditions": [(0.4, 0.6)]}
    return cg.paradigms.ConcurrentVI(context=context, steps=90, **one_chain | settings)


@pytest.mark.parametrize(
    ("model", "paradigm", "by_tokens", "restarts"),
    [
        (OPENAI, history("full"), 1, False),
        (OPENAI, history("full"), -40, False),
        (OPENAI, history("full", chat_turns=True), 2, False),
        (OPENAI, history("window:20", n_participants=4), 1, False),
        ("claude-elsewhere", history("full"), 200, False),
        (OPENAI, essays(), 40, False),
        (OPENAI, essays(), 1, True),
    ],
)
def test_no_trial_is_stored_after_the_context_shrinks(server, model, paradigm, by_tokens, restarts):
    server.script = Shrinking(server, 60 * paradigm.n_participants, by_tokens, restarts)
    with pytest.raises(cg.RunStopped, match="cuts"):
        cg.run(paradigm, cg.load(model), concurrency=None if paradigm.n_participants > 1 else 1)
    responses = [record.response for record in cg.load_results("runs").records]
    assert len(responses) > 30 and set(responses) == {"1"}


@pytest.mark.parametrize("paradigm", [history("full"), essays()])
def test_a_steady_server_is_seldom_tested_again(server, paradigm):
    server.script = Shrinking(server, math.inf, 0)
    assert len(cg.run(paradigm, cg.load(OPENAI), concurrency=1).records) == 90
    assert len(server.bodies) <= 90 + 10


def like_ollama(n_context, n_written=1):
    """A message that does not fit is dropped whole, as Ollama does before a prefill."""

    def script(body):
        n_tokens = len(re.findall(r"[a-z]+|[^ ]", prompt_of(body)))
        reply = completion("a", prompt_tokens=n_tokens if n_tokens <= n_context else 5)
        reply["usage"]["completion_tokens"] = n_written
        return reply | {"system_fingerprint": "fp_ollama"}

    return script


@pytest.mark.parametrize(
    ("texts", "n_context", "n_written", "n_stored"),
    [
        (["word " * 80], 64, 1, 0),
        (["word " * 20], 300, 400, 0),  # The reply pushes the prompt out.
        (["word " * 200, "7" * 500], 400, 1, 1),  # Fewer bytes, but more tokens.
        (["7" * 500, "word " * 200], 400, 1, 0),
    ],
)
def test_what_ollama_drops_is_not_stored(server, texts, n_context, n_written, n_stored):
    paradigm = Rows(stimuli=[{"text": text} for text in texts], options=["a", "b"], ordered=True)
    server.script = like_ollama(n_context, n_written)
    with pytest.raises(cg.LlmError, match="cuts"):
        cg.run(paradigm, cg.load(OPENAI), concurrency=1)
    assert len(cg.load_results("runs").records) == n_stored
    server.script = like_ollama(1000, n_written)
    assert len(cg.run(paradigm, cg.load(OPENAI), concurrency=1).records) == len(texts)


@pytest.mark.filterwarnings("ignore:.*no token counts")
@pytest.mark.parametrize("at_call", [2, 3, 55])
def test_one_reply_without_counts_does_not_end_the_watch_for_cuts(server, at_call):
    shrinking = Shrinking(server, 60, 1)
    server.script = lambda body: (
        shrinking(body) | ({"usage": None} if len(server.bodies) == at_call else {})
    )
    with pytest.raises(cg.RunStopped, match="cuts"):
        cg.run(history("full"), cg.load(OPENAI), concurrency=1)
    assert {record.response for record in cg.load_results("runs").records} == {"1"}


def test_a_trial_with_one_call_uncounted_is_not_priced_from_the_others():
    class Forgetting(VllmHandler):
        def complete(self, text, body):
            return super().complete(text, body) | ({"usage": None} if text.endswith(" ri") else {})

    with Vllm() as server:
        server.RequestHandlerClass = Forgetting
        subject = cg.load("openai:big", base_url=f"{server.url}/v1", price=(1, 1))
        for _ in range(2):  # The second start prices what the first stored.
            assert run(subject, labels=["left", "right"]).usage.cost_usd is None


@pytest.mark.parametrize(("status", "n_lost"), [(503, 0), (504, 1)])
def test_a_gateways_time_out_may_have_been_billed(server, status, n_lost):
    server.script = lambda _: error(status) if len(server.bodies) == 2 else None
    assert run(CLAUDE).manifest.n_lost == n_lost


def test_a_system_prompt_that_a_servers_template_drops_is_refused():
    class Forgetful(VllmHandler):
        def render(self, body):
            """As Mistral's templates do, unless the user's message is the last."""
            answered = body["messages"][-1]["role"] == "assistant"
            kept = [m for m in body["messages"] if not answered or m["role"] != "system"]
            return super().render(body | {"messages": kept})

    with pytest.raises(cg.LlmError, match="drops"):
        vllm_run(Forgetful, system_prompt="Be a rat.")
    assert len(vllm_run(Forgetful, system_prompt="Be a rat.", prefill="").records) == 2


def test_the_dry_run_counts_images():
    pytest.importorskip("PIL")

    def n_tokens(side):
        rows = [{"text": "Which?", "image": np.zeros((side, side, 3)), "options": "a|b"}]
        return cg.plan_run(Rows(stimuli=rows), cg.load(CLAUDE)).usage.input_tokens

    assert n_tokens(1000) - n_tokens(10) == pytest.approx(1330, abs=10)
