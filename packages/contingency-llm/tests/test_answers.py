import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from contingency_llm import LlmError
from contingency_llm.core.answers import read_option
from contingency_llm.core.shaping import Shaping, sample


@pytest.mark.parametrize(
    "text",
    [
        *("I will press button 2 this time.", "I'll press 2 to explore.", "ボタン2を選択します"),
        *("2", " 2\n", "**2**", "Button 2.", "２", "ボタン2を押します。", '{"answer": "2"}', "`2`"),
        *("<think>1 or 2? Surely 1.</think>\n2", "so 1 is worse</think>2", "I press button 2."),
        *('```json\n{"answer": 2}\n```', "Trial 1: I choose **2**", "Answer: 2", "答えは２です"),
    ],
)
def test_answers_as_models_write_them_are_read(text):
    assert read_option(text, ("1", "2")) == "2"


@pytest.mark.parametrize(
    "text",
    [
        *("", "12", "1 or 2", "21", "1.5", "0.1", "-1", "1/3", "3", "Not 1.", "I won't press 1"),
        *("<think>I pick 1", "Trial 2", "I have 1 point", "There are 2 buttons.", "1?", "10%"),
        "Button 1 has paid less, so I will press the other one.",
        "1. First, look at the totals.",
        "Button 1: presses 0, points 0",
        "ボタン1は押しません",
        "Last time I chose 1. I'll switch.",
        "The worse button is 1. I'll take the other.",
        "My last choice: 2. Time to try the other one.",
    ],
)
def test_nothing_is_guessed(text):
    assert read_option(text, ("1", "2")) is None


def test_word_options():
    statuses = ("grammatical", "ungrammatical")
    assert read_option("It is Ungrammatical.", statuses) == "ungrammatical"
    assert read_option("not grammatical", statuses) is None
    assert read_option("It is a square, so the category is B", ("A", "B")) == "B"
    assert read_option("This is a hard one", ("A", "B")) is None
    assert read_option("10", ("1", "10")) == "10"
    assert read_option("-1", ("1", "2")) is None


@given(st.text())
def test_an_answer_is_always_an_option_that_the_text_holds(text):
    found = read_option(text, ("left", "right"))
    assert found is None or found in text.casefold()


@pytest.mark.parametrize(
    ("shaping", "expected"),
    [
        (Shaping(0.5), (0.658, 0.237, 0.105)),
        (Shaping(0.5, top_k=2), (0.735, 0.265, 0)),
        (Shaping(0.5, top_k=2, top_p=0.7), (1, 0, 0)),
        (Shaping(top_p=0.8), (0.625, 0.375, 0)),
        (Shaping(0), (1, 0, 0)),
    ],
)
def test_shaping_order(shaping, expected):
    assert np.exp(shaping.apply(np.log([0.5, 0.3, 0.2]).tolist())) == pytest.approx(
        expected, abs=1e-3
    )


@given(
    st.lists(st.floats(-700, 0), min_size=2, max_size=6),
    st.builds(Shaping, st.floats(0.01, 10), st.none() | st.integers(1, 6), st.floats(0.01, 1)),
    st.floats(0, 1, exclude_max=True),
)
def test_shaping_gives_a_distribution_and_sampling_stays_inside_it(scores, shaping, uniform):
    shaped = shaping.apply(scores)
    assert sum(map(math.exp, shaped)) == pytest.approx(1)
    assert shaped[int(np.argmax(scores))] == pytest.approx(max(shaped))
    assert shaped[sample(shaped, uniform)] > -math.inf


@pytest.mark.parametrize("scores", [[math.nan, 0], [0, math.nan], [-math.inf, -math.inf]])
def test_scores_that_are_no_distribution_are_refused(scores):
    with pytest.raises(LlmError, match="no distribution"):
        Shaping().apply(scores)
