"""Every kind of report.html in headless Chromium."""

import re
import subprocess

import pytest
from exchanges import after_probe, measure
from harness import read_records, read_summary
from stored_runs import write_records

MOCK = ("--mock", "--mock-option", "capacity=4", "--mock-option", "jitter=0.3", "--mock-option", "itl=2ms")
ANY_VERDICT = (0, 1)
SCENARIO = """return bl.scenario({
  dataset = bl.datasets.random({ input_tokens = { 20, 900 }, output_tokens = { 2, 9 } }),
  load = { concurrency = 3, requests = 60, warmup = { requests = 3 } },
  session = function(ctx) ctx.item.tags = { half = ctx.index % 2 }; ctx:record("size", #ctx:send(ctx.item).text) end,
  slo = { ttft = "200ms" }, thresholds = { "ttft.p90 < 2s" }, scrape = { every = "50ms" } })"""

# For each chart: its title, how many pixels are inked, and how many points lie outside its axes.
CHARTS = """[...document.querySelectorAll("canvas")].map((canvas) => {
  const chart = Chart.getChart(canvas), { x, y } = chart.scales;
  const pixels = chart.ctx.getImageData(0, 0, canvas.width, canvas.height).data;
  const outside = (scale, value) => value < scale.min - 1e-6 || value > scale.max + 1e-6;
  const free = (scale) => scale.options.max === undefined;
  const lost = chart.data.datasets.flatMap((set) => set.data)
    .filter((p) => p.y !== null && (free(x) && outside(x, p.x) || free(y) && outside(y, p.y)));
  return [canvas.ariaLabel, pixels.filter((value, at) => at % 4 === 3 && value).length, lost.length];
})"""
CELLS = (
    '[...document.querySelectorAll("[data-figure]")].map((cell) => [cell.dataset.figure, cell.textContent])'
)


def open_page(browser, folder, **options):
    """Checks what holds for any page, and returns the titles of its charts."""
    page = folder / "report.html"
    browser.open(page, **options)
    charts = browser.evaluate(CHARTS)
    assert (browser.problems, browser.requests) == ([], [page.as_uri()])
    assert [title for title, inked, lost in charts if inked < 1000 or lost] == []
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert browser.evaluate(
        "[...document.querySelectorAll(\"a[href^='#']\")].every((a) => document.getElementById(a.hash.slice(1)))"
    )
    return [title for title, _, _ in charts]


def figure_in(group, name):
    base, _, statistic = name.rpartition(".")
    if not base:
        return group["throughput"].get(name, group.get(name))
    section, _, own = base.partition(".")
    if own:
        return group[section][own][statistic]
    return (group["metrics"].get(f"{base}_ms") or group["metrics"][base])[statistic]


def assert_shows(shown, value):
    digits = re.search(r"[\d,]+\.?(\d*)", shown)
    scaled = value * 100 if shown.endswith("%") else value
    assert float(digits[0].replace(",", "")) == pytest.approx(scaled, abs=0.51 * 10 ** -len(digits[1]))


@pytest.fixture
def run_folder(benchlua, scenario, tmp_path):
    benchlua("run", scenario(SCENARIO), *MOCK, "--out", "out", expect=ANY_VERDICT)
    return tmp_path / "out"


def test_a_runs_page_draws_its_charts_and_shows_the_summarys_values(browser, run_folder):
    titles = open_page(browser, run_folder)
    wanted = {
        "TTFT distribution",
        "Concurrency",
        "Request timeline",
        "TTFT against prompt length",
        "Queue length",
    }
    assert wanted <= set(titles)
    summary, cells = read_summary(run_folder), browser.evaluate(CELLS)
    assert len(cells) > 100
    for figure, shown in cells:
        name, *tag = figure.split("|")
        assert_shows(shown, figure_in(summary["by_tag"][tag[0]][tag[1]] if tag else summary, name))


def test_the_timeline_draws_each_request_from_its_send_to_its_end(browser, run_folder):
    chart = open_page(browser, run_folder).index("Request timeline") + 1
    drawn = dict(
        browser.evaluate(f'Chart.getChart("chart-{chart}").data.datasets.map((set) => [set.label, set.data])')
    )
    record = next(record for record in read_records(run_folder) if record["index"] == 30)
    first_s = record["sent_s"] + record["ttft_ms"] / 1000
    ends = [
        point
        for label in ("until the first output", "replying")
        for point in drawn[label]
        if point.get("name") == "request 30"
    ]
    assert [end["x"] for end in ends[:2]] == pytest.approx([record["sent_s"], first_s], abs=1e-3)
    assert [end["x"] for end in ends[2:]] == pytest.approx([first_s, record["end_s"]], abs=1e-3)
    assert len({end["y"] for end in ends}) == 1
    assert all(point["y"] is None for point in drawn["replying"][2::3])


