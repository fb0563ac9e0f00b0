import json
import pickle
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contingency_hil import ScheduleError, Session, parse_schedule
from contingency_hil.schedules.tree import Compound, Leaf


def seconds(value, unit):
    return value * {None: 1, "s": 1, "ms": 0.001, "min": 60}[unit]


def tree_of(node):
    """The conformance set's syntax tree, as ours."""
    if node["type"] == "Compound":
        cod = node.get("params", {}).get("COD", {"value": 0, "time_unit": "s"})
        components = tuple(map(tree_of, node["components"]))
        return Compound(node["combinator"], components, seconds(cod["value"], cod["time_unit"]))
    if node["type"] == "Special":
        return {"CRF": Leaf("FR", 1), "EXT": Leaf("EXT")}[node["kind"]]
    if node.get("modifier") == "PR":
        return Leaf(
            "PR", node["pr_start"], None, node.get("pr_increment", 0), node.get("pr_ratio", 1)
        )
    kind = node.get("modifier") or node["dist"] + node["domain"]
    hold_s = (
        seconds(node["limitedHold"], node["limitedHoldUnit"]) if "limitedHold" in node else None
    )
    return Leaf(kind, seconds(node["value"], node.get("time_unit")), hold_s)


def test_the_valid_conformance_cases(data):
    cases = json.loads((data / "schedules/dsl-valid.json").read_bytes())
    assert len(cases) == 18
    for case in cases:
        program = parse_schedule(case["input"])
        assert program.tree == tree_of(case["expected"]["schedule"]), case["id"]
        for code in case.get("warnings", []):
            assert any(code in warning for warning in program.warnings), case["id"]


def test_the_invalid_conformance_cases(data):
    cases = json.loads((data / "schedules/dsl-invalid.json").read_bytes())
    assert len(cases) == 12
    for case in cases:
        with pytest.raises(ScheduleError) as caught:
            parse_schedule(case["input"])
        assert caught.value.code == case["error"]["code"], case["id"]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        *[(t, "VI60s") for t in ("VI 60 s", "VI 60-s", "VI 60-sec", "VI 1min", "((VI60s))")],
        ("PR2", "PR(linear, start=2, increment=2)"),
        ("PR(hodos)", "PR 1"),
        ("PR(exponential)", "PR(geometric, ratio=2, start=1)"),
        ("Repeat(1, FR 3)", "FR 3"),
        ("FI 5s LimitedHold 2s", "FI5s LH2s"),
        ("LH = 2s Mult(FI 5s, FR 2, CRF, PR 1, EXT, RI 3s LH 1s)",
         "Mult(FI 5s LH 2s, FR 2, CRF, PR 1, EXT, RI 3s LH 1s)"),
        ("COD = 2s FRCO = 3 Conc(FR 1, FR 2)",
         "Conc(FR 1, FR 2, ChangeoverDelay=2s, FixedRatioChangeover=3)"),
        ("COD = 2s Conc(FR 1, FR 2, COD=0s)", "Conc(FR 1, FR 2, COD=0s)"),
        ("let a = FR 1\r\nlet b2 = FR 2\r\nConc(a, b2, COD(b2->a)=1s)",
         "Conc(FR 1, FR 2, COD(2->1)=1s)"),
        ("RD = 0s BO = 0s Mix(FR 1, FR 2, BO=0s)", "Mix(FR 1, FR 2)"),
        ('@species("rat") @free (FR 5) @sd("a", t=2s, l=[1, "b"], d={k=true})', "FR 5"),
    ],
)  # fmt: skip
def test_spellings_of_one_schedule(text, plain):
    assert parse_schedule(text).tree == parse_schedule(plain).tree


def test_the_schedules_annotation_overrides_the_programs_key_by_key():
    program = parse_schedule('@algorithm("fleshler-hoffman", n=5, seed=1) VI 3s @algorithm(seed=9)')
    assert (program.list_length, program.seed) == (5, 9)


