"""What different servers do with a prefill, a long prompt, a thought and a failure."""

import itertools
import math
import random
import re

import numpy as np
import pytest
from loopback import Server, completion, error, message, prompt_of
from vllm_loopback import NEXT, Vllm

import contingency_llm as cg
from contingency_llm.paradigms import ConcurrentVI, Rows

CLAUDE, OPENAI = "claude-haiku-4-5", "openai:served"


def run(model, options=None, **settings):
    small = {"steps": 2, "n_participants": 1, "conditions": [(0.5, 0.5)]}
    subject = cg.load(model) if isinstance(model, str) else model
    return cg.run(ConcurrentVI(**small | settings), subject, **options or {})


@pytest.fixture
def vllm():
    with Vllm() as server:
        server.subject = cg.load("openai:big", base_url=f"{server.url}/v1")
        yield server


@pytest.mark.parametrize(
    ("labels", "chances", "n_calls"),
    [
        (("1", "2"), [0.5 * 0.7, 0.5 * 0.2 + 0.05], 1),
        (("left", "right"), [0.15 + 0.1, 0.1 * 0.5], 2),
        (("left", "rare"), [0.15 + 0.1, 1e-6], 1),
    ],
)
def test_vllm_scores_every_spelling_after_the_prefill(vllm, labels, chances, n_calls):
    results = run(vllm.subject, labels=labels)
    for record in results.records:
        assert np.exp(record.scores) == pytest.approx(chances, rel=1e-4)
    assert (record.usage.calls, record.prefill) == (n_calls, "Button")
    assert "response_format" not in vllm.bodies[-1]  # Under a grammar the options would hold all.
    assert results.model_inputs()[-1].rstrip() == vllm.texts[-n_calls]
    assert results.model_inputs()[-1].startswith("<system>You are Big.<end>")


def test_the_runner_shapes_a_servers_scores_as_it_does_a_local_models(vllm):
    record = run(vllm.subject, temperature=0.5).records[0]
    assert np.diff(record.shaped) == pytest.approx(2 * math.log(0.15 / 0.35))


def test_an_option_that_is_not_listed_is_sampled_under_the_same_prefill(vllm):
    vllm.tokenizes = False
    assert run(vllm.subject).answer_mode == "scored"
    results = run(vllm.subject, {"keep_going": True}, labels=["left", "rare"], steps=200)
    assert results.answer_mode == "sampled" and results.model_inputs()[0] is None
    assert np.mean([r.response == "left" for r in results.records]) == pytest.approx(0.28, abs=0.1)


def test_a_server_that_trims_the_prefill_gives_no_score_from_the_wrong_place(vllm, monkeypatch):
    monkeypatch.setitem(NEXT, "Button", {"2": 0.5, " ": 0.4, "1": 0.05})
    assert run(vllm.subject).answer_mode == "scored"
    vllm.trims = True
    assert not any(record.scores for record in run(vllm.subject, seed=1).records)


def test_a_model_that_thinks_is_left_to_think(vllm):
    vllm.thought = "Hmm."
    record = run(vllm.subject).records[0]
    assert record.prefill is None and record.reasoning == "Hmm."
    with pytest.raises(cg.LlmError, match="prefill"):
        run(vllm.subject, prefill="Button")


@pytest.mark.parametrize("model", [CLAUDE, OPENAI])
def test_a_system_prompt_and_turns_reach_the_api(server, model):
    results = run(
        model, system_prompt="Be a rat.", context="full", chat_turns=True, conditions=[(1, 1)]
    )
    body = server.bodies[-1]
    chat = [(m["role"], prompt_of({"messages": [m]})) for m in body["messages"]]
    assert body.get("system") == "Be a rat." if model == CLAUDE else chat[0][1] == "Be a rat."
    assert chat[-3:] == [
        ("user", results.prompts()[0]),
        ("assistant", f"Button {results.records[0].response}"),
        ("user", "Points: 1\nTrial 2. Your press (1 or 2):"),
    ]


