"""random, prefix and sonnet, and made-up images."""

import base64
import io
import statistics
from collections import Counter

import pytest
from harness import ROOT, read_records
from PIL import Image


def shared_words(one, other):
    pairs = list(zip(one.split(), other.split()))
    return next((i for i, (a, b) in enumerate(pairs) if a != b), len(pairs))


@pytest.mark.parametrize("tokenizer", ["llama", "falcon", "deepseek-coder"])
@pytest.mark.parametrize(
    "dataset",
    [
        "random({ input_tokens = 4000, output_tokens = 16, prefix_tokens = 100 })",
        "prefix({ input_tokens = 4000, output_tokens = 16, groups = 2 })",
        "sonnet({ input_tokens = 4000, output_tokens = 16 })",
    ],
)
def test_prompts_fill_the_context_and_never_overrun_it(
    benchlua, mock, scenario, shared, tmp_path, dataset, tokenizer
):
    file = shared(f"data/tokenizers/{tokenizer}/tokenizer.json")
    server = mock("--tokenizer", file, "--bos", "--max-context", "4016", "--ttft", "0", "--itl", "0")
    path = scenario(f"return bl.scenario({{ dataset = bl.datasets.{dataset}, load = {{ requests = 6 }} }})")
    benchlua("run", path, "--url", server.url, "--tokenizer", file, "--out", "run")
    assert [(r["ok"], r["input_tokens"]) for r in read_records(tmp_path / "run")] == [(True, 4000)] * 6


def test_random_shares_only_its_prefix_and_forces_the_output_length(dry_run):
    run = dry_run(
        "bl.datasets.random({ input_tokens = 50, output_tokens = 7, prefix_tokens = 20 })",
        load="requests = 3",
    )
    assert [(body["max_tokens"], body["ignore_eos"]) for body in run.bodies] == [(7, True)] * 3
    assert [line["input_tokens"] for line in run.lines] == [50] * 3
    assert shared_words(*run.prompts[:2]) == shared_words(*run.prompts[1:]) == 20


@pytest.mark.parametrize(
    ("length", "low", "high", "median"),
    [
        ("{ min = 20, max = 40 }", 20, 40, 30),
        ("{ 20, 40 }", 20, 40, 30),
        ("{ mean = 100, sd = 30, min = 60, max = 140 }", 60, 140, 100),
        ("{ median = 50, sigma = 0.5, max = 400 }", 1, 400, 50),
        ("{ weights = { [16] = 3, [64] = 1 } }", 16, 64, 16),
        ("function(ctx) return ctx.index end", 1, 400, 200),
    ],
)
def test_lengths_follow_their_distribution(dry_run, length, low, high, median):
    run = dry_run(
        f"bl.datasets.random({{ input_tokens = 8, output_tokens = {length} }})", load="requests = 400"
    )
    drawn = [body["max_tokens"] for body in run.bodies]
    assert low <= min(drawn) < max(drawn) <= high
    assert statistics.median(drawn) == pytest.approx(median, rel=0.1)


@pytest.mark.parametrize(
    ("dataset", "words"),
    [
        ("random({ input_tokens = 0 })", "whole number from 1"),
        ("random({ input_tokens = { min = 9, max = 3 } })", "min is above max"),
        ("random({ input_tokens = { mean = 9 } })", "write a length as"),
        ("random({ input_tokens = 10, prefix_tokens = 10 })", "includes the prefix"),
        ("random({ input_token = 10 })", "did you mean `input_tokens`"),
        ("prefix({ share = 0.5, prefix_tokens = 3 })", "not both"),
        ("prefix({ share = 50 })", "at most 1"),
    ],
)
def test_nonsense_is_refused_with_its_line(dry_run, dataset, words):
    run = dry_run("bl.datasets." + dataset, load="requests = 1", expect=2)
    assert "scenario.lua:2" in run.err and words in run.err


def test_ten_requests_over_three_prefixes_are_ten(dry_run):
    run = dry_run(
        "bl.datasets.prefix({ input_tokens = 100, groups = 3, share = 0.8, include_overhead = false })",
        load="requests = 10",
    )
    groups = Counter(" ".join(prompt.split()[:80]) for prompt in run.prompts)
    assert sorted(groups.values()) == [3, 3, 4]
    assert len({" ".join(prompt.split()[:84]) for prompt in run.prompts}) == 10


def test_sonnet_is_verse_behind_one_prefix_that_the_salt_renews(dry_run):
    verse = set((ROOT / "datasets/verse.txt").read_text().splitlines())
    one, other = dry_run("bl.datasets.sonnet()", load="requests = 2").prompts
    assert len(verse.intersection(one.splitlines())) > 20
    assert 100 < shared_words(one, other) < 200
    [salted] = dry_run("bl.datasets.sonnet()", "--salt", "2", load="requests = 1").prompts
    assert shared_words(one, salted) < 3


@pytest.mark.parametrize(("width", "height"), [(1, 1), (37, 21), (640, 480)])
def test_images_decode_and_differ(dry_run, width, height):
    run = dry_run(
        f"bl.datasets.random({{ images = {{ count = 2, width = {width}, height = {height} }} }})",
        load="requests = 3",
    )
    pixels = set()
    for part in (part for content in run.prompts for part in content[1:]):
        kind, data = part["image_url"]["url"].split(";base64,")
        image = Image.open(io.BytesIO(base64.b64decode(data)))
        assert (kind, image.format, image.size) == ("data:image/jpeg", "JPEG", (width, height))
        # A coding error would make the tiles drift out of the range that they are drawn from.
        image.draft("YCbCr", image.size)
        assert all(low >= 64 and high < 192 for low, high in image.getextrema())
        pixels.add(image.tobytes())
    assert len(pixels) == 6
