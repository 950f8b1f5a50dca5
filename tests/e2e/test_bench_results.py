"""The table and the files of `bench serve`."""

import json
import re
import signal
import statistics
import time

import pytest
from bench_runs import FAST, table_of
from harness import read_lines, wait_until
from PIL import Image
from stub_server import chat_chunk

SMALL = "--input-len 8 --output-len 3"
TABLE = """\
Starting main benchmark run...
Traffic request rate: 500.0
Burstiness factor: 1.0 (Poisson process)
Maximum request concurrency: 2
============ Serving Benchmark Result ============
Successful requests:                     4        $
Failed requests:                         0        $
Maximum request concurrency:             2        $
Request rate configured (RPS):           #
Benchmark duration (s):                  #
Total input tokens:                      32       $
Total generated tokens:                  12       $
Request throughput (req/s):              #
Output token throughput (tok/s):         #
Peak output token throughput (tok/s):    #
Peak concurrent requests:                #
Total token throughput (tok/s):          #
---------------Time to First Token----------------
Mean TTFT (ms):                          #
Median TTFT (ms):                        #
P99 TTFT (ms):                           #
-----Time per Output Token (excl. 1st token)------
Mean TPOT (ms):                          #
Median TPOT (ms):                        #
P99 TPOT (ms):                           #
---------------Inter-token Latency----------------
Mean ITL (ms):                           #
Median ITL (ms):                         #
P99 ITL (ms):                            #
==================================================
""".replace("$", " ")
KEYS = [
    "date",
    "endpoint_type",
    "backend",
    "label",
    "model_id",
    "tokenizer_id",
    "num_prompts",
    "gpu",
    "request_rate",
    "burstiness",
    "max_concurrency",
    "duration",
    "completed",
    "failed",
    "total_input_tokens",
    "total_output_tokens",
    "request_throughput",
    "request_goodput",
    "output_throughput",
    "total_token_throughput",
    "max_output_tokens_per_s",
    "max_concurrent_requests",
    "rtfx",
    "mean_e2el_ms",
    "median_e2el_ms",
    "std_e2el_ms",
    "p50_e2el_ms",
    "p99.9_e2el_ms",
    "benchlua",
]


@pytest.fixture
def serve(bench, mock):
    """`bench serve` with no flags added but the server's."""
    url = mock(*FAST).url
    return lambda *flags, **options: bench.plain(
        "--base-url", url, SMALL, "--num-prompts 4", *flags, **options
    )


def test_the_table(serve, tmp_path):
    out = serve("--request-rate 500 --max-concurrency 2").out
    assert re.sub(r"(?m)(?<=  )(?=.{10}$)\d+\.\d\d *$", "#", out).endswith(TABLE)
    assert list(tmp_path.iterdir()) == []


def test_the_result_file(serve, tmp_path):
    serve(
        "--save-result --result-dir new/dir --percentile-metrics e2el --metric-percentiles 50,99.9",
        "--metadata ' gpu = é=1 ' --model org/name",
    )
    (path,) = (tmp_path / "new/dir").iterdir()
    text = path.read_text()
    assert re.fullmatch(r"openai-infqps-name-\d{8}-\d{6}\.json", path.name)
    assert list(json.loads(text)) == KEYS and text == json.dumps(json.loads(text))
    assert '"gpu": "\\u00e9=1", "request_rate": "inf", "burstiness": 1.0, "max_concurrency": null' in text