def test_a_prefill_is_obeyed_or_refused(server):
    server.script = lambda _: message(" 2, since 1 has not paid", "max_tokens")
    record = run(CLAUDE, prefill="I press ").records[0]
    assert server.bodies[-1]["messages"][-1] == {"role": "assistant", "content": "I press"}
    assert record.response == "2" and "output_config" not in server.bodies[-1]
    server.script = lambda _: "Once"  # It begins a new answer.
    for model in ("claude-sonnet-5-6", OPENAI):
        with pytest.raises(cg.LlmError, match="prefill"):
            run(model, prefill="I press")


def cutting(n_tokens, keeps=lambda body: body["messages"]):
    def script(body):
        length = len(prompt_of({"messages": keeps(body)}))
        count = min(length // 2, n_tokens)
        if body["model"].startswith("claude"):
            return message("1", input_tokens=count)
        return completion("1", prompt_tokens=count)

    return script


@pytest.mark.parametrize("model", [OPENAI, "claude-elsewhere"])
@pytest.mark.parametrize("context", ["full", "window:30"])
def test_no_trial_is_stored_from_a_server_that_cuts_prompts(server, model, context):
    long = {"context": context, "steps": 40}
    server.script = cutting(10_000)
    with pytest.raises(cg.RunStopped) as stopped:
        run(model, {"max_calls": 8}, **long)
    server.script = cutting(300)  # Restarted with a smaller context.
    with pytest.raises(cg.LlmError, match="cuts"):
        run(model, **long)
    assert len(cg.load_results("runs").records) == len(stopped.value.results.records) > 0


def test_a_server_that_drops_early_turns_is_caught(server):
    server.script = cutting(10_000, keeps=lambda body: body["messages"][-21:])
    with pytest.raises(cg.LlmError, match="cuts"):
        run(OPENAI, context="full", chat_turns=True, steps=30)


def test_a_prompt_that_is_short_but_has_more_tokens_is_checked_when_it_comes(server):
    server.script = lambda body: completion(
        "a", prompt_tokens=min(len(prompt_of(body)) // 4 + prompt_of(body).count("7"), 400)
    )
    rows = [{"text": "word " * 150}, {"text": "7" * 500}]
    with pytest.raises(cg.RunStopped, match="cuts") as stopped:
        paradigm = Rows(stimuli=rows, options=["a", "b"], ordered=True)
        cg.run(paradigm, cg.load(OPENAI), concurrency=1)
    assert len(stopped.value.results.records) == 1


def test_a_server_that_refuses_long_prompts_is_met_before_the_run(server):
    server.script = lambda body: error(400) if len(prompt_of(body)) > 5000 else None
    with pytest.raises(cg.LlmError, match="longest prompt"):
        run(OPENAI, context="full", steps=300)
    assert len(server.bodies) == 2


def test_a_gateways_failure_is_retried_and_content_in_parts_is_read(server):
    failed = completion(None, "error")
    failed["choices"][0]["error"] = {"code": 502, "message": "upstream"}
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "1?"}]}
    parts = completion([thought, {"type": "text", "text": "2"}]) | {"provider": "Acme"}
    replies = [failed, {"error": {"code": 429}}, completion("", "error"), parts]
    server.script = lambda _: replies[(len(server.bodies) - 1) % 4]
    run(OPENAI, steps=5)
    stored = cg.load_results("runs").records
    assert [(r.response, r.reasoning, r.provider) for r in stored] == [("2", "1?", "Acme")] * 5


@pytest.mark.parametrize("inline", [False, True])
def test_the_answer_is_found_by_position_among_listed_thoughts(server, inline):
    coin = random.Random(0)

    def position(token, **chances):
        top = [{"token": t[1:], "logprob": math.log(p)} for t, p in chances.items()]
        return {"token": token, "top_logprobs": top}

    def script(_):
        answer = coin.choice("12")
        tokens = [position("<think>"), position("1", _1=0.9, _2=0.1), position("</think>")]
        tokens += [position('{"answer":"'), position(answer, _1=0.4, _2=0.5), position('"}')]
        text = "<think>1</think>" * inline + f'{{"answer":"{answer}"}}'
        return completion(text, logprobs={"content": tokens})

    server.script = script
    for record in run(OPENAI, steps=10).records:
        assert np.exp(record.scores) == pytest.approx([0.4, 0.5])
        assert record.reasoning == ("1" if inline else None)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"total_tokens": 1100}, 100 * 1 + 1000 * 10),
        ({"prompt_tokens_details": {"cache_write_tokens": 80}}, 20 + 80 * 1.25 + 10 * 10),
    ],
)
def test_thinking_and_cache_writes_are_charged(server, usage, cost):
    reply = completion("1")
    reply["usage"] |= usage
    server.script = lambda _: reply
    record = run(cg.load(OPENAI, price=(1, 10))).records[0]
    assert record.usage.cost_usd == pytest.approx(cost / 1e6)


