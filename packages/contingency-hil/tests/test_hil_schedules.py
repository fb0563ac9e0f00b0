import json
import statistics
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contingency_hil import HilError, Reinforcer, Session, fleshler_hoffman, parse_schedule
from contingency_hil.schedules.simple import HighRate
from contingency_hil.schedules.values import whole_ratios

FIXTURES = {
    "fr_basic": "FR 5",
    "fi_basic": "FI 10s",
    "ft_basic": "FT 5s",
    "limited_hold_fi": "FI 5s LH 2s",
    "vi_seeded_7": "VI 10s",
    "drl_basic": "DRL 3s",
    "drh_basic": None,  # Three responses in the window, which the language cannot say.
    "dro_resetting": "DRO 5s",
    "pr_arithmetic": "PR 1",
    "concurrent_cod": "Conc(FR 3, FR 3, COD=1s)",
    "alternative_fr_ft": "Alt(FR 5, FT 10s)",
    "conjunctive_fr3_fi5": "Conj(FR 3, FI 5s)",
    "chained_fr2_fi5": "Chain(FR 2, FI 5s)",
    "multiple_fr_fr": "Mult(FR 2, FR 3)",
}


@pytest.mark.parametrize("name", FIXTURES)
def test_the_reference_engines_trajectories(data, name):
    steps = json.loads((data / f"schedules/runtime/{name}.json").read_bytes())["steps"]
    schedule = parse_schedule(FIXTURES[name]).build(7) if FIXTURES[name] else HighRate(2, count=3)
    paid = [
        step["now"]
        for step in steps
        if schedule.step(step["now"], step["event"] and int(step["event"]["operandum"] == "right"))
        is not None
    ]
    expected = [step["now"] for step in steps if step["expect"]["reinforced"]]
    # The reference's Conj pays only when both requirements are met in one step.
    assert paid == ([6.0, *expected] if name == "conjunctive_fr3_fi5" else expected)


def paid_at(dsl, responses, until_s=None, seed=0, **options):
    """Each response is a time, or a time and an operandum."""
    session = Session(parse_schedule(dsl), seed=seed, **options)
    given = []
    for response in responses:
        given += session.respond(*response if isinstance(response, tuple) else [response])
    given += session.advance(until_s) if until_s else []
    return [round(reinforcer.time_s, 4) for reinforcer in given]


@pytest.mark.parametrize(
    ("dsl", "responses", "expected"),
    [
        ("FI 5s", [1, 4.9, 5, 9.9, 30], [5, 30]),
        ("FI 5s LH 2s", [7, 14.1, 18.9, 19.1], [7, 19.1]),
        ("FT 9s", [], [9, 18, 27]),
        ("DRO 9s", [5, 13], [22]),
        ("DRH 2s", [1, 3, 6, 7], [3, 7]),
        ("EXT", range(30), []),
        ("PR 2", range(1, 21), [2, 6, 12, 20]),
        ("PR(geometric, start=1, ratio=2.5)", range(1, 26), [1, 3, 9, 25]),  # 2.5 rounds to 2.
        ("Alt(FR 10, FI 4s)", range(1, 14), [4, 8, 12]),  # Not every response after the fourth.
        ("Alt(FR 3, FI 4s)", [1, 2, 3, 4, 6, 7], [3, 7]),
        ("Alt(FR 3, DRL 5s)", [1, 2, 3, 4, 5, 10], [1, 4, 10]),
        ("Alt(PR 1, FI 20s)", range(1, 11), [1, 3, 6, 10]),
        ("Alt(Chain(FR 2, FR 2), FI 3s)", [1, 2, 3, 3.1, 3.2, 3.3, 3.4], [3, 3.4]),
        ("Conj(FR 3, FI 5s)", [1, 2, 3, 5, 11, 12, 13], [5, 13]),  # Either order.
        ("Conj(FR 2, FT 10s)", [1, 2, 25, 26], [10, 26]),
        ("Conj(DRL 5s, FR 3)", [1, 2, 6, 7, 8, 9, 14], [6, 14]),
        ("Tand(FR 2, FI 5s)", [1, 2, 6.9, 7, 20, 21, 25, 26], [7, 26]),
        ("Chain(FT 2s, FT 3s, FT 5s)", [], [10, 20, 30]),
        ("Mult(FR 2, EXT, duration=5s)", range(1, 20), [2, 4, 11, 13]),
        ("Mult(FR 2, EXT, duration(2)=10s)", range(1, 30), [2, 13, 24]),
        ("Mix(FI 4s, CRF, duration=3s, duration(2)=1.5s)", range(1, 12), [3, 4, 6, 8]),
        ("Mult(FT 5s, EXT, duration=10s)", [], [5, 10, 25, 30]),
        ("Mix(FI 2s, FI 5s)", range(1, 15), [2, 7, 9, 14]),
        ("Conc(FI 1s, FI 1s, COD=2s)", [(1, 0), (2, 1), (3.9, 1), (4, 1), (5, 0)], [1, 4]),
        ("Conc(CRF, CRF, COD=2s)", [(1, 0), (2, 1), (3, 0), (4, 0), (5, 0)], [1, 5]),
        ("Conc(EXT, RR 1, COD=2s)", [(1, 0), (2, 1), (3, 1), (4, 1)], [4]),
        ("Conc(EXT, PR 1, COD=3s)", [(0, 0), *[(t, 1) for t in range(1, 7)]], [4, 5, 6]),
        ("Conc(EXT, FI 1s LH 1s, COD=5s)", [(0, 0), (1.5, 1), (6.6, 1)], [6.6]),
        ("Conc(EXT, CRF, COD=2s, FRCO=2)", [(0, 0), (1, 1), (2, 1), (3, 1), (4, 1)], [1, 4]),
        ("Conc(CRF, CRF, COD=0s, COD(2->1)=2s)", [(1, 0), (2, 1), (3, 0), (5, 0)], [1, 2, 5]),
        ("Conc(EXT, FT 20s, COD=60s)", [(0, 0), (1, 1)], [20]),
        ("Conc(EXT, EXT, EXT, FR 2, COD=0s)", [(1, 3), (2, 2), (3, 3)], [3]),
        ("Mult(Conc(CRF, EXT, COD=0s), Conc(EXT, CRF, COD=0s))", [(1, 0), (2, 0), (3, 1)], [1, 3]),
    ],
)
def test_trajectories_worked_by_hand(dsl, responses, expected):
    assert paid_at(dsl, responses, until_s=30) == expected


