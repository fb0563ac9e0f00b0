"""One session as different instruments save it: a press at 0.4 s, and the hopper 2.5 ms later."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from vcd_examples import edges, read

from contingency_vcd import VcdError, analyze
from contingency_vcd.cli import main

ROWS = [
    (0, 0, 0),
    (400_000, 0, 1),
    (401_000, 0, 0),
    (402_500, 1, 0),
    (432_500, 0, 0),
    (10**6, 0, 0),
]


def table(labels, time=lambda us: us / 1e6, row="{},{},{}"):
    return "\n".join([labels, *(row.format(time(us), *levels) for us, *levels in ROWS), ""])


def iso(us, day="2031-12-31T23:59:59", next_day="2032-01-01T00:00:00", zone="+09:00"):
    seconds, us = divmod(us + 599_000, 10**6)
    return f"{next_day if seconds else day}.{us:06}007{zone}"


def trace(labels, high=3.3, rest=0.02, time=lambda us: f"{us / 1000:.4f}", row="{},{},{}"):
    lines = [labels]
    for us in range(0, 500_000, 500):
        _, hopper, lever = max(each for each in ROWS if each[0] <= us)
        lines.append(row.format(time(us), high if hopper else rest, high if lever else rest))
    return "\n".join([*lines, ""])


OWN_TIMES = (
    " Time [s],Volts, Time [s],hopper, Time [ms],lever\n0.0, 4.7, 0.0, 0, 0, 0\n"
    "0.1, 4.7, 0.4025, 1, 400, 1\n0.2, 4.7, 0.4325, 0, 401, 0\n"
)
APART = "{},hopper,{},lever\n0,0,0,0\n0.4025,1,0.4,1\n0.4325,0,0.401,0\n"
RIGOL = "X,hopper,lever,Start,Increment,\nSequence,Volt,Volt,-2.500000e-01,5.000000e-04"
WAVEFORMS = "#Digilent WaveForms Logic Analyzer Acquisition\n#Date Time: 2031-03-05 15:48:44.807\n"
FILES = {
    "a time for each channel": (OWN_TIMES, {}),
    "ragged": (OWN_TIMES + "0.3, 4.7, , , , \n0.4, 4.7\n", {}),
    "labels that pandas has numbered": (APART.format("Time [s]", "Time [s].1"), {}),
    "a count between the channels": (
        table("time_us,hopper,serial,lever", int, "{0},{1},{0},{2}"),
        {"time_column": "time_us"},
    ),
    "a spare clock at the end": (table("time_us,hopper,lever,millis", int, "{},{},{},7"), {}),
    "iso across midnight": (table("Time [s],hopper,lever", iso), {}),
    "iso with a space": (
        table("timestamp,hopper,lever", lambda us: iso(us, zone="").replace("T", " ")),
        {},
    ),
    "time of day": (table("Time,hopper,lever", lambda us: iso(us, "9:59:59", "10:00:00", "")), {}),
    "unix time": (
        table("time_s,hopper,lever", lambda us: f"{1956528000 + us // 10**6}.{us % 10**6:06}"),
        {},
    ),
    "unix microseconds": (
        table("Timestamp_us,hopper,lever", lambda us: us + 1956528000 * 10**6),
        {},
    ),
    "a logger's own label": (table("millis,hopper,lever", lambda us: us / 1000 + 70), {}),
    "a label with no unit": (table("Time,hopper,lever", int), {"timescale": "1us"}),
    "a timer's count": (
        table("counter,hopper,lever", lambda us: 16 * us),
        {"timescale": "62.5ns", "time_column": "counter"},
    ),
    "time in the last column": (
        table("hopper,lever,t (ms)", lambda us: us / 1000, "{1},{2},{0}"),
        {},
    ),
    "a sample number too": (table("Time [s],Sample,hopper,lever", row="{},7,{},{}"), {}),
    "waveforms": (
        table(
            WAVEFORMS + "\nTime,UART,hopper,lever",
            lambda us: f"{us / 1e6 - 0.1:.17g}",
            "{},hFF,{},{}",
        ),
        {},
    ),
    "exponents": (table("Time (s),hopper,lever", lambda us: f"{us / 1e6:e}"), {}),
    "a bare decimal comma": (
        table("Time(s), hopper, lever", lambda us: f"{us / 1e6:g}".replace(".", ",")),
        {},
    ),
    "a quoted one": (
        table("Time(s),hopper,lever", lambda us: f'"{us / 1e6}"'.replace(".", ",")),
        {},
    ),
    "numpy's savetxt": (table("Time [s],hopper,lever", row="{:.18e},{:.18e},{:.18e}"), {}),
    "a row of units": (table("Time,hopper,lever\nus,-,", int), {}),
    "closed by X": (table("Time [s],hopper,lever") + "2,X,X\n", {}),
    "picoscope": (trace("Time,hopper,lever\n(ms),(V),(V)\n"), {"threshold": 1.5}),
    "millivolts": (trace("Time,hopper,lever\n(ms),(mV),(mV)\n", 3300, 20), {"threshold": 1.5}),
    "millivolts by name": (
        trace("t_ms,hopper,lever", 3300, 20).replace("\n", "\nms,in_mV,in_mV\n", 1),
        {"threshold": 1.5},
    ),
    "rigol": (trace(RIGOL, time=lambda us: us // 500, row="{},{},{},"), {"threshold": 1.5}),
    "over range": (trace("Time,hopper,lever\n(ms),(V),(V)\n", "\N{INFINITY}"), {"threshold": 1.5}),
    "a german scope": (
        trace("Zeit;hopper;lever\n(ms);(V);(V)\n", row="{};{};{}").replace(".", ","),
        {"threshold": 1.5},
    ),
    "units in words": (
        trace(
            "Time,12:30:00\nPoints,1000\nx-axis,hopper,lever\nsecond,Volt,Volt",
            time=lambda us: f"{us / 1e6:+E}",
        ),
        {"threshold": {"hopper": (0.8, 2), "": 1}},
    ),
    "a trace that rests at 0": (trace("Time [ms],hopper,lever", 1023, 0), {"threshold": 500}),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("chunk", [150, 1 << 20])
def test_each_gives_the_same_latency_and_width(name, chunk):
    text, options = FILES[name]
    result = analyze(
        read(text, chunk=chunk, **options), response_signal="lever", feeder_signal="hopper"
    )
    assert (result.latencies_us.tolist(), result.widths_us.tolist()) == ([2500], [30_000])
    assert result.warnings == []
    assert result.resolution_us == (500 if "threshold" in options else None)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (table("counter,hopper,lever", int), '--time-column "counter"'),
        (table("hopper,lever,clock", int, "{1},{2},{0}"), '--time-column "clock"'),
        (table("Time,hopper,lever", lambda us: us / 1000), "--timescale"),
        (table("Time,hopper,lever", lambda us: us + 1), "--timescale"),
        (table("gap,hopper,lever", lambda us: us % 7000), "gaps between rows"),
        (table("lag,hopper,lever", lambda us: us % 7000), '--time-column "lag"'),
        (table("", int), "--timescale"),
        (table("", lambda us: us + 1), "--timescale"),
    ],
)
def test_a_sample_rate_never_stands_in_for_a_time_column(text, advice):
    with pytest.raises(VcdError, match=advice):
        read(text, sample_rate="2MHz")


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (APART.format("Time [s]", "Time2 [s]"), {}, "column 3 .* rises"),
        (APART.format("Time [s]", "Time"), {}, "column 3 .* rises"),
        (APART.format("Time [s]", ""), {}, "column 3 .* rises"),
        (APART.format("Time [s]", "Zeit"), {"threshold": 0.5}, "column 3 .* rises"),
        (APART.format("a (s)", "b (s)"), {"time_column": "a (s)"}, "column 3 .* rises"),
        (table("Sample,Zeit,hopper,lever", int, "{0},{0},{1},{2}"), {}, "column 2 .* rises"),
        (table("micros,millis,hopper,lever", int, "{0},{0},{1},{2}"), {}, "unclear which"),
        (table("hopper,time_s,lever,time_s", row="{1},{0},{2},{0}"), {}, "unclear which"),
        (APART.format("time_s", "time_s").replace("0.4,", ","), {}, "line 3: a level has no time"),
        ("Time [ms];hopper;lever\n0;0;0\n2.400;0;1\n2.402;1;0\n", {}, "thousands"),
    ],
)
def test_a_channel_is_never_timed_by_a_guess(text, options, cause):
    with pytest.raises(VcdError, match=cause):
        read(text, **options)


def test_a_cut_period_never_gives_the_rate():
    text = "microseconds,logic,logic\n" + "".join(
        f"{i + 1},{+(i > 8)},{+(i > 4)}\n" for i in range(20)
    )
    with pytest.raises(VcdError, match="--sample-rate"):
        analyze(read(text))
    assert analyze(read(text, sample_rate="625kHz")).latencies_us.tolist() == [6.4]


def test_waveforms_raw_data_gives_a_signal_for_each_bit():
    rows = "".join(f"{i * 4e-7:g},{word}\n" for i, word in enumerate([0, 512, 0, 8, 8, 0]))
    capture = read(f"{WAVEFORMS}#Sample rate: 2.5e+06Hz\n\nTime (s),Data\n{rows}")
    result = analyze(capture, response_signal="Data[9]", feeder_signal="Data[3]")
    assert (result.latencies_us.tolist(), result.resolution_us) == ([0.8], 0.4)


def test_a_bus_is_listed_and_not_read():
    capture = read(f"{WAVEFORMS}\nTime,I2C,DIO 4\n0,X,0\n1,X,1\n2,h3A,0\n3,h00,0\n")
    assert (list(capture), capture.not_logic) == (["DIO 4"], ("I2C",))


def test_hysteresis_keeps_a_noisy_slope_to_one_edge():
    volts = np.interp(range(400), [0, 200, 400], [0, 5, 0]) + 0.3 * (-1) ** np.arange(400)
    text = "Time [us],slope\n" + "".join(f"{i},{v:.3f}\n" for i, v in enumerate(volts))
    assert len(read(text, threshold=2.5)["slope"].rising) > 10
    rising, falling = np.argmax(volts > 3), 200 + np.argmax(volts[200:] <= 2)
    assert edges(read(text, chunk=64, threshold=(2, 3))) == {
        "slope": ([rising * 10**6], [falling * 10**6])
    }


def test_the_command_takes_thresholds():
    lines = "--response-signal lever --feeder-signal hopper --json"
    command = f"latency - {lines} --threshold lever=800mV:2V --threshold 1.65"
    done = CliRunner().invoke(main, command, input=FILES["picoscope"][0])
    assert (done.exit_code, json.loads(done.stdout)["latencies_us"]) == (0, [2500])


@pytest.mark.parametrize("spell", [str, str.upper, str.lower])
def test_levels_may_be_true_and_false(spell):
    rows = [f"{us / 1e6},{spell(str(a == 1))},{spell(str(b == 1))}\n" for us, a, b in ROWS]
    text = "time_s,hopper,lever\n" + "".join(rows)
    assert edges(read(text)) == edges(read(table("time_s,hopper,lever")))
    with pytest.raises(VcdError, match="line 8: 'Tree' is not a level"):
        read(text + "2,Tree,False\n3,True,True\n")


@pytest.mark.parametrize("wanted", [None, ["hopper", "lever"]])
@pytest.mark.parametrize(
    ("labels", "row", "gap"),
    [
        ("dt,hopper,lever", "{},{},{}", 0.0005),
        ("hopper,lever,dt_us", "{1},{2},{0}", 500),
        ("Abstand (ms),hopper,lever", "{},{},{}", 0.5),
        ("hopper,paso,lever", "{1},{0},{2}", 0.0005),
    ],
)
def test_a_column_of_gaps_must_agree_with_the_rate(labels, row, gap, wanted):
    text = trace(labels, time=lambda us: gap if us else 0, row=row)
    with pytest.raises(VcdError, match="gaps between rows"):
        read(text, wanted, threshold=1.5, sample_rate="1kHz")
    capture = read(text, wanted, threshold=1.5, sample_rate="2kHz")
    result = analyze(capture, response_signal="lever", feeder_signal="hopper")
    assert (list(capture), result.latencies_us.tolist()) == (["hopper", "lever"], [2500])


def test_a_flat_trace_is_read_once_it_is_known_for_one():
    for label, threshold in (("supply", {"": 1.5, "supply": 1.5}), ("supply (V)", 1.5)):
        text = trace(f"{label},hopper,lever", time=lambda us: 4.9)
        assert len(read(text, ["hopper", "lever"], threshold=threshold, sample_rate="2kHz")) == 2


@pytest.mark.parametrize("threshold", [1.5, {"hopper": 1.5, "lever": 1.5}])
@pytest.mark.parametrize("gaps_ms", [(1, 2), (1.4, 1.6, 1.55), (0.5, 0.5, 0.5, 40), (0, 1, 2, 1)])
@pytest.mark.parametrize(
    ("labels", "row"), [("paso,hopper,lever", "{},{},{}"), ("hopper,lever,paso", "{1},{2},{0}")]
)
def test_gaps_that_jitter_do_not_pass_for_a_trace(labels, row, gaps_ms, threshold):
    text = trace(labels, time=lambda us: gaps_ms[us // 500 % len(gaps_ms)], row=row)
    with pytest.raises(VcdError, match=r"'paso' may be (the gaps between rows|one)"):
        read(text, ["hopper", "lever"], threshold=threshold, sample_rate="2kHz")


def two_clocks(host_time):
    """A board's count of microseconds, and the time at which the host read each row."""
    rows = (f"{host_time(us)},{hopper},{lever},{us}" for us, hopper, lever in ROWS)
    return "\n".join(["Time [s],hopper,lever,zaehler", *rows, ""])


@pytest.mark.parametrize(
    "host_time", [lambda us: us // 16_000 * 0.016, lambda us: iso(us + us % 7)]
)
def test_a_second_clock_that_disagrees_is_never_passed_over(host_time):
    with pytest.raises(VcdError, match='--time-column "zaehler"'):
        read(two_clocks(host_time))
    capture = read(two_clocks(host_time), time_column="zaehler", timescale="1us")
    assert list(analyze(capture, response_signal="lever", feeder_signal="hopper").latencies_us) == [
        2500
    ]


@pytest.mark.parametrize("host_time", [lambda us: us / 1e6, iso])
def test_the_same_times_in_another_unit_raise_no_question(host_time):
    assert len(read(two_clocks(host_time))["hopper"].rising) == 1