@pytest.mark.parametrize(
    ("text", "code", "column", "named"),
    [
        ("FR5(FI30s)", "UNSUPPORTED", 1, "second-order"),
        ("VI60s TO(duration=30s)", "UNSUPPORTED", 7, "TO"),
        ("VI60s ResponseCost(amount=1)", "UNSUPPORTED", 7, "ResponseCost"),
        ("Mult(FR 1, Lag 5)", "UNSUPPORTED", 12, "Lag"),
        ("Conc(FR1, FR1, PUNISH(1)=FR1)", "UNSUPPORTED", 16, "PUNISH"),
        ("Sidman(SSI=20s, RSI=5s)", "UNSUPPORTED", 1, "Sidman"),
        ("phase Baseline: FR 1", "UNSUPPORTED", 1, "phase"),
        ("Pair.ForwardDelay(tone, food)", "UNDEFINED_IDENTIFIER", 1, "Pair"),
        ("Mult(FR1, FR2, BO=5s)", "UNSUPPORTED", 16, "Blackout"),
        ("RD = 1s FR 1", "UNSUPPORTED", 1, "ReinforcementDelay"),
        ("DRL 3 LH 8", "UNSUPPORTED", 7, "DRL"),
        ("LH = 1s FT 3s", "UNSUPPORTED", 9, "FT"),
        ("Conc(FR1, Conc(FR1, FR2))", "UNSUPPORTED", 1, "Conc inside Conc"),
        ('@algorithm("arithmetic") VI 3s', "UNSUPPORTED", 12, "arithmetic"),
        ("@algorithm(sead=3) VI 3s", "INVALID_KEYWORD_ARG", 17, "sead"),
        ("@session_end(time=60) CRF", "INVALID_VALUE", 19, "unit"),
        ("@session_end(reinforcers=0) CRF", "INVALID_VALUE", 26, "whole"),
        ("@reinforcer(duration=1s, duration=2s) CRF", "DUPLICATE_KEYWORD_ARG", 35, "twice"),
        ("Mult(CRF, EXT, duration=0s)", "DURATION_NONPOSITIVE_VALUE", 25, "above 0"),
        ("Mult(CRF, EXT, duration(3)=1s)", "INVALID_VALUE", 25, "1 to 2"),
        ("Chain(CRF, CRF, duration=1s)", "INVALID_KEYWORD_ARG", 17, "duration"),
        ("fr5", "UNDEFINED_IDENTIFIER", 1, "case-sensitive"),
        ("FR 2.5", "ATOMIC_NON_INTEGER_VALUE", 4, "whole"),
        ("FR 5s", "UNEXPECTED_TIME_UNIT", 5, "unit"),
        ("VI 1h", "UNEXPECTED_TOKEN", 5, "unit"),
        ("RR 0.5", "INVALID_VALUE", 1, "at least 1"),
        ("FT 0.1ms", "INVALID_VALUE", 4, "1 ms"),
        ("DRO 0s", "DR_NONPOSITIVE_VALUE", 5, "above 0"),
        ("FI 1s LH 0s", "LH_NONPOSITIVE_VALUE", 10, "above 0"),
        ("PR 0", "PR_NONPOSITIVE_VALUE", 4, "above 0"),
        ("PR(linear, start=1.5)", "PR_NON_INTEGER_VALUE", 18, "whole"),
        ("PR(geometric, ratio=1)", "INVALID_VALUE", 15, "above 1"),
        ("PR(linear, ratio=2)", "INVALID_KEYWORD_ARG", 12, "ratio"),
        ("Repeat(0, FR1)", "REPEAT_ZERO_COUNT", 8, "above 0"),
        ("Repeat(1.5, FR1)", "REPEAT_NON_INTEGER_COUNT", 8, "whole"),
        ("Conc(FR1, FR1, FRCO=0)", "FRCO_NONPOSITIVE_VALUE", 21, "above 0"),
        ("Conc(FR1 FR1)", "EXPECTED_COMMA_OR_RPAREN", 10, "FR"),
        ("Conc(FR1,FR1,COD=1s,ChangeoverDelay=1s)", "DUPLICATE_KEYWORD_ARG", 21, "twice"),
        ("Conc(FR1, FR1, COD(1->3)=1s)", "INVALID_VALUE", 23, "1 to 2"),
        ("let rate = FR 1 rate", "RESERVED_WORD", 5, "rate"),
        ("let a = Alt(a, FR1) a", "FORWARD_REFERENCE", 13, "'a'"),
    ],
)
def test_a_refusal_names_the_cause_and_the_place(text, code, column, named):
    with pytest.raises(ScheduleError, match=named) as caught:
        parse_schedule("-- a comment\n" + text)
    assert (caught.value.code, caught.value.line, caught.value.column) == (code, 2, column)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 5000 + "CRF",
        "@a(" + "[" * 5000,
        "Repeat(1000, Repeat(1000, CRF))",
        "Repeat(999999999, CRF)",
        "let a0 = CRF " + "".join(f"let a{i + 1} = Alt(a{i}, a{i}) " for i in range(60)) + "a60",
        "let a0 = CRF " + "".join(f"let a{i + 1} = Alt(a{i}, CRF) " for i in range(900)) + "a900",
        "FR " + "9" * 5000,
        "CRF" + " " * 200_000,
    ],
    ids=range(8),
)
def test_sizes_are_limited(text):
    with pytest.raises(ScheduleError, match="TOO_LARGE"):
        parse_schedule(text)


SAMPLES = [
    "@algorithm ( n = 3 , seed = 1 ) LH = 1 s let a = VI 2 s "
    "Conc ( a , VR 1.5 , COD ( a -> 2 ) = 1 s )",
    '@session_end ( rule = "first" , time = 3 s ) Mult ( FT 1 s , EXT , duration ( 2 ) = 1 s )',
    "Alt ( Chain ( RR 2 , DRO 1 s ) , Conj ( DRL 1 , VT 2 - s ) , Repeat ( 2 , DRH 1 ms ) )",
    'Mix ( PR ( geometric , ratio = 1.5 ) , RT 1 min , BO = 0 s ) @x ( "y" , z = { k = [ 1 ] } )',
]
WORDS = sorted({word for sample in SAMPLES for word in sample.split()} | {"", "--", '"', "FRCO"})


@settings(max_examples=800)
@given(
    st.sampled_from(SAMPLES),
    st.lists(
        st.tuples(st.integers(0, 50), st.sampled_from(WORDS) | st.text(max_size=3)), max_size=3
    ),
)
def test_damaged_text_is_refused_or_runs(sample, edits):
    words = sample.split()
    for index, word in edits:
        words[index % len(words)] = word
    try:
        session = Session(parse_schedule(" ".join(words)), seed=1)
    except ScheduleError as error:
        assert edits and error.line >= 1 and error.column >= 1
    else:
        for second in range(5):
            session.respond(second, second % session.program.n_operanda)
        assert session.n_responses == 5


def test_the_schedules_load_neither_pyserial_nor_click():
    code = (
        "import sys, contingency_hil; sys.exit('serial' in sys.modules or 'click' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