def test_the_published_fleshler_hoffman_values():
    table = [0.429, 1.339, 2.341, 3.454, 4.707, 6.141, 7.815, 9.829, 12.356, 15.754, 20.986, 34.849]
    assert fleshler_hoffman(10) == pytest.approx(table, abs=5e-4)
    assert whole_ratios(5, 12) == (1, 1, 1, 2, 2, 3, 4, 5, 6, 8, 10, 17)


@given(st.floats(1, 3) | st.floats(1, 500), st.integers(1, 200))
def test_whole_ratios_keep_the_mean(mean, n):
    ratios = whole_ratios(mean, n)
    assert (len(ratios), sum(ratios)) == (n, round(mean * n)) and min(ratios) >= 1


@pytest.mark.parametrize("dsl", ["VR 20", "RR 20", "VI 2s", "RI 2s", "VT 2s", "RT 2s"])
def test_random_schedules_have_their_mean(dsl):
    gaps = [b - a for a, b in pairwise(paid_at(dsl, (n / 10 for n in range(60_000))))]
    waits_for_a_response_s = 0.05 if dsl[1] == "I" else 0
    assert statistics.mean(gaps) == pytest.approx(2 + waits_for_a_response_s, rel=0.05)
    assert statistics.stdev(gaps) == pytest.approx(2, rel=0.12)


def test_alt_goes_on_through_a_seeded_list():
    assert paid_at("Alt(VR 5, EXT)", range(300)) == paid_at("VR 5", range(300))


def test_components_take_consecutive_seeds_from_the_left():
    third = [(n, 3) for n in range(200)]
    expected = paid_at("VI 5s", range(200), seed=12)
    assert paid_at("let v = VI 5s Conc(v, FR 1, v, v, COD=0s)", third, seed=10) == expected


def test_a_drawn_seed_is_kept_and_repeats_the_session():
    session = Session(parse_schedule("RR 3"))
    first = [n for n in range(200) if session.respond(n)]
    assert paid_at("RR 3", range(200), seed=session.seed) == first
    annotated = parse_schedule("@algorithm(seed=7) VI 10s")
    assert (Session(annotated).seed, Session(annotated, seed=0).seed) == (7, 0)


def test_responses_during_a_reinforcer_do_not_count_and_intervals_run_from_onset():
    assert paid_at("FR 2", [1, 2, 2.5, 2.9, 3, 4], reinforcer_duration_s=1) == [2, 4]
    assert paid_at("FI 2s", [2, 4], reinforcer_duration_s=1) == [2, 4]
    assert paid_at("FT 9s", [], 30, reinforcer_duration_s=1) == [9, 18, 27]
    # The exception, which the trajectory alternative_fr_ft fixes.
    assert paid_at("Alt(EXT, FT 9s)", [], 30, reinforcer_duration_s=1) == [9, 19, 29]
    assert paid_at("CRF", range(9), target_reinforcers=2) == [0, 1]


