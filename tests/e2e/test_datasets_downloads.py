"""Downloads by name, and bl.datasets.hf on a stand-in for the hub's rows API (/splits and /rows)."""

import io
from urllib.parse import parse_qsl, urlsplit

import pytest
from harness import ROOT
from PIL import Image

SPLITS = [("main", "train"), ("main", "test"), ("a/b c", "test")]
TOTAL = 250


def rows_api(exchange):
    url = urlsplit(exchange.path)
    query = dict(parse_qsl(url.query))
    if url.path == "/image.png":
        image = io.BytesIO()
        Image.new("RGB", (2, 2)).save(image, "PNG")
        return exchange.reply(200, image.getvalue(), {"Content-Type": "image/png"})
    if query["dataset"] != "org/set":
        return exchange.reply(401, {"error": "The dataset does not exist, or is not accessible."})
    if url.path == "/splits":
        splits = [{"dataset": "org/set", "config": config, "split": split} for config, split in SPLITS]
        return exchange.reply(200, {"splits": splits, "pending": [], "failed": []})
    offset, length = int(query["offset"]), int(query["length"])
    if length > 100:
        return exchange.reply(422, {"error": "Parameter 'length' must not be greater than 100"})
    image = {"src": exchange.server.url + "/image.png?Expires=1", "height": 2, "width": 2}
    rows = [
        {
            "row_idx": i,
            "row": {
                "question": f"{query['config']} {query['split']} {i}",
                "image": image if i == 249 else None,
            },
            "truncated_cells": ["question"] if i == 1 else [],
        }
        for i in range(offset, min(offset + length, TOTAL))
    ]
    return exchange.reply(
        200,
        {"features": [], "rows": rows, "num_rows_total": TOTAL, "num_rows_per_page": 100, "partial": False},
    )


@pytest.fixture
def from_hub(dry_run):
    def run(stub, options='name = "org/set"', offline=None, **more):
        env = {"HF_DATASETS_SERVER": stub.url, "HF_HUB_OFFLINE": offline, "HF_TOKEN": "hf_madeUpForThisTest"}
        env["HF_ENDPOINT"] = stub.url
        return dry_run(f"bl.datasets.hf({{ {options} }})", "--tokenizer", "none", env=env, **more)

    return run


def test_hub_rows_are_paged_retried_and_cached(from_hub, server):
    def unsteady(exchange):
        status = {2: 429, 4: 503}.get(len(exchange.server.gets))
        return (
            exchange.reply(status, {"error": "busy"}, {"Retry-After": "0"}) if status else rows_api(exchange)
        )

    stub = server(get=unsteady)
    run = from_hub(stub)
    assert run.prompts[:-1] == [f"main train {i}" for i in range(TOTAL - 1) if i != 1]
    assert run.prompts[-1][1]["image_url"]["url"].startswith("data:image/png;base64,")
    assert "1 cut short by the hub" in run.err and "hf_madeUp" not in run.err
    assert [get.headers["Authorization"] for get in stub.gets] == ["Bearer hf_madeUpForThisTest"] * 6 + [None]
    assert from_hub(stub, offline="1").prompts == run.prompts
    assert len(stub.gets) == 7


def test_hub_subset_split_and_row_limit(from_hub, server):
    stub = server(get=rows_api)
    assert from_hub(stub, 'name = "org/set", subset = "a/b c", max_rows = 3').prompts == [
        "a/b c test 0",
        "a/b c test 2",
    ]
    assert len(stub.gets) == 2


@pytest.mark.parametrize(
    ("options", "offline", "words"),
    [
        ('name = "org/set", split = "dev"', None, "has no split `dev`; it has: test, train"),
        ('name = "org/other"', None, "set HF_TOKEN"),
        ('name = "org/set"', "1", "HF_HUB_OFFLINE is set"),
        ('name = "../set"', None, "looks like"),
    ],
)
def test_hub_refusals_give_a_hint(from_hub, server, options, offline, words):
    assert words in from_hub(server(get=rows_api), options, offline, expect=2).err


