"""The pages of `plan`, `trend`, many results and a sweep for each GPU, in Chromium, wide and on a phone."""

import json

import pytest
from harness import BINARY, read_summary
from stored_runs import vllm_result, write_runs
from test_report_pages import open_page

WIDTHS = (1280, 390)
# Whether every verdict at the end of a table's row lies within its card, without scrolling.
RESULTS_IN_SIGHT = """[...document.querySelectorAll("td:last-child > .badge")].every((badge) =>
  badge.getBoundingClientRect().right <= badge.closest(".card").getBoundingClientRect().right)"""


def open_wide_and_narrow(browser, folder):
    for width in WIDTHS:
        titles = open_page(browser, folder, width=width)
        assert browser.evaluate(RESULTS_IN_SIGHT)
    return titles, browser.evaluate("document.body.innerText")


def test_a_plans_bars_are_as_long_as_its_capacities(benchlua, browser, tmp_path):
    serve = f"{BINARY} mock --port {{port}} --capacity {{slots}} --ttft 45ms"
    flags = ["--over", "slots=2,4,<b>", "--input", 4, "--output", 2, "--requests", 24, "--precision", "60%"]
    benchlua(
        "plan",
        "--serve",
        serve,
        *flags,
        "--max-length",
        2,
        "--retries",
        8,
        "--demand",
        400,
        "--price",
        2,
        "--out",
        "out",
    )
    _, words = open_wide_and_narrow(browser, tmp_path / "out")
    study = read_summary(tmp_path / "out")
    assert (
        study["conclusion"] in words and "slots=<b>" in words and "--capacity needs a whole number" in words
    )
    first, second = browser.evaluate('[...document.querySelectorAll(".bar")].map((bar) => bar.offsetWidth)')
    assert second / first == pytest.approx(
        study["plans"][1]["capacity"] / study["plans"][0]["capacity"], abs=0.02
    )


def test_a_trend_marks_its_shift_and_many_results_share_a_page(benchlua, browser, tmp_path):
    write_runs(benchlua, tmp_path / "nightly", {f"n{day}": 1.4 if day > 4 else 1 for day in range(1, 8)})
    benchlua("trend", "nightly", "--out", "trend")
    titles, words = open_wide_and_narrow(browser, tmp_path / "trend")
    assert titles[0] == "TTFT p50" and "A shift at n5" in words
    drawn = browser.evaluate('Chart.getChart("chart-1").data.datasets[0].data.map((point) => point.y)')
    assert [value / drawn[0] for value in drawn] == pytest.approx([1] * 4 + [1.4] * 3, abs=0.01)

    (tmp_path / "vllm.json").write_text(json.dumps(vllm_result(ttft_ms=240)))
    benchlua("compare", "nightly/n1", "nightly/n6", "vllm.json", "--out", "many", expect=1)
    _, words = open_wide_and_narrow(browser, tmp_path / "many")
    assert "+40.0% worse" in words and "Cannot test vllm.json" in words
    assert browser.evaluate('Chart.getChart("chart-1").data.datasets.flatMap((set) => set.data).length') >= 3


def test_a_sweep_names_all_its_urls_and_draws_each_gpu(benchlua, browser, mock, tmp_path):
    urls = [mock().url for _ in range(3)]
    flags = [
        "--concurrency",
        "1,2",
        "--input",
        4,
        "--output",
        4,
        "--requests",
        4,
        "--gpus",
        2,
        "--out",
        "out",
    ]
    benchlua("sweep", "--over", "url=" + ",".join(urls), *flags, expect=(0, 4))
    titles, _ = open_wide_and_narrow(browser, tmp_path / "out")
    assert "Tokens/s for each GPU against tokens/s for each user" in titles
    assert all(url in browser.evaluate('document.querySelector("header").innerText') for url in urls)
