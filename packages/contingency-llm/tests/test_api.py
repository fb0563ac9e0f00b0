"""Both real SDKs against a loopback server."""

import asyncio
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from loopback import Server, completion, error, fixed_answer, message

import contingency_llm as cg

CLAUDE, OPENAI = "claude-haiku-4-5", "openai:served"
both = pytest.mark.parametrize("model", [CLAUDE, OPENAI])


def run(model, options=None, **settings):
    paradigm = cg.paradigms.ConcurrentVI(**{"steps": 4, "n_participants": 2} | settings)
    return cg.run(paradigm, cg.load(model) if isinstance(model, str) else model, **options or {})


def trials(results):
    return [(r.key, r.response, r.reinforced) for r in results.records]


def everything_written():
    return "".join(p.read_text(encoding="utf-8") for p in Path().rglob("*") if p.is_file())


@both
def test_a_run_with_a_fifth_of_calls_failing_equals_an_unbroken_one(server, model):
    unbroken = run(model, {"out": False, "concurrency": 1})
    assert [r.response for r in unbroken.records] == list(map(fixed_answer, unbroken.prompts()))
    n_answered = len(server.answered)
    server.failing = 0.2
    assert trials(run(model)) == trials(unbroken)
    assert len(server.bodies) > len(server.answered) == 2 * n_answered


def test_claude_gets_a_forced_choice_room_to_think_and_no_sampling_settings(server):
    results = run("claude-sonnet-5-6", {"concurrency": 1})
    body = server.bodies[-1]
    assert body.keys() == {"model", "messages", "max_tokens", "output_config"}
    assert body["output_config"]["format"]["schema"]["properties"]["answer"]["enum"] == ["2", "1"]
    assert body["max_tokens"] == 8192
    assert results.answering_models == ["claude-served-1"]
    assert results.usage.cost_usd == pytest.approx(40 * (100 * 2 + 10 * 10) / 1e6)


def test_claudes_request_is_what_the_sdks_own_method_sends(server):
    import anthropic

    run(cg.load("claude-haiku-5-5", thinking="off", effort="low"), steps=1)
    ours, our_headers = server.bodies[-1], server.headers[-1]
    with anthropic.Anthropic() as client:
        client.messages.create(**ours)
    assert server.bodies[-1] == ours and ours["thinking"] == {"type": "disabled"}
    for name in ("authorization", "anthropic-version", "anthropic-beta"):
        assert server.headers[-1][name] == our_headers[name]


def test_full_history_grows_by_blocks_with_the_cache_mark_on_the_last_trial(server):
    server.script = lambda _: message(
        "1", cache_read_input_tokens=1000, cache_creation_input_tokens=40
    )
    results = run(CLAUDE, {"concurrency": 1}, context="full")
    earlier, later = (body["messages"][0]["content"] for body in server.bodies[2:4])
    assert [b["text"] for b in earlier[:-1]] == [b["text"] for b in later[:-2]]
    assert ["cache_control" in block for block in later] == [False, False, False, True, False]
    usage = results.records[0].usage
    assert usage.input_tokens == 1140
    assert usage.cost_usd == pytest.approx((100 + 1000 * 0.1 + 40 * 1.25 + 10 * 5) / 1e6)


@pytest.mark.parametrize(
    ("model", "reply", "miss"),
    [
        (CLAUDE, message("1", "refusal"), "refused"),
        (CLAUDE, message("1", "max_tokens"), "cut_off"),
        (CLAUDE, message("1", "some_new_reason"), "unreadable"),
        (OPENAI, completion("1", "length"), "cut_off"),
        (OPENAI, completion("1", "content_filter"), "refused"),
        (OPENAI, completion(None), "unreadable"),
    ],
)
def test_refusals_and_cut_offs_are_misses(server, model, reply, miss):
    server.script = lambda _: reply
    assert run(model, steps=1).misses == {miss: 10}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--model claude-haiku-4-5 --model claude-typo", "no model 'claude-typo'"),
        ("--model claude-sonnet-5-6 --temperature 0.5", "takes no temperature"),
        ("--model claude-sonnet-5-6 --thinking off", "thinking off"),
        ("--model claude-sonnet-5-6 --effort max", "effort"),
        ("--model claude-haiku-4-5 --context full --steps 90000", "window:K"),
        ("--model openai:served --max-cost 1", "price of openai:served is unknown"),
        ("--model openai:served --base-url http://me:pw@127.0.0.1/v1", "no password"),
    ],
)
def test_what_cannot_work_fails_before_any_spending(server, cli, arguments, cause):
    assert cause in cli(f"run {arguments}", exit_code=2).stderr
    assert not server.bodies