@pytest.mark.parametrize(
    "detail",
    [
        {"type": "insufficient_quota", "code": None},
        {"code": "credit_balance_exhausted"},
        {"code": "project_spend_limit_exceeded"},
        {"code": "organization_usage_limit_exceeded"},
    ],
)
def test_a_billing_error_is_not_retried(server, detail):
    server.script = lambda _: (429, {"error": detail}, {})
    with pytest.raises(cg.LlmError, match="quota"):
        run(OPENAI)
    assert len(server.bodies) == 1


def test_what_ollama_ignores_is_not_recorded_as_applied(server):
    server.script = lambda body: cutting(10_000)(body) | {"system_fingerprint": "fp_ollama"}
    serving = run(OPENAI).manifest.serving
    assert "top_p" in serving and not {"top_k", "min_p", "repeat_penalty"} & serving.keys()
    with pytest.raises(cg.LlmError, match="ignores top_k"):
        run(OPENAI, top_k=1)


def test_claude_is_refused_temperature_with_top_p_before_any_call(server):
    with pytest.raises(cg.LlmError, match="not both"):
        run(CLAUDE, temperature=0.5, top_p=0.9)
    assert not server.bodies


def test_claude_gets_no_cache_mark_where_the_schema_changes(server):
    for second, marked in (("1|2", True), ("1|3", False)):
        rows = [{"text": "a", "options": "1|2"}, {"text": "b", "options": second}]
        server.bodies.clear()
        cg.run(Rows(stimuli=rows, instructions="Long.", context="full"), cg.load(CLAUDE))
        assert ["cache_control" in str(body) for body in server.bodies] == [marked] * 2


def test_claudes_list_price_holds_only_where_claude_is_served(server):
    assert cg.load("claude-fable-5-2").price[:2] == (10, 50)
    assert cg.load("claude-opus-4-5-20251101").price[:2] == (5, 25)
    with Server() as other:
        assert run(cg.load(CLAUDE, base_url=other.url)).usage.cost_usd is None
        assert run(cg.load(CLAUDE, base_url=other.url, price=(1, 1)), seed=1).usage.cost_usd


def test_a_server_that_counts_no_tokens_is_warned_of(server):
    server.script = lambda _: completion("1", prompt_tokens=None)
    with pytest.warns(cg.LlmWarning, match="no token counts"):
        run(OPENAI, context="full", steps=20)


@pytest.mark.parametrize("settings", [{"steps": 5}, {"steps": 120, "context": "full"}])
def test_the_dry_run_is_near_the_bill_and_its_upper_figure_is_above_it(server, settings):
    cached = set()

    def bill(body):
        """Words, digits and marks are a token each; a marked prefix of 512 or more is cached."""
        blocks = body["messages"][0]["content"]
        texts = list(itertools.accumulate(block["text"] for block in blocks))
        sizes = [190 + len(re.findall(r"[A-Za-z]+|[^ ]", text)) for text in texts]
        read = max((n for text, n in zip(texts, sizes, strict=True) if text in cached), default=0)
        written = 0
        if "cache_control" in str(blocks) and sizes[-2] >= 512:
            cached.add(texts[-2])
            written = sizes[-2] - read
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        return message("1", input_tokens=sizes[-1] - read - written, **counts)

    server.script = bill
    subject = cg.load("claude-haiku-5-5")
    paradigm = ConcurrentVI(n_participants=1, conditions=[(0.5, 0.5)], **settings)
    plan, billed = cg.plan_run(paradigm, subject), cg.run(paradigm, subject).usage
    assert plan.usage.cost_usd == pytest.approx(billed.cost_usd, rel=0.2)
    assert plan.most_cost_usd > billed.cost_usd