def test_a_session_ends_by_time_and_lets_its_last_reinforcer_finish():
    assert paid_at("CRF", range(9), session_time_s=3) == [0, 1, 2]
    session = Session(parse_schedule("FT 4s"), session_time_s=9, reinforcer_duration_s=2)
    assert len(session.advance(9.9)) == 2 and not session.finished and session.due_s == 10
    assert session.advance(99) == [] and session.finished


@pytest.mark.parametrize(
    ("annotations", "expected"),
    [
        ("@session_end(reinforcers=2)", [0, 1]),
        ('@session_end(rule="time", time=2500ms)', [0, 1, 2]),
        ('@session_end(rule="first", time=0.05min, reinforcers=7)', [0, 1, 2]),
        ('@reinforcer("grain", duration=3.5s)', [0, 4, 8]),
    ],
)
def test_annotations_are_obeyed(annotations, expected):
    assert paid_at(f"{annotations} CRF", range(9)) == expected
    assert paid_at(f"CRF {annotations}", range(9)) == expected


def test_an_extinction_component_does_not_last_for_ever():
    assert paid_at("Mult(FR 2, EXT)", range(1, 130)) == [2, 63, 124]
    assert "duration(2)" in parse_schedule("Mix(FR 2, Conc(EXT, EXT, COD=0s))").warnings[0]


def test_changes_of_component_are_logged():
    changes = [("", "s0"), ("s0", "s1"), ("s1", "s0")]
    for dsl, expected in [("Chain", changes), ("Mix", changes), ("Tand", [])]:
        session = Session(parse_schedule(f"{dsl}(CRF, CRF)"), record=True)
        for second in (1, 2, 3):
            session.respond(second) if second < 3 else session.advance(second)
        assert [row[2:] for row in session.rows if row[1] == "component_change"] == expected


@pytest.mark.parametrize("response", [(0.5, 0), (float("nan"), 0), (2, 1), (2, -1)])
def test_a_bad_time_or_operandum_is_refused(response):
    with pytest.raises(HilError):
        paid_at("CRF", [1, response])


LEAVES = st.sampled_from(
    ["FR 2", "VR 3", "RR 2", "FI 1s", "VI 1s", "RI 1s LH 0.3s", "FT 3s", "VT 2s", "PR 1", "EXT"]
) | st.sampled_from(["DRL 1s", "DRH 0.3s", "DRO 1s"])
SINGLE = st.recursive(
    LEAVES,
    lambda part: (
        st.builds(
            "{}({}, {})".format, st.sampled_from(["Alt", "Conj", "Chain", "Mult"]), part, part
        )
        | st.builds("Mult({}, {}, duration=2s)".format, part, part)
    ),
    max_leaves=4,
)
ANY = SINGLE | st.builds(
    "Conc({}, {}, COD=0.5s, FRCO={})".format, SINGLE, SINGLE, st.integers(1, 2)
)


def random_responses(program, seed):
    random, now_s = Random(seed), 0
    for _ in range(60):
        now_s += random.expovariate(2)
        yield now_s, random.randrange(program.n_operanda)


@settings(max_examples=300)
@given(ANY, st.integers(0, 99))
def test_a_response_said_to_be_set_up_is_reinforced(dsl, seed):
    """The runner sends the command on this promise alone."""
    session = Session(program := parse_schedule(dsl), seed=seed, reinforcer_duration_s=0.2)
    for now_s, operandum in random_responses(program, seed):
        promised = session.set_up_s(operandum) <= now_s < session.due_s
        due_s, given = session.due_s, session.respond(now_s, operandum)
        assert all(each.earned or each.time_s >= due_s - 1e-6 for each in given)
        assert not promised or given == [Reinforcer(now_s, operandum, earned=True)]


@settings(max_examples=200)
@given(ANY, st.integers(0, 99))
def test_no_tick_pays_before_it_is_due(dsl, seed):
    """The runner sleeps until then, so an earlier reinforcer would be missed."""
    schedule, before_s = (program := parse_schedule(dsl)).build(seed), 0
    for now_s, operandum in random_responses(program, seed):
        between_s = (before_s + now_s) / 2
        early = between_s < schedule.due_s() - 1e-6
        assert schedule.step(between_s) is None or not early
        schedule.step(now_s, operandum)
        before_s = now_s