def test_older_claude_models_take_a_temperature_under_the_older_version(server):
    run(CLAUDE, steps=1, temperature=0.5)
    assert server.bodies[-1]["temperature"] == 0.5
    assert server.headers[-1]["anthropic-version"] == "2023-06-01"


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (CLAUDE, error(429, code="enforced_spend_limit_reached")),
        (OPENAI, error(429, code="insufficient_quota")),
        (CLAUDE, error(401, "bad key sk-ant-SECRET-1234")),
        (OPENAI, error(400, "bad key sk-openai-SECRET-5678")),
        (CLAUDE, error(429, **{"retry-after": "86400"})),
        (OPENAI, error(500, **{"x-should-retry": "false"})),
    ],
)
def test_what_does_not_pass_stops_at_once_and_resumably(server, cli, model, failure):
    server.script = lambda _: failure if len(server.bodies) > 7 else None
    line = f"run --model {model} --steps 4 --participants 2 --concurrency 1 --json"
    stopped = cli(line, exit_code=1)
    assert len(server.bodies) == 8
    assert "SECRET" not in stopped.output + everything_written()
    server.script = lambda _: None
    resumed = cli(line)
    assert "Resuming" in resumed.stderr
    assert json.loads(resumed.stdout)["results"][0]["n_trials"] == 40
    assert len(server.answered) == 40 + (model == OPENAI)


@both
def test_retry_after_is_obeyed_and_attempts_do_not_multiply(server, model):
    server.script = lambda _: (
        error(429, **{"retry-after": "0.3"})
        if len(server.bodies) == 1
        else error(500)
        if len(server.bodies) == 2
        else error(503, **{"retry-after-ms": "1"})
    )
    with pytest.raises(cg.RunStopped, match="12 attempts"):
        run(model, {"concurrency": 1})
    assert len(server.bodies) == 12
    assert server.times_s[1] - server.times_s[0] >= 0.3


def test_a_time_out_is_retried(server):
    server.script = lambda _: time.sleep(1.5) if len(server.bodies) == 1 else None
    assert len(run(cg.load(CLAUDE, timeout_s=0.5), {"concurrency": 1}, steps=1).records) == 10
    assert len(server.bodies) >= 11


def test_one_models_failure_leaves_the_others_results(server):
    server.script = lambda body: error(402) if "sonnet" in body["model"] else None
    good, bad = cg.run_benchmark([CLAUDE, "claude-sonnet-5-6"], steps_per_condition=10)
    assert good.sensitivity_total is not None and not good.stopped
    assert bad.sensitivity_total is None and "quota" in bad.stopped


def test_a_run_of_unreadable_answers_stops_early(server, cli):
    server.script = lambda _: "Hello!"
    assert "nearly every" in cli(f"run --model {CLAUDE} --concurrency 1", exit_code=1).stderr
    assert len(server.bodies) == 38
    cli(f"run --model {CLAUDE} --steps 3 --keep-going", exit_code=1)
    assert len(server.bodies) == 38 + 60


def test_budgets_hold_across_models_and_resumes(server, cli):
    line = f"run --model {CLAUDE} --model claude-sonnet-5-6 --steps 5"
    for _ in range(2):
        cli(line, "--max-calls", 33, exit_code=1)
        assert len(server.bodies) == 33
    for _ in range(4):
        cli(line, "--max-cost", 0.02, exit_code=1)
    spent = sum({CLAUDE: 150e-6}.get(body["model"], 300e-6) for body in server.bodies)
    assert 0.019 < spent <= 0.02
    cli(line)
    assert len(server.bodies) == 200


def test_lost_replies_and_set_up_calls_count_towards_the_budget(server, cli):
    for _ in range(2):
        cli(f"run --model {OPENAI} --max-calls 1", exit_code=1)
    assert len(server.bodies) == 1
    cli("report runs")
    server.script = lambda _: {"not": "a message"}
    cli(f"run --model {CLAUDE} --max-calls 3", exit_code=1)
    assert len(server.bodies) == 1 + 3


def test_a_price_can_be_given_later(server, cli):
    cli(f"run --model {OPENAI} --steps 2 --max-calls 10", exit_code=1)
    done = cli(f"run --model {OPENAI} --steps 2 --price {OPENAI} 1 10 --max-cost 1 --json")
    assert json.loads(done.stdout)["results"][0]["usage"]["cost_usd"] == pytest.approx(41 * 2e-4)


