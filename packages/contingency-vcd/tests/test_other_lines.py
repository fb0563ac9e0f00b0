"""Lines that the user did not name: levers are pointed out, and nothing else is."""

import json
import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from vcd_examples import read

from contingency_vcd import analyze, second_look
from contingency_vcd.cli import main


def recording(inverted="", **lines):
    """Each line is given as the microseconds at which its 1 ms pulses start."""
    codes = dict(zip(lines, "abcdefghijklmnop", strict=False))
    text = "$timescale 1 us $end\n"
    text += "".join(f"$var wire 1 {code} {name} $end\n" for name, code in codes.items())
    changes = [(0, f"{int(name == inverted)}{code}") for name, code in codes.items()]
    for name, starts in lines.items():
        for offset, level in ((0, name != inverted), (1000, name == inverted)):
            changes += [(int(start) + offset, f"{level:d}{codes[name]}") for start in starts]
    body = "".join(f"#{tick} {change}\n" for tick, change in sorted(changes))
    return f"{text}$enddefinitions $end\n{body}#{max(changes)[0] + 200_000}\n"


def presses(rng, n=240):
    return rng.integers(250_000, 900_000, n).cumsum()


def shared_hopper(seed=0, earning=(0, 1)):
    """Presses alternate at random, and every pulse has a press on D1 since the pulse before."""
    rng = np.random.default_rng(seed)
    times, lever = presses(rng), rng.integers(0, 2, 240)
    lever[::8] = 0
    earned = times[7::8][np.isin(lever[7::8], earning)]
    pulses = earned + rng.integers(1500, 4000, len(earned))
    return {"D0": pulses, "D1": times[lever == 0], "right": times[lever == 1]}


def bystanders(rng, responses, pulses):
    end = responses[-1]
    licks = (pulses[:, None] + 20_000 + np.arange(6) * 140_000).ravel()
    return {
        "clock": np.arange(7, end, 100_000),
        "light": [5000, end // 2],
        "copy": responses + 3,
        "command": pulses - 200,
        "licks": np.unique(licks // 2000) * 2000,
        "beam": presses(rng),
    }


def run(tmp_path, text, *flags):
    (tmp_path / "rig.vcd").write_text(text)
    done = CliRunner().invoke(main, ["latency", str(tmp_path / "rig.vcd"), "--json", *flags])
    return done.exit_code, json.loads(done.stdout)


@pytest.mark.parametrize("inverted", ["", "right"])
@pytest.mark.parametrize("earning", [(0, 1), (1,)])
def test_an_unnamed_lever_gets_a_warning_whose_flags_work(tmp_path, earning, inverted):
    lines = shared_hopper(earning=earning)
    lines |= bystanders(np.random.default_rng(1), lines["D1"], lines["D0"])
    text = recording(inverted, **lines)
    code, result = run(tmp_path, text)
    warning, *others = result["warnings"]
    assert all("spread across the gaps" in other for other in others)
    flags = shlex.split(warning.partition("; give ")[2])
    assert (code, flags[:4]) == (1, ["--response-signal", "D1", "--response-signal", "right"])
    assert flags[4:] == ["--active-low", "right"] * bool(inverted)
    code, result = run(tmp_path, text, *flags)
    assert (code, result["n_latencies"]) == (0, len(lines["D0"]))
    assert result["latency_us"]["maximum"] < 4000


@pytest.mark.parametrize("kind", ["tail", "slow", "on the clock"])
@pytest.mark.parametrize("seed", range(4))
def test_a_line_that_explains_nothing_is_not_questioned(seed, kind):
    rng = np.random.default_rng(seed)
    responses = presses(rng)
    earned = responses[3::4]
    pulses = {
        "tail": earned + rng.choice([2000, 2000, 2000, 120_000], 60) + rng.integers(0, 900, 60),
        "slow": earned + rng.integers(60_000, 200_000, 60),
        "on the clock": (earned // 100_000 + 1) * 100_000 + 400,
    }[kind]
    capture = read(recording(D0=pulses, D1=responses, **bystanders(rng, responses, pulses)))
    assert not any("another line" in warning for warning in analyze(capture).warnings)


def test_the_command_finds_one_pulse_earned_soon_after_a_named_press(tmp_path):
    lines = shared_hopper(earning=(0,))
    press = lines["D1"][lines["D1"] > lines["D0"][2]][0] + 30_000
    lines |= {"right": [press], "D0": np.sort(np.append(lines["D0"], press + 2500))}
    code, result = run(tmp_path, recording(**lines))
    assert code == 1 and result["warnings"][0].endswith('--response-signal "right"')


def test_a_pipe_is_told_what_to_check():
    done = CliRunner().invoke(main, "latency -", input=recording(**shared_hopper()))
    assert "could not be read again" in done.stdout


def test_prompt_pulses_give_no_cause_to_read_other_lines(tmp_path, monkeypatch):
    asked, real = [], second_look.read_capture
    monkeypatch.setattr(
        second_look, "read_capture", lambda *given, **k: asked.append(given[1]) or real(*given, **k)
    )
    assert run(tmp_path, recording(**shared_hopper(earning=(0,))))[0] == 0
    assert asked == [["D1", "D3", "D2"]]


def test_a_second_operandum_is_noted_and_copies_of_the_first_are_not(tmp_path):
    first, second = shared_hopper(earning=(0,)), shared_hopper(earning=(1,))
    lines = {"D0": first["D0"], "D1": first["D1"]}
    _, alone = run(tmp_path, recording(**lines))
    code, both = run(tmp_path, recording(**lines, D2=second["D0"], D3=second["right"]))
    assert (code, both["latencies_us"]) == (0, alone["latencies_us"])
    assert both["notes"][-1].endswith("--response-signal D3 --feeder-signal D2")
    _, copies = run(tmp_path, recording(**lines, D2=first["D0"], D3=first["D1"]))
    assert copies["notes"] == alone["notes"]


def test_the_released_recording_of_two_operanda(data):
    done = CliRunner().invoke(main, ["latency", str(data / "released" / "p4.vcd"), "--json"])
    result = json.loads(done.stdout)
    assert (done.exit_code, result["n_responses"], result["n_latencies"]) == (0, 68, 9)
    assert "--response-signal D3 --feeder-signal D2" in result["notes"][-1]
