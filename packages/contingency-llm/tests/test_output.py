"""The numbers in exports, reports and figures, against values worked out from the trials."""

import csv
import errno
import html
import math
import os
import re
from pathlib import Path

import numpy as np
import pytest

import contingency_llm as cg
from contingency_llm.output.drawing import drawn
from contingency_llm.paradigms import ConcurrentVI

CONDITIONS = [(0.2, 0.6), (0.4, 0.4), (0.6, 0.2)]
P_TOP = (0.2, 0.45, 0.85)  # By condition.


class Fixed(cg.Subject):
    """Gives the buttons half its probability, split as P_TOP says."""

    def respond(self, queries):
        return [self._score(query) for query in queries]

    def _score(self, query):
        p = P_TOP[query.key[1]]
        return cg.Scores([math.log((p if o == "top" else 1 - p) / 2) for o in query.trial.options])


@pytest.fixture(scope="module")
def results():
    paradigm = ConcurrentVI(conditions=CONDITIONS, labels=["top", "low"], steps=100, seed=3)
    return cg.run(paradigm, Fixed(), out=False)


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def counted(results, **where):
    """Responses and reinforcers on (top, low)."""
    records = [r for r in results.records if all(getattr(r, k) == v for k, v in where.items())]
    pressed = [[r for r in records if r.response == label] for label in ("top", "low")]
    return np.array([[len(each), sum(r.reinforced for r in each)] for each in pressed]).T


def test_the_draws_are_those_of_every_stored_run():
    assert cg.Draws(0).uniform("response", 0) == 0.09411164377137149
    assert cg.Draws(7, 2, 3).uniform("bait 2", 41) == 0.41513413562686163


def test_the_table_of_trials(results):
    rows = table(cg.export_tables([results], "out")[0])
    assert len(rows) == 1200
    for row, record in zip(rows, results.records, strict=True):
        first, second = CONDITIONS[record.chain]
        assert float(row.pop("p_button_1")) == pytest.approx(P_TOP[record.chain])
        assert float(row.pop("option_mass")) == pytest.approx(0.5)
        assert row == {
            "model": "Fixed",
            "participant": str(record.participant + 1),
            "condition": f"c{record.chain + 1} ({first} vs {second})",
            "session": str(3 * record.participant + record.chain + 1),
            "trial": str(record.trial + 1),
            "choice": {"top": "1", "low": "2"}[record.response],
            "reward": "01"[record.reinforced],
            "named_first": "1212"[record.participant],
            "miss": "",
            "text": "",
        }


def test_the_table_of_counts(results):
    rows = table(cg.export_tables([results], "out")[1])
    columns = ["responses_1", "responses_2", "reinforcers_1", "reinforcers_2"]
    assert [[int(row[name]) for name in columns] for row in rows] == [
        counted(results, participant=p, chain=c).ravel().tolist() for p, c in np.ndindex(4, 3)
    ]


def test_each_sensitivity_in_the_report_stands_under_its_own_name(results):
    responses, reinforcers = np.array([counted(results, chain=c) for c in range(3)]).swapaxes(0, 1)
    x = np.log(reinforcers[:, 0] / reinforcers[:, 1])
    expected = {
        name: f"{np.polyfit(x, np.log(counts[:, 0] / counts[:, 1]), 1)[0]:.3f}"
        for name, counts in (("total", responses), ("unreinforced", responses - reinforcers))
    }
    page = cg.write_report([results], "report.html", files=False).read_text(encoding="utf-8")
    rows = [
        [html.unescape(cell) for cell in re.findall(r"<t[dh][^>]*>(.*?)</t[dh]>", row, re.S)]
        for row in re.findall(r"<tr>(.*?)</tr>", page, re.S)
    ]
    overview = dict(zip(rows[0], rows[1], strict=True))
    detail = {row[0]: row[1] for row in rows}
    assert expected["total"] != expected["unreinforced"]
    for name, slope in expected.items():
        assert (
            overview[f"sensitivity, {name}"].split()[0] == detail[f"sensitivity, {name}"] == slope
        )
    assert [
        "0.2 vs 0.6",
        "400",
        *("{} / {}".format(*c[0]) for c in (responses, reinforcers)),
    ] in rows


def test_the_figure_of_choice_shows_the_button_that_it_names(results):
    figure = next(f for f in cg.summarize(results).figures if f.caption == "Choice over trials")
    (axes,) = drawn(figure).axes
    assert axes.get_ylabel().endswith("button top")
    shares = {line.get_label(): np.mean(line.get_ydata()) for line in axes.lines}
    expected = {
        f"{a} vs {b}": counted(results, chain=c)[0, 0] / 400 for c, (a, b) in enumerate(CONDITIONS)
    }
    assert shares == pytest.approx(expected)


def test_the_figures_of_an_experiment():
    paradigm = cg.paradigms.CategoryLearning(types=["I"], blocks=3, n_participants=3)
    results = cg.run(paradigm, cg.subjects.ExemplarLearner(c=5))
    by_block = results.to_frame().groupby("block")["answer_probability"].mean().tolist()
    effects, learning = (drawn(figure).axes[0] for figure in cg.summarize(results).figures)
    assert list(learning.lines[0].get_ydata()) == pytest.approx(by_block)
    assert effects.lines[1].get_xdata()[0] == pytest.approx(by_block[2] - by_block[0])


def test_a_failed_export_leaves_the_old_tables_whole(results, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path: path.read_bytes() for path in cg.export_tables([results], "out")}
    other = cg.run(ConcurrentVI(steps=2), cg.MockLLMClient())
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(cg.LlmError, match="No space"):
        cg.export_tables([other], "out", overwrite=True)
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_any_reply_gives_a_table_that_the_fitter_reads():
    import contingency_matching as matching

    class Odd(cg.BaseLLMClient):
        def reply(self, prompt):
            odd = {"Trial 2.": "a\0b\x1b[2J", "Trial 3.": "start" + "é" * 300_000 + "end"}
            return next((text for key, text in odd.items() if key in prompt), "1")

    results = cg.run(ConcurrentVI(steps=4, n_participants=1), Odd(), out=False)
    texts = [row["text"] for row in matching.read_table(cg.export_tables([results], "o")[0]).rows]
    assert texts[1] == "ab" and texts[2][:5] + texts[2][-3:] == "startend"


def test_differences_between_subjects_have_intervals_that_cover():
    generator, n_covered = np.random.default_rng(0), 0
    for _ in range(400):
        a, b = (
            cg.Estimate.mean_of(generator.normal(m, s, n)) for m, s, n in ((1, 1, 8), (0, 3, 5))
        )
        low, high = a.minus(b).ci
        n_covered += low < 1 < high
    assert 0.93 < n_covered / 400 < 0.99