@pytest.mark.parametrize(
    ("flags", "start"),
    [
        ("--label mine --request-rate 100 --max-concurrency 3", "mine-100.0qps-concurrency3-mock-"),
        (
            "--ramp-up-strategy linear --ramp-up-start-rps 90 --ramp-up-end-rps 99",
            "openai-ramp-up-linear-90qps-99qps-mock-",
        ),
    ],
)
def test_file_names(serve, tmp_path, flags, start):
    serve("--save-result", flags)
    assert [path.name[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_append_result(serve, tmp_path):
    for label in "ab":
        serve("--append-result --result-dir out --result-filename all.json --label", label)
    assert [json.loads(line)["label"] for line in (tmp_path / "out/all.json").read_text().split("\n")] == [
        "a",
        "b",
    ]


def test_a_result_that_cannot_be_written_is_found_before_the_run(bench, server, tmp_path):
    (tmp_path / "file").touch()
    stub = server()
    assert "cannot write" in bench.plain("--save-result --result-dir file --base-url", stub.url, expect=5).err
    assert stub.requests == []


def test_figures_follow_from_the_details(bench):
    saved = bench.run(
        "--input-len 8 --output-len 6 --num-prompts 9 --percentile-metrics ttft,tpot,itl,e2el",
        "--metric-percentiles 25",
        # Slow enough that a busy machine does not bundle the first tokens, which would leave them out of TPOT.
        mock=("--itl", "100ms", "--jitter", "0.2"),
    ).saved
    pairs = list(zip(saved["ttfts"], saved["latencies"], strict=True))
    samples = {
        "ttft": saved["ttfts"],
        "e2el": saved["latencies"],
        "tpot": [(end - first) / 5 for first, end in pairs],
    }
    samples["itl"] = [gap for gaps in saved["itls"] for gap in gaps]
    assert len(samples["itl"]) == 45 and min(saved["ttfts"]) >= 0.01
    for name, seconds in samples.items():
        quartile = statistics.quantiles(seconds, method="inclusive")[0]
        wanted = [statistics.mean(seconds), statistics.median(seconds), statistics.pstdev(seconds), quartile]
        got = [saved[f"{word}_{name}_ms"] / 1000 for word in ("mean", "median", "std", "p25")]
        assert got == pytest.approx(wanted, abs=2e-6)
    assert saved["total_token_throughput"] == pytest.approx(9 * 14 / saved["duration"])
    assert [len(text.split()) for text in saved["generated_texts"]] == [6] * 9


def test_times_start_before_the_connection(bench, tmp_path):
    saved = bench.run(SMALL, "--out run").saved
    records = sorted(read_lines(tmp_path / "run/requests.jsonl")[1:], key=lambda record: record["index"])
    assert any(record.get("connect_ms") for record in records)
    wanted = [(record["ttft_ms"] + (record.get("connect_ms") or 0)) / 1000 for record in records]
    assert saved["ttfts"] == pytest.approx(wanted)


def test_no_samples_give_zero(bench):
    saved = bench.run("--input-len 8 --output-len 1").saved
    assert [saved[key] for key in ("mean_tpot_ms", "p99_itl_ms", "std_itl_ms")] == [0, 0, 0]


def test_goodput(bench, server):
    stub = server(
        lambda exchange: exchange.stream(first=2.1 * exchange.headers.get("x-request-id", "").endswith("-0"))
    )
    result = bench.run(SMALL, "--goodput ttft:2000 e2el:60000 tpot:9000", url=stub.url)
    assert result.saved["request_goodput"] == pytest.approx(3 / result.saved["duration"])
    assert "Request goodput (req/s)" in table_of(result.out)


def test_failures_are_failures_and_keep_the_servers_words(bench, server):
    def answer(exchange):
        number = exchange.headers.get("x-request-id", "-")[-1]
        if number == "0":
            return exchange.reply(400, {"error": {"message": "too \x1b[31mlong"}})
        if number not in "12":
            return exchange.stream()
        exchange.begin()
        exchange.event(chat_chunk("a"))
        if number == "1":
            exchange.event({"error": {"message": "out of memory"}})
        return exchange.end()

    result = bench.run(SMALL, url=server(answer).url)
    saved = result.saved
    assert (saved["completed"], saved["failed"], saved["output_lens"]) == (1, 3, [0, 0, 0, 3])
    assert [bool(error) for error in saved["errors"]] == [True, True, True, False]
    assert "Error 0: HTTP 400: too " in result.out and "Error 1: out of memory\n" in result.out
    assert "\x1b" not in result.out + result.err


def test_a_run_without_a_success_shows_zeros_and_exits_3(bench):
    result = bench.run(SMALL, "--num-prompts 12", mock=("--fault", "500", "--fault-skip", 1), expect=3)
    assert (table_of(result.out)["Failed requests"], result.saved["mean_ttft_ms"]) == (12, 0)
    assert result.out.count("\nError ") == 10 and "no request succeeded" in result.err


def test_an_empty_reply_is_a_failure_and_no_goodput(bench, server):
    def answer(exchange):
        if not exchange.headers.get("x-request-id", "").endswith("-0"):
            return exchange.stream()
        exchange.begin()
        exchange.event({**chat_chunk(finish="stop"), "usage": {"prompt_tokens": 8, "completion_tokens": 0}})
        return exchange.end()

    saved = bench.run(SMALL, "--goodput e2el:60000", url=server(answer).url).saved
    assert (saved["completed"], saved["failed"]) == (3, 1)
    assert saved["request_goodput"] == pytest.approx(3 / saved["duration"])


def test_tpot_and_itl_are_the_runs_own_at_any_percentile(bench, tmp_path):
    saved = bench.run(SMALL, "--out run --metric-percentiles 0,12.5,100", mock=("--jitter", "0.5")).saved
    metrics = json.loads((tmp_path / "run/summary.json").read_text())["metrics"]
    for name in ("tpot_ms", "itl_ms"):
        assert [saved[f"{word}_{name}"] for word in ("mean", "p0", "p12.5", "p100")] == [
            metrics[name][key] for key in ("mean", "min", "p12.5", "max")
        ]


def test_an_unsound_figure_is_said_and_meets_no_goodput_limit(bench, server):
    def answer(exchange):
        exchange.begin()
        for _ in range(4):
            exchange.write("".join(f"data: {json.dumps(chat_chunk(' a'))}\n\n" for _ in range(25)))
            time.sleep(0.15)
        exchange.event(
            {**chat_chunk(finish="length"), "usage": {"prompt_tokens": 8, "completion_tokens": 100}}
        )
        exchange.end()

    result = bench.run("--input-len 8 --output-len 100 --goodput tpot:60000", url=server(answer).url)
    assert "tpot" in result.saved["benchlua"]["unsound"] and result.saved["request_goodput"] == 0
    assert "unsound" in result.err and "unsound" not in result.out


def test_counters_of_another_process_are_left_out(bench, server):
    def get(exchange):
        done = len(exchange.server.requests)
        lines = f"vllm:spec_decode_num_draft_tokens_total {1000 * done}\nprocess_start_time_seconds {done}\n"
        exchange.reply(200, lines.encode())

    result = bench.run(SMALL, "--model m", url=server(get=get).url)
    assert "another replica" in result.err and "Speculative" not in result.out


def test_only_content_is_timed_and_any_sse_is_read(bench, server):
    def answer(exchange):
        exchange.begin()
        chunks = [chat_chunk("", role="assistant"), chat_chunk(reasoning_content="hm"), chat_chunk("a")]
        chunks += [{**chat_chunk(finish="stop"), "usage": {"prompt_tokens": 7, "completion_tokens": 9}}]
        exchange.write("".join(f"event: x\r\ndata:{json.dumps(chunk)}\r\n\r\n" for chunk in chunks))
        exchange.end()

    saved = bench.run(SMALL, "--backend openai-chat", url=server(answer).url).saved
    assert ([len(gaps) for gaps in saved["itls"]], saved["output_lens"]) == ([1] * 4, [9] * 4)


def test_the_servers_own_times_stay_with_their_request(bench, server):
    def answer(exchange):
        number = int(exchange.headers.get("x-request-id", "9")[-1])
        exchange.begin()
        metrics = {"queue_time_ms": 1000 * number, "time_to_first_token_ms": 500}
        exchange.event({**chat_chunk("a"), "metrics": metrics})
        time.sleep(0.1)
        exchange.event(chat_chunk(finish="stop"))
        exchange.end()

    saved = bench.run(SMALL, url=server(answer).url).saved
    assert (saved["server_queue_times"], saved["server_ttfts"]) == ([0, 1, 2, 3], [0.5] * 4)


def test_speculative_decoding_counts_the_run_alone(bench):
    mock = (*FAST, "--spec-decode", "--tokens-per-chunk", 3)
    cold, warm = (bench.run("--input-len 8 --output-len 12 --num-warmups", n, mock=mock) for n in "03")
    assert table_of(cold.out)["Acceptance length"] == cold.saved["spec_decode_acceptance_length"] > 1
    assert cold.saved["spec_decode_num_drafts"] == warm.saved["spec_decode_num_drafts"] > 0
    assert "  Position 1:" in cold.out


def test_diffusion_counters(bench, server):
    def get(exchange):
        done = len(exchange.server.requests)
        counts = {"denoising_steps": 5 * done, "canvas_positions": 40 * done, "committed_tokens": 8 * done}
        exchange.reply(
            200, "".join(f"vllm:diffusion_num_{k}_total {v}\n" for k, v in counts.items()).encode()
        )

    table = table_of(bench.run(SMALL, "--model m", url=server(get=get).url).out)
    assert (table["Committed tokens"], table["Denoising steps per canvas"]) == (32, 4)


def test_invalid_is_told_and_leaves_the_exit_code(spawn, mock, tmp_path):
    log = tmp_path / "log.jsonl"
    flags = [
        "--input-len",
        "8",
        "--output-len",
        "200",
        "--num-prompts",
        "4",
        "--save-result",
        "--result-filename",
        "r.json",
    ]
    process = spawn("bench", "serve", "--base-url", mock("--log", log).url, *flags)
    wait_until(lambda: log.read_text().count("x-request-id") == 4)
    process.send_signal(signal.SIGSTOP)
    time.sleep(0.6)
    process.send_signal(signal.SIGCONT)
    out, err = process.communicate(timeout=60)
    verdict = json.loads((tmp_path / "r.json").read_text())["benchlua"]["verdict"]
    assert (process.returncode, verdict["valid"]) == (0, False) and verdict["reasons"]
    assert "INVALID" in err and "INVALID" not in out


def test_plots(bench, tmp_path):
    bench.run(
        SMALL, "--plot-timeline --timeline-itl-thresholds 0,9000 --plot-dataset-stats --model '<script>x'"
    )
    page = (tmp_path / "result1.timeline.html").read_text()
    assert "ITL 0 to 9000 ms" in page and "request 3: 8 in, 3 out" in page and "<script>x" not in page
    assert len(Image.open(tmp_path / "result1.dataset_stats.png").getcolors()) > 4


def test_the_pytorch_format(bench, tmp_path):
    saved = bench.run(SMALL, env={"SAVE_TO_PYTORCH_BENCHMARK_FORMAT": "1"}).saved
    metrics = [record["metric"] for record in json.loads((tmp_path / "result1.pytorch.json").read_text())]
    assert len(metrics) == 12 and all(m["benchmark_values"] == [saved[m["name"]]] for m in metrics)


def test_disable_tqdm_silences_the_progress(bench):
    flags, mock = [SMALL, "--request-rate 10 --burstiness inf"], ("--fault", "500", "--fault-skip", 2)
    assert "request failed" in bench.run(*flags, "--num-prompts 8", mock=mock).err
    assert "request failed" not in bench.run(*flags, "--num-prompts 8 --disable-tqdm", mock=mock).err
