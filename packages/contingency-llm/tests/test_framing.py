"""Prefills, turns and spellings, as far as they need no model."""

import itertools
import math
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import contingency_llm as cg
from contingency_llm.core.answers import read_opening
from contingency_llm.core.framing import Framing
from contingency_llm.paradigms import CategoryLearning, ConcurrentVI, Rows
from contingency_llm.subjects.api.logprobs import Position, scores_after_prefill


class Listener(cg.Subject):
    abilities = frozenset({"text", "chat", "prefill"})

    def respond(self, queries):
        self.heard = [q.task.framing.messages(q.prompt, q.prefill) for q in queries][-1]
        return [cg.Reply(query.trial.options[0]) for query in queries]


def last_chat(paradigm):
    subject = Listener()
    cg.run(paradigm, subject, out=False)
    return [message["content"] for message in subject.heard]


@pytest.mark.parametrize(
    ("settings", "end"),
    [
        ({}, "Button"),
        ({"language": "ja"}, "ボタン"),
        ({"context": "full"}, "Trial 3: pressed"),
        ({"context": "full", "steps": 1}, "Button"),
        ({"context": "window:1", "language": "ja"}, "試行3：ボタン"),
        ({"template": "Which door, {buttons}?"}, "Which door, 1 or 2?"),
        ({"template": "Which door?", "prefill": "Door "}, "Door"),
    ],
)
def test_the_benchmarks_prefill_is_what_its_prompt_puts_before_a_label(settings, end):
    small = {"steps": 3, "n_participants": 1, "conditions": [(0.5, 0.5)]}
    assert last_chat(ConcurrentVI(**small | settings))[-1] == end


def test_any_paradigms_examples_and_feedback_can_be_turns():
    rows = [{"text": "Pear", "answer": "fruit"}, {"text": "Leek", "answer": "other"}]
    paradigm = Rows(
        stimuli=rows,
        options=["other", "fruit"],
        examples=[{"text": "Plum", "answer": "fruit"}],
        **{"cue": "Kind:", "context": "full", "feedback": True, "ordered": True},
        **{"chat_turns": True, "system_prompt": "Sort them."},
    )
    turns = ["Plum\nKind:", "Kind: fruit", "Pear\nKind:", "Kind: fruit", "Leek\nKind:"]
    assert last_chat(paradigm) == ["Sort them.", *turns, "Kind:"]


def test_a_framing_that_cannot_be_obeyed_is_refused(cli):
    class Own(cg.BaseLLMClient):
        def reply(self, prompt):
            return "A"

    for settings in ({"system_prompt": "x"}, {"prefill": "x"}, {"chat_turns": True}):
        with pytest.raises(cg.LlmError, match="cannot"):
            cg.run(CategoryLearning(**settings), Own())
    with pytest.raises(cg.LlmError, match="no earlier answers"):
        cg.run(CategoryLearning(chat_turns=True, context="isolated"), Listener())
    assert "--context full" in cli("run --mock --chat-turns", exit_code=2).stderr
    assert "hf:" in cli("run --model claude-haiku-4-5 --dtype float16", exit_code=2).stderr


@given(
    st.lists(st.text("aAbB1 赤", min_size=1, max_size=3), min_size=2, max_size=4),
    st.sampled_from(["Door ", "Door:\n", "ボタン"]),
)
def test_no_spelling_counts_for_two_options(texts, begun):
    options = list(dict.fromkeys(filter(None, map(str.strip, texts))))
    spellings = list(itertools.chain(*Framing().spellings(options, begun)))
    assert len(spellings) == len(set(spellings))


@given(st.integers(0, 10**6), st.integers(1, 3))
def test_following_a_servers_tokens_sums_every_way_to_write_an_option(seed, n_positions):
    tokens = [" ", " a", "a", "b", "ab", " c", "c", "."]

    def chances(text):
        generator = random.Random(f"{seed}{text}")
        weights = [generator.uniform(0.2, 1) for _ in tokens]
        return {token: weight / sum(weights) for token, weight in zip(tokens, weights, strict=True)}

    def chance_of(wanted, written=""):
        if written == wanted or not wanted.startswith(written):
            return float(written == wanted)
        return sum(p * chance_of(wanted, written + t) for t, p in chances(written).items())

    def go_on(written):
        positions = []
        for _ in range(n_positions):
            listed = chances(written)
            positions.append(Position(max(listed, key=listed.get), list(listed.items())))
            written += positions[-1].token
        return positions

    spellings = [[" ab", "ab"], [" c", "c"]]
    expected = [sum(map(chance_of, each)) for each in spellings]
    found = scores_after_prefill(go_on, spellings)
    assert list(map(math.exp, found)) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("text", "option"),
    [(" 10 is", "10"), (" 1: presses", "1"), (" 12", None), (" 1.5", None), (" **Up**", "up")],
)
def test_after_a_prefill_the_answer_is_the_option_that_comes_first(text, option):
    assert read_opening(text, ["1", "10", "up"]) == option