@pytest.mark.parametrize("model", [OPENAI, "claude-elsewhere"])
def test_another_model_behind_the_same_name_gets_its_own_trials(server, model):
    first = run(model, steps=1).folder
    server.loaded = "second.gguf"
    with pytest.raises(cg.LlmError, match=r"served was 'first\.gguf'"):
        run(model, {"out": first}, steps=1)
    second = run(model, steps=1).folder
    with Server() as other:
        third = run(cg.load(model, base_url=f"{other.url}/v1"), steps=1).folder
    assert len({first, second, third}) == 3


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send SIGTERM")
def test_sigterm_keeps_the_calls_in_flight(server):
    server.delay_s = 0.3
    with subprocess.Popen(
        [sys.executable, "-m", "contingency_llm", "run", "--model", CLAUDE]
    ) as child:
        while len(server.bodies) < 25 and child.poll() is None:
            time.sleep(0.01)
        child.terminate()
    assert child.returncode == 1
    assert len(cg.load_results("runs").records) == len(server.bodies)


def test_concurrency_and_the_rate_cap_are_shared_by_all_models(server):
    server.delay_s = 0.03
    models = [CLAUDE, "claude-sonnet-5-6"]
    cg.run_benchmark(models, steps_per_condition=1, concurrency=3, out=False)
    assert 1 < server.most_in_flight <= 3
    started_s = time.monotonic()
    cg.run_benchmark(models, steps_per_condition=1, requests_per_minute=3000, out=False)
    assert server.times_s[-1] - started_s >= 39 * 0.02


def test_it_runs_inside_an_event_loop_as_in_jupyter(server):
    async def cell():
        return run(CLAUDE, steps=1)

    assert len(asyncio.run(cell()).records) == 10


def test_a_dry_run_needs_no_key_and_says_when_the_price_is_unknown(cli):
    shown = cli(f"run --dry-run --model {CLAUDE} --model openai:gpt-4.1").stdout
    claude, openai = shown.split("\n\n")
    assert "2,000 calls" in claude and "$" in claude and "| Trial 1. So far:" in claude
    assert "price is unknown" in openai and "$" not in openai
    assert not list(Path().iterdir())


@both
def test_a_key_goes_to_another_address_only_when_asked(server, cli, monkeypatch, model):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-SECRET")
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_CUSTOM_HEADERS", "Authorization: SECRET\nX-Key: SECRET")
    monkeypatch.setenv("LOCAL_KEY", "local-key-1")
    with Server() as other:
        line = f"run --model {model} --steps 1 --base-url {other.url}/v1"
        cli(line)
        assert other.headers and "SECRET" not in "".join(map(str, other.headers))
        cli(line, "--api-key-env", "LOCAL_KEY", "--seed", 1)
        assert other.headers[-1]["authorization"] == "Bearer local-key-1"
    assert not server.headers and "local-key-1" not in everything_written()


def test_a_servers_sampling_defaults_are_neutralised_where_it_accepts_that(server):
    run(OPENAI, steps=1)
    neutral = {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0}
    assert neutral.items() <= server.bodies[-1].items()

    refused = {"top_k", "min_p", "logprobs", "max_tokens", "generation_config", "repeat_penalty"}
    server.script = lambda body: error(422) if refused & body.keys() else None
    results = run("openai:strict", steps=1)
    assert results.manifest.serving.keys() == {
        *("max_completion_tokens", "response_format", "temperature", "top_p")
    }
    with pytest.raises(cg.LlmError, match="top_k"):
        run("openai:strict", top_k=1)


def test_openai_itself_is_sent_nothing_that_the_user_did_not_set(server, monkeypatch):
    provider = cg.OpenAIClient._provider._replace(home=server.url + "/v1")
    monkeypatch.setattr(cg.OpenAIClient, "_provider", provider)
    run(OPENAI, steps=1)
    assert not {"temperature", "top_p", "top_k", "max_tokens", "n"} & server.bodies[-1].keys()


def with_probabilities(**top):
    others = [{"token": token[1:], "logprob": value} for token, value in top.items()]
    tokens = [{"token": '{"answer":"', "top_logprobs": []}, {"token": "1", "top_logprobs": others}]
    return completion('{"answer":"1"}', logprobs={"content": tokens})


def test_probabilities_are_used_only_where_every_option_has_one(server):
    server.script = lambda _: with_probabilities(_1=math.log(0.2), _2=math.log(0.6))
    scored = run("openai:a", steps=20)
    assert (scored.answer_mode, scored.option_mass) == ("scored", pytest.approx(0.8))
    assert np.mean([r.response == "2" for r in scored.records]) == pytest.approx(0.75, abs=0.08)
    server.script = lambda _: with_probabilities(_1=-0.01, _2=-9999.0)
    sampled = run("openai:b", steps=20)
    assert (sampled.answer_mode, {r.response for r in sampled.records}) == ("sampled", {"1"})
    assert scored.unlike(sampled) == ["answers 'scored' vs 'sampled'"]


def test_a_comparison_says_when_thinking_differs(server, cli):
    warnings = cli(f"run --model {CLAUDE} --model claude-sonnet-5-6 --steps 2").stderr
    assert "not run alike: thinking by default False vs True" in warnings