def test_a_named_set_is_downloaded_once_and_only_whole(dry_run, server, tmp_path):
    content = (ROOT / "datasets/conversations.json").read_bytes()

    def cut_at_first(exchange):
        if len(exchange.server.gets) > 1:
            return exchange.reply(200, content)
        exchange.begin("application/json")
        exchange.write(content[:100])
        return exchange.hang_up()

    stub = server(get=cut_at_first)
    env = {"BENCHLUA_DATASET_MIRROR": stub.url}
    first, second = (dry_run("bl.datasets.sharegpt()", env=env) for _ in range(2))
    assert len(first.prompts) == 6 and first.prompts == second.prompts
    assert "downloading" in first.err and "downloading" not in second.err
    assert [get.path for get in stub.gets] == ["/sharegpt.json"] * 2
    assert [path.read_bytes() for path in (tmp_path / "cache/benchlua/datasets").iterdir()] == [content]


def test_a_failed_download_leaves_nothing_in_the_cache(dry_run, server, tmp_path):
    run = dry_run(
        'bl.datasets.trace({ name = "burstgpt" })', env={"BENCHLUA_DATASET_MIRROR": server().url}, expect=2
    )
    assert "HTTP 404" in run.err and "`path`" in run.err
    assert list((tmp_path / "cache/benchlua/datasets").iterdir()) == []


def whole_hub(exchange):
    if exchange.path.endswith("/rows.jsonl"):
        return exchange.reply(200, b'{"prompt": "Hi"}\n')
    if exchange.path.endswith("/tokenizer.json"):
        vocabulary = {"[UNK]": 0, **{letter: ord(letter) for letter in "abcdefghijklmnopqrstuvwxyz"}}
        return exchange.reply(200, {"model": {"type": "BPE", "vocab": vocabulary, "merges": []}})
    return exchange.reply(404, {}) if "/resolve/" in exchange.path else rows_api(exchange)


@pytest.fixture(params=["rows", "file", "tokenizer"])
def use_hub(request, dry_run):
    """Each of the three things that come from the hub."""

    def run(stub, expect=0, **env):
        dataset = {
            "rows": 'bl.datasets.hf({ name = "org/set", max_rows = 1 })',
            "file": f'bl.datasets.file("{stub.url}/datasets/org/set/resolve/main/rows.jsonl")',
            "tokenizer": f'bl.datasets.file("{ROOT}/datasets/prompts.jsonl")',
        }[request.param]
        env = {"HF_ENDPOINT": stub.url, "HF_DATASETS_SERVER": stub.url, "HF_HUB_OFFLINE": None, **env}
        tokenizer = "org/model" if request.param == "tokenizer" else "none"
        return dry_run(dataset, "--tokenizer", tokenizer, env=env, expect=expect)

    return run


@pytest.mark.parametrize(
    "env", [{"HF_HUB_OFFLINE": "1"}, {"HF_HUB_OFFLINE": "Yes"}, {"TRANSFORMERS_OFFLINE": "on"}]
)
def test_offline_asks_nothing_of_the_hub(use_hub, server, env):
    stub = server(get=whole_hub)
    assert "HF_HUB_OFFLINE is set" in use_hub(stub, expect=2, **env).err and not stub.gets


@pytest.mark.parametrize(("implicit", "sent"), [(None, "Bearer hf_storedForThisTest"), ("1", None)])
def test_the_stored_token_is_sent_and_false_is_not_offline(use_hub, server, tmp_path, implicit, sent):
    (tmp_path / "token").write_text("hf_storedForThisTest\r\n")
    stub = server(get=whole_hub)
    use_hub(
        stub, HF_HUB_OFFLINE="false", HF_HOME="${BASE}", BASE=tmp_path, HF_HUB_DISABLE_IMPLICIT_TOKEN=implicit
    )
    assert {get.headers["Authorization"] for get in stub.gets} == {sent}


def test_the_hubs_rate_limit_is_waited_out(use_hub, server):
    def limited(exchange):
        if len(exchange.server.gets) > 1:
            return whole_hub(exchange)
        return exchange.reply(429, {}, {"RateLimit": '"api";r=0;t=0'})

    assert "HTTP 429; trying again in 1 s" in use_hub(server(get=limited)).err


def test_another_server_gets_no_token(dry_run, server):
    hub, other = server(), server(get=whole_hub)
    env = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "hf_madeUpForThisTest"}
    dry_run(f'bl.datasets.file("{other.url}/a/resolve/main/rows.jsonl")', env=env)
    assert [get.headers["Authorization"] for get in other.gets] == [None]