def test_it_reads_in_the_dark_on_a_phone_and_on_paper(browser, run_folder):
    def brightness(scheme, width):
        open_page(browser, run_folder, scheme=scheme, width=width)
        colours = browser.evaluate(
            "(({ color, backgroundColor }) => [color, backgroundColor])(getComputedStyle(document.body))"
        )
        return [sum(map(int, re.findall(r"\d+", colour)[:3])) / 3 for colour in colours]

    (ink, ground), (dark_ink, dark_ground) = brightness("light", 400), brightness("dark", 1200)
    assert ground - ink > 150 and dark_ink - dark_ground > 150
    # Charts print as drawings, and only they mark the warm-up.
    assert subprocess.check_output(["pdftotext", "-", "-"], input=browser.pdf()).count(b"warm-up") >= 10
    assert browser.problems == []


def test_markup_from_a_server_is_shown_and_not_run(benchlua, browser, server, tmp_path):
    markup = "</script><img src=x onerror=alert(1)>"
    stub = server(after_probe(lambda e: e.reply(500, {"error": markup}) if e.number == 1 else e.stream()))
    items = [{"prompt": "a", "tags": {markup: markup}}] * 3
    open_page(browser, measure(benchlua, tmp_path, stub.url, items=items, model=markup).folder)
    assert browser.evaluate("document.images.length") == 0
    assert browser.evaluate("document.body.innerText").count(markup) >= 4


def test_a_run_in_which_nothing_succeeded(benchlua, browser, server, tmp_path):
    stub = server(after_probe(lambda exchange: exchange.reply(503, {"error": "busy"})))
    open_page(browser, measure(benchlua, tmp_path, stub.url, expect=3).folder)
    assert "No request succeeded" in browser.evaluate("document.querySelector('.verdict').innerText")


@pytest.mark.parametrize("command", [["sweep", "concurrency=1,4,8"], ["search", "concurrency=2..4"]])
def test_a_studys_curves_hold_its_points(benchlua, browser, scenario, tmp_path, command):
    axes = ["--x", "requests_per_s", "--y", "e2el.p50"]
    benchlua(
        command[0], scenario(SCENARIO), *MOCK, "--over", command[1], *axes, "--out", "out", expect=ANY_VERDICT
    )
    assert "Tokens/s per user against total tokens/s" in open_page(browser, tmp_path / "out")
    drawn = browser.evaluate('Chart.getChart("chart-1").data.datasets.flatMap((set) => set.data)')
    for point in read_summary(tmp_path / "out")["points"]:
        place = [figure_in(point["summary"], name) for name in axes[1::2]]
        assert any([dot["x"], dot["y"]] == pytest.approx(place, rel=1e-5) for dot in drawn)


def write_run(benchlua, scenario, folder, count, slowness=1):
    """A run of any size and without a clock: a real run.json over made-up records."""
    benchlua("run", scenario(SCENARIO), *MOCK, "--requests", 1, "--out", folder, expect=ANY_VERDICT)
    write_records(folder, count, slowness)


def test_a_comparison_shows_each_difference_with_its_interval(benchlua, browser, scenario, tmp_path):
    write_run(benchlua, scenario, tmp_path / "a", 5000)
    write_run(benchlua, scenario, tmp_path / "b", 5000, slowness=1.5)
    benchlua("compare", "a", "b", "--out", "out", expect=1)
    assert {"B against A, with 95% intervals", "TTFT distribution"} <= set(
        open_page(browser, tmp_path / "out")
    )
    assert browser.evaluate('Chart.getChart("chart-2").data.datasets.map((set) => set.label)') == ["A", "B"]
    drawn = browser.evaluate(
        'Chart.getChart("chart-1").data.datasets.flatMap((set) => set.data.map((p) => p.x))'
    )
    [ttft] = [row for row in read_summary(tmp_path / "out")["differences"] if row["figure"] == "ttft.p50"]
    assert ttft["change"] == pytest.approx(0.5, abs=0.01)
    assert all(pytest.approx(ttft[key], abs=1e-5) in drawn for key in ("low", "change", "high"))


def test_a_million_requests_fit_in_three_megabytes(benchlua, browser, scenario, tmp_path):
    write_run(benchlua, scenario, tmp_path / "out", 1_000_000)
    benchlua("report", "out", timeout=600)
    (tmp_path / "out/requests.jsonl").unlink()
    assert read_summary(tmp_path / "out")["requests"]["ok"] == 1_000_000
    size = (tmp_path / "out/report.html").stat().st_size
    assert "Request timeline" in open_page(browser, tmp_path / "out")
    loaded_ms = browser.evaluate('performance.getEntriesByType("navigation")[0].loadEventStart')
    print(f"{size / 1e6:.2f} MB, drawn in {loaded_ms:.0f} ms")
    assert size < 3e6
