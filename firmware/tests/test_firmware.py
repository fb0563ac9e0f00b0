"""Builds the firmware for each target, and tests it from outside."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import islice, pairwise
from pathlib import Path
from random import Random

import pytest
import serial

from contingency_hil import read_okl, run_crf

pytestmark = pytest.mark.firmware

FIRMWARE = Path(__file__).parents[1]
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror"]
SANITIZED = ["-O1", "-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
CORTEX_M7 = ["-O2", "-mcpu=cortex-m7", "-mthumb", "-fno-exceptions", "-fno-rtti"]
TEENSY = ["-Ichamber", "-Itests/arduino", "teensy41/src/main.cpp"]
SYNC, REPORT, STOP = '{"cmd":"sync","t":0}', '{"cmd":"report"}', '{"cmd":"stop"}'
FINISH = '{"cmd":"stop","pulse":"finish"}'
LEVERS = '{"cmd":"subject","levers":1}'


def tool(name):
    if not shutil.which(name):
        missing = pytest.fail if os.environ.get("CONTINGENCY_REQUIRE_DATA") else pytest.skip
        missing(f"{name} is not installed")
    return name


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    def compile_with(compiler, *options):
        program = tmp_path_factory.mktemp("build") / "program"
        subprocess.run([tool(compiler), *STRICT, *options, "-o", program], cwd=FIRMWARE, check=True)
        return program

    return compile_with


@pytest.fixture(scope="module")
def desktop(build):
    return build("c++", *SANITIZED, "-D_GLIBCXX_ASSERTIONS", "-pthread", "desktop/main.cpp")


@pytest.fixture(scope="module")
def arm(build):
    options = ["-mfloat-abi=soft", "-nostartfiles", "-Ichamber", "-Tqemu/mps2-an500.ld"]
    return build("arm-none-eabi-g++", *CORTEX_M7, *options, "qemu/main.cpp")


def pulses(vcd, wire):
    """Start and width, in microseconds."""
    rows = [line.split() for line in vcd.read_text().splitlines() if line[0] == "#"][1:]
    edges = [int(row[0][1:]) for row in rows if {f"0{wire}", f"1{wire}"} & set(row)]
    return [(rise, fall - rise) for rise, fall in zip(edges[::2], edges[1::2], strict=False)]


@pytest.fixture
def play(desktop, tmp_path):
    """Run a script on the simulated clock: a line is sent, and a number is microseconds to wait.

    Gives the chamber's lines, and the pulses of the first feeder.
    """

    def run(*script, switches=""):
        (tmp_path / "switches").write_text(switches)
        arguments = [desktop, "--simulated-clock", "--vcd", tmp_path / "pins.vcd"]
        arguments += ["--switches", tmp_path / "switches"]
        said, now_us = [], 0
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chamber:
            chamber.stdout.readline()
            for step in [*script, 0]:
                if not isinstance(step, int):
                    chamber.stdin.write(
                        (step if isinstance(step, bytes) else step.encode()) + b"\n"
                    )
                    continue
                until_us, line = now_us + step, None
                while line is None or now_us < until_us:
                    chamber.stdin.write(b"@%d\n" % (until_us - now_us))
                    chamber.stdin.flush()
                    while (line := chamber.stdout.readline().decode())[0] != "@":
                        said.append(line.removesuffix("\n"))
                    now_us = int(line[1:])
        assert chamber.returncode == 0
        return said, pulses(tmp_path / "pins.vcd", "a")

    return run


def feed(duration):
    return json.dumps({"cmd": "reinforcer", "op": 0, "duration": duration})


def test_the_json_protocol_byte_for_byte(play, tmp_path):
    sync = '{"cmd":"sync","t":5000.2000006}'
    said, fed = play(10**6, sync, 300_250, feed(0.05), 300_000, feed(0.05), FINISH, 10**6, REPORT)
    assert said == [
        '{"op":0,"ts":5000.500001,"kind":"response","seq":0}',
        '{"op":0,"ts":5000.800001,"kind":"response","seq":1}',
        '{"kind":"report","n":2,"lat_us":[250,250]}',
    ]
    assert fed == [(1_300_250, 50_000), (1_600_250, 50_000)]
    assert pulses(tmp_path / "pins.vcd", "b") == [(1_300_000, 1000), (1_600_000, 1000)]


def test_the_rs_protocol_and_its_remembered_duration(play):
    said, fed = play(
        *('{"cmd":"proto","p":"rs"}', SYNC, 300_100, "D 0 1", 300_000),
        *('{"cmd":"proto","p":"rs","duration":0.1}', "D food 1.0\r", 200_000),
        *('{"cmd":"proto","p":"json","duration":-1}', "D 1 1", '{"cmd":"sync"}', 300_000, REPORT),
    )
    assert said == [
        *("R 0", "R 0"),
        '{"op":0,"ts":-0.700000,"kind":"response","seq":0}',
        '{"kind":"report","n":0,"lat_us":[]}',
    ]
    assert [width for _, width in fed] == [50_000, 100_000, 100_000]


@pytest.mark.parametrize(
    ("line", "widths_us"),
    [
        ('{"cmd":"reinforcer"}', [500_000]),
        (feed(-1), [500_000]),
        (feed("long"), []),
        (feed(0), []),
        (feed(0.29), [290_000]),
        (feed(5.09e-05), [50]),
        (feed(1e300), [30_000_000]),
        (' { "duration" : 1 , "op" : 1 , "cmd" : "reinforcer" } \r', [1_000_000]),
        (feed(1).ljust(1023), [1_000_000]),
        (feed(1).ljust(1024), []),
        ("x" * 1024 + feed(1), []),
        (feed(1)[:-1], []),
        ('say "reinforcer"', []),
        ('{"cmd":"stop","why":"reinforcer"}', []),
        ('{"cmd":"D"}', []),
        *[(line, []) for line in ("D ", "D 0", "D is for dog", "D hello there", "AT+GCAP")],
    ],
    ids=lambda value: str(value)[:50],
)
def test_what_one_line_does_to_the_feeder(play, line, widths_us):
    assert [width for _, width in play(1, line, 40_000_000)[1]] == widths_us


def test_a_command_while_feeding_restarts_the_timer_and_the_subject_waits(play):
    said, fed = play(SYNC, 300_010, feed(0.2), 100_000, feed(0.4), 800_000, REPORT, REPORT)
    assert fed == [(300_010, 500_000)]
    assert [json.loads(line).get("ts") for line in said[:3]] == [0.3, 0.80001, 1.10001]
    assert said[3:] == ['{"kind":"report","n":1,"lat_us":[10]}'] * 2


def test_stop_turns_the_feeder_off_and_a_ping_then_says_so(play):
    said, fed = play(1, SYNC, feed(2), 250_000, STOP, 3_000_000, '{"cmd":"ping"}')
    assert fed == [(1, 250_000)] and json.loads(said[0])["stopped"]


@pytest.mark.parametrize(
    ("changes", "times_s"),
    [
        ("1 0 1, 1.001 0 0, 1.002 0 1, 5 0 0, 5.003 0 1, 5.004 0 0", [1]),  # Held for long.
        ("1 0 1, 1.1 0 0, 1.109999 0 1, 1.2 0 0, 1.21 0 1", [1, 1.21]),  # The default's edge.
        ("1 0 1, 1.00002 0 0, 1.04 0 1, 1.041 0 0", [1, 1.04]),  # Quick, light pecks.
        ("1 0 1, 1 1 1, 1.001 1 0, 1.002 1 1", [1, 1]),  # Each lever by itself.
    ],
)
def test_a_press_counts_at_its_first_contact(play, changes, times_s):
    said, _ = play(LEVERS, SYNC, 6_000_000, switches=changes.replace(", ", "\n"))
    assert said[0] == '{"kind":"subject","ok":true,"levers":true}'
    assert [json.loads(line)["ts"] for line in said[1:]] == times_s


def test_a_press_is_never_passed_off_as_the_simulated_subjects(play):
    said, _ = play(SYNC, 200_000, switches="0.1 1 1")
    assert said == ['{"kind":"ignored_press","op":1,"ts":0.100000}']


def test_repeated_commands_do_not_pass_the_maximum(play):
    assert play(1, feed(20), 19_000_000, feed(20), 30_000_000)[1] == [(1, 30_000_000)]


def test_time_is_right_after_two_wraps(play):
    said, _ = play('{"cmd":"subject","period":600}', SYNC, 9_000_000_123, feed(1), REPORT)
    assert [json.loads(line)["ts"] for line in said[1:-1]] == list(range(600, 9001, 600))
    assert said[-1] == '{"kind":"report","n":1,"lat_us":[123]}'


def test_a_full_latency_log_says_so(play):
    script = ['{"cmd":"subject","period":0.001}', SYNC, 5, *[1000, feed(0.0001)] * 2002, REPORT]
    report = json.loads(play(*script)[0][-1])
    assert report == {"kind": "report", "n": 2000, "lat_us": [5] * 2000, "dropped": 2}


def test_identify_ping_and_a_refused_subject(play):
    script = ['{"cmd":"identify"}', '{"cmd":"subject","period":0.01,"jitter":0.01}', SYNC, 400_000]
    assert play(*script, feed(1), '{"cmd":"ping","id":7}')[0] == [
        '{"kind":"identity","firmware":"contingency","protocol":1,"board":"desktop"}',
        '{"kind":"subject","ok":false}',
        '{"op":0,"ts":0.300000,"kind":"response","seq":0}',
        '{"kind":"pong","id":7,"ts":0.400000,"responses":1,"reinforcers":1,"feeding":true}',
    ]


def test_jitter_is_uniform_and_lasts_one_session(play):
    subject = '{"cmd":"subject","period":0.01,"jitter":0.004,"seed":5}'
    *times, last = [
        json.loads(line)["ts"] for line in play(subject, SYNC, 10**7, SYNC, 300_000)[0][1:]
    ]
    gaps = sorted(b - a for a, b in pairwise(times))
    quartiles = [gaps[(len(gaps) - 1) * k // 4] for k in range(5)]
    assert quartiles == pytest.approx([0.006, 0.008, 0.01, 0.012, 0.014], abs=0.0004)
    assert last == 0.3


def width_by_pythons_json(line):
    """What a damaged reinforcer command should do, in microseconds."""
    try:
        command = json.loads(line.decode("latin-1"), parse_float=Decimal)
    except ValueError:
        return 0
    if not isinstance(command, dict) or command.get("cmd") != "reinforcer":
        return 0
    duration = command.get("duration", -1)
    if type(duration) not in (int, Decimal):
        return 0
    return 500_000 if duration <= Decimal("-1e-9") else int(min(max(duration, 0), 30) * 10**6)


def test_damaged_lines_fire_the_feeder_only_if_a_real_json_parser_agrees(play):
    random, script, expected = Random(1), [], []
    for _ in range(5000):
        line = bytearray(feed(random.choice([0.05, 1.25, 2e-05])).encode())
        for _ in range(random.randint(1, 2)):
            at, alphabet = random.randrange(len(line)), b'0123456789-+.eE ,:"{}x\\\t\r\0\xff'
            line[at : at + random.randint(0, 2)] = random.choices(alphabet, k=random.randint(0, 1))
        script += [bytes(line), 31_000_000]
        expected.append(width_by_pythons_json(line))
    fired = {start // 31_000_000: width for start, width in play(1, *script)[1]}
    assert 200 < len(fired) < 2500
    assert [(script[2 * n], us) for n, us in enumerate(expected) if fired.get(n, 0) != us] == []


def test_the_core_survives_fuzzing(build):
    subprocess.run(
        [build("c++", *SANITIZED, "-D_GLIBCXX_ASSERTIONS", "tests/fuzz.cpp")], check=True
    )


@pytest.mark.parametrize("proto", ["json", "rs"])
def test_a_pyserial_session_on_the_desktop_build_and_a_host_that_goes(desktop, tmp_path, proto):
    arguments = [desktop, "--vcd", tmp_path / "pins.vcd"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chamber:
        port = chamber.stdout.readline().decode().strip()
        with serial.Serial(port, timeout=20) as line:
            line.write(f'{feed(25)}\n{{"cmd":"ping"}}\n'.encode())
            assert json.loads(line.readline())["feeding"]
        for _ in range(30):  # A busy machine may miss a port that is closed only briefly.
            time.sleep(0.3)
            with serial.Serial(port, timeout=20) as line:
                line.write(b'{"cmd":"ping"}\n')
                if not json.loads(line.readline())["feeding"]:
                    break
        else:
            pytest.fail("the feeder stayed on without its host")
        summary = run_crf(port, dsl="FR 2", reinforcers=5, period=0.02, duration=0.01, proto=proto)
    assert chamber.returncode == 0 and summary["finished"] and not summary["findings"]
    assert pulses(tmp_path / "pins.vcd", "a")[0][1] < 20_000_000


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_desktop_build_ends_its_pulse_and_its_recording(desktop, tmp_path, number):
    arguments = [desktop, "--vcd", tmp_path / "pins.vcd"]
    with (
        subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chamber,
        serial.Serial(chamber.stdout.readline().decode().strip(), timeout=20) as line,
    ):
        line.write(f'{feed(25)}\n{{"cmd":"ping"}}\n'.encode())
        assert json.loads(line.readline())["feeding"]
        chamber.send_signal(number)
        assert chamber.wait(20) == 0
    ((_, width_us),) = pulses(tmp_path / "pins.vcd", "a")
    assert width_us < 25_000_000


@contextlib.contextmanager
def emulated(image, trace):
    """Gives the host's port, the switches' and the monitor's."""
    arguments = ["-M", "mps2-an500", "-display", "none", "-monitor", "pty", "-nic", "none"]
    arguments += [
        "-serial",
        "pty",
        "-serial",
        "pty",
        "-kernel",
        image,
        "-d",
        "trace:mps2_scc_write",
        "-D",
        trace,
    ]
    with subprocess.Popen(
        [tool("qemu-system-arm"), *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as qemu:
        try:
            said = (re.search(r"(/dev/\S+) \(label (\w+)", line.decode()) for line in qemu.stdout)
            ports = {match[2]: match[1] for match in islice(filter(None, said), 3)}
            yield ports.pop("serial0"), ports.pop("serial1"), *ports.values()
        finally:
            qemu.terminate()


@pytest.mark.parametrize(
    "options",
    [
        {"dsl": "FR 2"},
        {"dsl": "FR 2", "proto": "rs"},
        {"dsl": "Conc(FR 2, FR 2, COD=0s)", "sensitivity": 0.5, "bias": 2},
    ],
)
def test_a_pyserial_session_on_the_arm_build(arm, tmp_path, options):
    with emulated(arm, tmp_path / "trace") as (port, _, _):
        summary = run_crf(
            port, reinforcers=15, period=0.1, duration=0.01, report_timeout=20, **options
        )
    assert (
        summary["finished"] and not summary["findings"] and summary["firmware"]["board"] == "qemu"
    )
    assert summary["elapsed_s"] > 2.5  # So it crossed the wrap.
    assert abs(summary["clock"]["drift_ppm"]) <= summary["clock"]["drift_error_ppm"] + 1000

    leds = [int(v, 16) for v in re.findall(r"0x4 data (\S+)", (tmp_path / "trace").read_text())]
    rises = [sum(b >> pin & ~a >> pin & 1 for a, b in pairwise([0, *leds])) for pin in range(4)]
    assert rises[1] + rises[3] == len(summary["reinforced"])
    assert 10 <= rises[0] + rises[2] <= 15  # On a busy machine, late commands can merge.
    assert (rises[2] > 0) == (rises[3] > 0) == ("bias" in options)


def wait_for_rows(okl, text, count=1):
    give_up = time.monotonic() + 30
    while not (okl.exists() and okl.read_text().count(text) >= count):
        assert time.monotonic() < give_up
        time.sleep(0.005)


def test_a_bouncing_switch_and_then_a_restart_on_the_arm_build(arm, tmp_path):
    okl, random = tmp_path / "a.okl", Random(3)
    levers = [random.randrange(2) for _ in range(10)]
    # A long debounce time, since a busy machine stretches the emulated bounces.
    options = {"dsl": "Conc(CRF, CRF, COD=0s)", "levers": True, "debounce": 0.15, "okl": okl}
    with (
        ThreadPoolExecutor() as pool,
        emulated(arm, tmp_path / "trace") as (port, switch_port, monitor_port),
        serial.Serial(switch_port) as switches,
        serial.Serial(monitor_port) as monitor,
    ):
        running = pool.submit(run_crf, port, session_time=60, report_timeout=20, **options)
        wait_for_rows(okl, "IDLE")
        # That row says only that `sync` was sent. The emulator may still be reading it, and a
        # press before the start is no response.
        time.sleep(3)
        for number, lever in enumerate(levers, 1):
            switches.write(bytes([1 << lever, 0] * random.randint(1, 4) + [1 << lever]))
            wait_for_rows(okl, "\tresponse", number)
            time.sleep(0.05)
            switches.write(bytes([0, 1 << lever] * random.randint(1, 4) + [0]))
            time.sleep(0.4)
        monitor.write(b"system_reset\n")
        summary = running.result(30)
    responses = [event for event in read_okl(okl).events if event.type == "response"]
    assert [event.fields["operandum"] for event in responses] == levers
    assert summary["n_reinforcers"] == 10 and "restarted" in summary["stopped"]
    assert abs(summary["clock"]["drift_ppm"]) <= summary["clock"]["drift_error_ppm"] + 1000


def test_the_arm_build_has_no_heap(arm):
    symbols = subprocess.check_output(["arm-none-eabi-nm", "-C", arm], text=True)
    assert "pow" in symbols and not re.search("malloc|sbrk|operator new", symbols)


def test_the_teensy_adapter_on_a_model_of_the_board(build):
    subprocess.run([build("c++", *SANITIZED, *TEENSY, "tests/teensy_test.cpp")], check=True)


def test_the_teensy_adapter_compiles_for_its_processor(build):
    options = ["-std=gnu++17", "-mfloat-abi=hard", "-mfpu=fpv5-d16", "-fno-threadsafe-statics"]
    built = build("arm-none-eabi-g++", *CORTEX_M7, *options, "-c", *TEENSY)
    symbols = subprocess.check_output(["arm-none-eabi-nm", built], text=True)
    assert " T setup" in symbols and " T loop" in symbols


def test_platformio_builds_it(tmp_path):
    home = Path(os.environ.get("PLATFORMIO_CORE_DIR") or Path.home() / ".platformio")
    if not (shutil.which("pio") and any(home.glob("platforms/teensy*"))):
        pytest.skip("PlatformIO's teensy platform is absent: pio pkg install -d firmware/teensy41")
    environment = os.environ | {"PLATFORMIO_BUILD_DIR": str(tmp_path)}
    subprocess.run(["pio", "run", "-d", FIRMWARE / "teensy41"], env=environment, check=True)
    assert (tmp_path / "teensy41" / "firmware.hex").exists()
