import csv
import io
import json
import os
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts

import contingency_matching as cm

ROWS = ["900,300,60,20", "610,590,40,41", "250,980,15,66", "1100,190,72,0"]
NAMES = ["=1+1", "<b>$x_$", "ハト"]


def counts(names=("a", "b")):
    return "subject,B1,B2,R1,R2\n" + "".join(f"{name},{row}\n" for name in names for row in ROWS)


def test_fit_reads_standard_input_and_prints_the_documented_json(run):
    result = run("fit", "-", "--json", stdin=counts())
    fit = json.loads(result.stdout)["fits"][0]
    assert (fit["group"], fit["measure"], fit["n"]) == ({"subject": "a"}, "total", 3)
    assert fit["excluded"] == [{"index": 3, "label": "row 5", "reason": "R2 is 0"}]
    assert fit.keys() >= {
        "sensitivity",
        "sensitivity_ci",
        "log10_bias",
        "log10_bias_ci",
        "r_squared",
    }
    assert result.stderr.startswith("Warning: 4 of 4 fits exclude")


def test_names_stay_text_in_csv_html_and_the_terminal(run, write):
    path = write(counts([*NAMES, "\x1b[2J"]))
    rows = list(csv.DictReader(io.StringIO(run("fit", path, "--csv").stdout)))
    assert (rows[0]["subject"], rows[-1]["subject"]) == ("'=1+1", "(mean)")
    assert float(rows[0]["log10_bias_ci_low"]) == cm.fit_table(path).fits[0].fit.log10_bias_ci[0]
    assert "<b>" not in cm.fit_table(path)._repr_html_()
    assert "\x1b" not in str(cm.fit_table(path)) + cm.fit_table(path).to_csv()
    assert [cm.spreadsheet_safe(c) for c in ("-1.5", -2, " @x", "-1+2")] == [
        "-1.5",
        -2,
        "' @x",
        "'-1+2",
    ]


def test_every_format_has_the_same_numbers_and_says_how_the_file_was_read(run, write, tmp_path):
    result = cm.fit_table(path := write(counts()))
    slope, note = result.fits[0].fit.sensitivity, "Behavior: B1 / B2"
    text = run("fit", path, "--plot", tmp_path / "a.svg").stdout
    assert note in text and f"{slope:.3f}" in text and note in (tmp_path / "a.svg").read_text()
    assert json.loads(run("fit", path, "--json").stdout) == result.to_dict()
    row = next(csv.DictReader(io.StringIO(run("fit", path, "--csv").stdout)))
    assert float(row["sensitivity"]) == slope and note in row["read_as"]


def trials(options="ab"):
    session = cm.simulate_sessions(0.2, [(0.3, 0.4)], 120)
    rows = enumerate(zip(session.choices.flat, session.rewards.flat, strict=True))
    lines = (f"{options[(c + 2 * (n % 2)) % len(options)]},{r}\n" for n, (c, r) in rows)
    return "choice,reward\n" + "".join(lines)


def test_only_an_earlier_output_is_replaced(run, write, tmp_path):
    learn = "learn", write(trials()), "--model", "lags"
    paper, figure, values = (tmp_path / name for name in ("paper.pdf", "a.png", "values.csv"))
    paper.write_text("%PDF: the manuscript")
    assert "other data" in run(*learn, "--plot", paper, status=2).stderr
    assert "of their own" in run(*learn, "--plot", figure, "--plot-lags", figure, status=2).stderr
    assert paper.read_text().endswith("manuscript")
    figure.write_bytes(b"")
    for _ in range(2):
        run(*learn, "--by-trial", values, "--plot-lags", figure)
    assert "an input" in run("learn", values, "--by-trial", values, status=2).stderr


def test_a_parameter_is_fixed_or_bounded_and_four_options_are_not_missed_trials(run):
    command = "learn", "-", "--model", "forgetting", "--json", "--fix", "learning_rate", 0.25
    (fit,) = json.loads(run(*command, "--bounds", "beta", 0.5, 1, stdin=trials()).stdout)["fits"]
    (own,) = (model["parameters"] for model in fit["models"] if model["name"] == "forgetting")
    assert own.get("learning_rate", 0.25) == 0.25 and own["beta"] == pytest.approx(0.5)
    assert "named twice" in run(*command, *command[-3:], stdin=trials(), status=2).stderr
    advice = run("learn", "-", stdin=trials("abcd"), status=2).stderr
    assert "--where choice=a,b" in advice and "--missed" not in advice


def test_long_names_stay_apart_in_a_figure(write):
    names = [f"{'a long folder/' * 6}{n}" for n in "12"]
    assert [
        ax.get_title()[-1] for ax in cm.plot_matching(cm.fit_table(write(counts(names)))).axes
    ] == ["1", "2"]


