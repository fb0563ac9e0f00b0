"""The report as Chromium shows it: on a desktop, on a phone and on paper."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from loopback import Server, message, prompt_of

import contingency_llm as cg

pytestmark = pytest.mark.browser

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 375, "height": 667}
A4_TEXT = {"width": 680, "height": 1009}  # Inside margins of 15 mm.
MARKUP = '</script></dd><img src=x onerror="document.title=1"><b>bold</b>'
LONG = "It begins here. " + "So " * 3000 + MARKUP + " and it ends here."
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on the PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def show(browser):
    """Opens a report. The page must raise no error and ask for nothing but itself."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: problems.append(line.text))
    page.on("request", lambda r: r.url.endswith(".html") or problems.append(r.url))

    def show(path, size=DESKTOP):
        page.set_viewport_size(size)
        page.goto(Path(path).resolve().as_uri())
        return page

    yield show
    page.close()
    assert problems == []


@pytest.fixture(scope="module")
def paid(tmp_path_factory):
    def script(body):
        if "Trial 2. Your" in prompt_of(body):
            return message("I would rather not.", "refusal")
        if "Trial 3. Your" in prompt_of(body):
            return message(LONG, "max_tokens")
        return None

    paradigm = cg.paradigms.ConcurrentVI(
        steps=12, n_participants=2, context="window:3", instructions=MARKUP
    )
    with Server() as server:
        server.script = script
        subject = cg.load("claude-haiku-4-5", base_url=server.url, api_key="SECRET", price=(1, 5))
        subject.name = MARKUP
        results = cg.run(paradigm, subject, out=False, keep_going=True)
    return results, cg.write_report([results], tmp_path_factory.mktemp("paid") / "report.html")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    models = [f"simulated:beta={beta},learning_rate=0.125" for beta in (0.1, 0.2, 0.4, 0.8, 2, 9)]
    factors = {"context": ["totals", "window:4"], "seed": [1, 2]}
    result = cg.Study(models, factors, steps=20).run(out=False)
    for summary in result[1:]:
        summary.figures = []  # They take most of the time.
    return cg.write_report(result, tmp_path_factory.mktemp("study") / "report.html", files=False)


def bottom(locator):
    box = locator.bounding_box()
    return box["y"] + box["height"]


def test_the_first_screen_has_the_verdicts_the_difference_and_the_figure(show):
    runs = cg.run_benchmark(["keen", "dull"], True, mock_betas={"keen": 1, "dull": 3})
    page = show(cg.write_report(runs, "report.html", files=False))
    assert "Uses reward: Yes (p < 0.001)" in page.inner_text(".verdicts")
    difference = runs[0].sensitivity_total - runs[1].sensitivity_total
    assert f"sensitivity, total {difference:+.3f}" in page.inner_text(".differences")
    assert bottom(page.locator(".overview")) < DESKTOP["height"]
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")


def test_a_participant_s_trials_can_be_read_and_stay_text(show, paid):
    results, path = paid
    page = show(path)
    page.click("text=Read the trials")
    page.get_by_label("Participant").select_option("2")
    page.get_by_label("Session").select_option("4")
    rows = page.locator(".list > details")
    assert rows.count() == 12
    start = [record.key for record in results.records].index((1, 3, 0))

    def read(index):
        rows.nth(index).locator("summary").click()
        rows.nth(index).locator("dl").wait_for()
        names, texts = (rows.nth(index).locator(tag).all_text_contents() for tag in ("dt", "dd"))
        return rows.nth(index).inner_text().split("\n")[0], dict(zip(names, texts, strict=True))

    headline, fields = read(9)
    record = results.records[start + 9]
    assert headline == f"Trial 10: answered {record.response}, earned {record.reward}"
    assert fields["Prompt"] == results.prompts()[start + 9] and MARKUP in fields["Prompt"]
    assert json.loads(fields["Reply"]) == {"answer": record.response}
    assert fields["Reasoning"] == "1 or 2?"
    assert fields["Used"] == "100 tokens in, 10 out, $0.000150"
    assert "missed (refused)" in read(1)[0]
    headline, fields = read(2)
    assert "missed (cut off)" in headline and fields["Reply"] == LONG
    assert page.title() == MARKUP and page.locator('img[src="x"], dd b, td b').count() == 0


def test_misses_and_the_cost_are_in_plain_view(show, paid):
    results, path = paid
    page = show(path)
    assert f"20 missed · {results.usage}" in page.inner_text("h1 + p")
    assert "10 refused" in page.inner_text("#warnings")
    assert "and it ends here." in page.locator("table.text").first.inner_text()
    assert "SECRET" not in path.read_text(encoding="utf-8")


WIDEST = """Math.max(...[...document.querySelectorAll(%r)].map(
    element => element.getBoundingClientRect().right))"""


def test_many_cells_give_one_comparison(show, study):
    page = show(study)
    assert page.locator(".overview img").count() == 1
    assert page.locator(".differences dl").count() == 5 + 1 + 1
    assert page.locator(".overview").bounding_box()["y"] < 0.8 * DESKTOP["height"]
    counts = re.findall(r"(\d+) of 24 runs\nUses reward: (?:Yes|No)", page.inner_text(".tally"))
    assert len(counts) > 1 and sum(map(int, counts)) == 24
    page.click("text=Each run")
    page.locator(".verdicts a").first.click()
    assert page.locator("#run-1 img").first.is_visible()


def test_on_a_phone_names_stay_in_view_and_the_figure_is_legible(show, study, paid):
    assert show(paid[1], PHONE).evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page = show(study, PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    table = page.locator(".scroll").first
    assert table.evaluate("table => (table.scrollLeft = 9999, table.scrollLeft)") > 0
    assert 0 <= table.locator("td").first.bounding_box()["x"] < 20
    assert page.locator(".overview img").evaluate("image => image.width / image.naturalWidth") > 0.8


def test_on_paper_nothing_is_cut_off(show, study, paid):
    for path in (paid[1], study):
        page = show(path, A4_TEXT)
        page.emulate_media(media="print")
        assert page.evaluate(WIDEST % "table, img") <= A4_TEXT["width"] + 1
        assert page.locator(".verdicts dl").last.evaluate("row => row.checkVisibility()")
    assert page.locator(".overview img").bounding_box()["height"] < A4_TEXT["height"]


def test_a_japanese_label_is_drawn(cli):
    """This needs a CJK font, and pdffonts."""
    cli("run --mock --mock-beta 0.2 --steps 10 --label 赤 --label 青 --out out")
    assert cli("report out").stderr == ""
    figure = Path("out/report-files/1-subject-1-2.pdf")
    assert "button 赤" in figure.with_suffix(".svg").read_text(encoding="utf-8")
    fonts = subprocess.run(["pdffonts", figure], capture_output=True, text=True, check=True)
    assert len(re.findall(r"Type 3", fonts.stdout)) == 2 and "Last" not in fonts.stdout
