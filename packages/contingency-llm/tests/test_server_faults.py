"""Replies and servers that could pass for a model's answer, or hide part of a bill."""

import math

import loopback
import numpy as np
import pytest
from loopback import completion, error, message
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


def test_a_trials_first_call_is_counted_when_its_second_is_turned_away():
    class Busy(VllmHandler):
        n_refusals = 1

        def send(self, status, body, headers):
            if "choices" in body and self.server.texts[-1].endswith(" ri") and Busy.n_refusals:
                Busy.n_refusals -= 1
                status, body, headers = error(429)
            super().send(status, body, headers)

    assert vllm_run(Busy, labels=["left", "right"]).manifest.n_lost == 1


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