@pytest.mark.filterwarnings("error:Glyph")
def test_a_japanese_name_is_drawn_with_a_font_that_has_it(run, write, tmp_path):
    if not any("CJK" in path for path in findSystemFonts()):
        pytest.skip("no CJK font is installed")
    run("fit", write(counts(["ハト"])), "--plot", tmp_path / "a.pdf")
    assert b"/Type3" in (tmp_path / "a.pdf").read_bytes()


def test_an_ascii_console_does_not_crash(write):
    command = [sys.executable, "-m", "contingency_matching", "fit", write(counts(NAMES))]
    done = subprocess.run(
        command, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 0 and rb"\u30cf" in done.stdout


@pytest.mark.parametrize(
    ("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")]
)
def test_figures_are_written(run, write, tmp_path, suffix, start):
    run("fit", write(counts(NAMES[1:2])), "--plot", tmp_path / f"figure.{suffix}")
    assert (tmp_path / f"figure.{suffix}").read_bytes().startswith(start)


def test_the_figure_shows_the_points_the_fit_and_chance(write):
    panels = cm.plot_matching(cm.fit_table(write(counts()))).axes
    assert [ax.get_title() for ax in panels] == ["subject a", "subject b"]
    assert list(panels[0].collections[0].get_offsets()[0]) == pytest.approx([np.log10(3)] * 2)
    run = cm.simulate_sessions(0.3, n_participants=4)
    analysis, ax = cm.analyze_choices(run.choices, run.rewards), Figure().add_subplot()
    assert cm.plot_matching(analysis, ax=ax) is ax.figure
    slopes = [np.polyfit(*line.get_data(), 1)[0] for line in ax.lines[2:]]
    fits = analysis.unreinforced, analysis.total
    assert slopes == pytest.approx([*(a for f in fits for a in (f.sensitivity, f.chance.level)), 1])


def test_no_legend_is_cut_off(write):
    run = cm.simulate_sessions(0.3, n_participants=2)
    for result in (
        cm.fit_table(write(counts("abcd"))),
        cm.analyze_choices(run.choices, run.rewards),
    ):
        figure = cm.plot_matching(result)
        figure.draw_without_rendering()
        boxes = [ax.get_legend().get_window_extent() for ax in figure.axes]
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_learn_prints_the_comparison(run):
    session = cm.simulate_sessions(0.2, [(0.3, 0.4)], 600)
    rows = zip(session.choices.flat, session.rewards.flat, strict=True)
    text = "key,food\n" + "".join(f"{choice},{reward}\n" for choice, reward in rows)
    command = "learn", "-", "--choice", "key", "--reward", "food"
    (fit,) = json.loads(run(*command, "--json", stdin=text).stdout)["fits"]
    assert fit["beta"] == cm.fit_learner(session.choices, session.rewards).beta
    assert len(fit["models"]) == 15 and "win-stay lose-shift" in run(*command, stdin=text).stdout


def test_beta_and_plan(run):
    found = json.loads(run("beta", "-0.4", "--trials", 200, "--participants", 2, "--json").stdout)
    assert found["beta"] == cm.look_up_beta(-0.4, n_trials=200, n_participants=2).beta
    assert "out of range" in run("beta", 2, status=1).stdout
    design = "--condition", 0.2, 0.8, "--condition", 0.8, 0.2, "--trials", 80, "--participants", 6
    assert (
        "6 participants x 80 trials per condition (960"
        in run("plan", "--precision", 1, *design).stdout
    )
    assert "no design" in run("plan", "--precision", 0.001, *design, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv"], "cannot read absent.csv"),
        (["fit", "absent.csv", "--plot", "figure.doc"], ".png, .svg or .pdf"),
        (["fit", "absent.csv", "--plot", "absent/figure.png"], "no folder"),
        (["fit", "x", "--last", "five"], "not a valid integer"),
        (["fit", "x", "--last", 1, "--last", 2], "--last is given 2 times"),
        (["beta", "nan"], "must be a number"),
        (["beta", 0.2, "--condition", 0.1, 9], "between 0 and 1"),
        (["plan", "--trials", 0], "at least 1"),
        (["plan", "--precision", 0], "above 0"),
    ],
)
def test_an_error_is_one_line_and_status_2(run, arguments, message):
    result = run(*arguments, status=2)
    assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import contingency_matching.cli", {"numpy", "scipy"}),
        (
            "from contingency_matching import *",
            {"matplotlib", "pandas", "scipy.stats", "scipy.optimize"},
        ),
    ],
)
def test_imports_stay_light(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not unwanted & set(loaded.split())
