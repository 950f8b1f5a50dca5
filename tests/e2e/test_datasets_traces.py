"""bl.datasets.trace with bl.arrivals.trace."""

import csv
import json
from datetime import datetime

import pytest

AZURE = (
    "TIMESTAMP,ContextTokens,GeneratedTokens\n"
    "2023-11-16 23:59:58.5000000,1200,10\n2023-11-16 23:59:59.7500000,30,20\n2023-11-17 00:00:02.5000000,1000,30\n"
)
REPLAYED = [(0, 1200, 10), (1.25, 30, 20), (4, 1000, 30)]


@pytest.fixture
def replay(dry_run, tmp_path):
    def run(content, options="", name="trace.csv", speed=1, load="", **more):
        (tmp_path / name).write_text(content)
        arrivals = f"arrivals = bl.arrivals.trace({{ speed = {speed} }}), {load}"
        result = dry_run(f'bl.datasets.trace({{ path = "{name}", {options} }})', load=arrivals, **more)
        result.plan = [
            (line["at_s"], line["input_tokens"], line["body"]["max_tokens"]) for line in result.lines
        ]
        return result

    return run


def mooncake(*rows):
    keys = ("timestamp", "input_length", "output_length", "hash_ids")
    return "".join(json.dumps(dict(zip(keys, row))) + "\n" for row in rows)


@pytest.mark.parametrize(
    "content",
    [
        AZURE,
        "Week 46\n\n" + AZURE.replace("ContextTokens", "context tokens").replace(",", ";").replace(".", ","),
        AZURE.replace("2023-11-16", "11/16/2023").replace("2023-11-17", "11/17/2023"),
        AZURE.replace("2023-11-16", "16.11.2023").replace("2023-11-17", "17.11.2023"),
        AZURE.replace("1200", '"1,200"').replace(",1000", ',"1,000"'),
        "Timestamp,Model,Request tokens,Response tokens\n2,a,9,0\n5,a,1200,10\n6.25,b,30,20\n7,a,0,0\n9,a,1000,30\n",
        "time;input_tokens;output_tokens\n999;1.200;10\n1.000,25;30;20\n1.003;1.000;30\n",
        "timestamp,prompt_tokens,completion_tokens\n1700000000000,1200,10\n1700000001250,30,20\n1700000004000,1000,30\n",
    ],
)
def test_each_spelling_gives_the_same_plan(replay, content):
    assert replay(content).plan == REPLAYED


def test_speed_and_window(replay):
    assert [at for at, _, _ in replay(AZURE, speed=2).plan] == [0, 0.625, 2]
    assert replay(AZURE, 'from = "1s"').plan == [(0, 30, 20), (2.75, 1000, 30)]
    assert replay(AZURE, "to = 4").plan == REPLAYED[:2]
    assert "3 before `from`" in replay(AZURE, 'from = "1h"', expect=2).err


def test_more_requests_than_rows_repeat_but_a_duration_does_not(replay):
    run = replay(AZURE, load="requests = 5")
    assert run.plan == [*REPLAYED, (6, 1200, 10), (7.25, 30, 20)]
    assert len(set(run.prompts)) == 5 and "repeat" in run.err
    assert replay(AZURE, load='duration = "1m"').plan == REPLAYED


def test_equal_hash_ids_give_equal_blocks(replay):
    rows = mooncake(
        (0, 1100, 1, [7, 8, 9]), (0, 600, 1, [7, 8]), (250, 1030, 1, [7, 5, 6]), (500, 100, 1, [3])
    )
    run = replay(rows, "include_overhead = false", name="trace.jsonl")
    first, second, third, fourth = (prompt.split() for prompt in run.prompts)
    assert [at for at, _, _ in run.plan] == [0, 0, 0.25, 0.5]
    assert [len(first), len(second), len(third)] == [1100, 600, 1030]
    assert second == first[:600] and third[:512] == first[:512]
    assert third[512:516] != first[512:516] and fourth[:4] != first[:4]


def test_a_step_back_in_time_shifts_no_later_row(replay):
    run = replay("time,input_tokens,output_tokens\n0,9,1\n2,9,1\n1,9,1\n3,9,1\n")
    assert [at for at, _, _ in run.plan] == [0, 2, 2, 3]
    assert "trace.csv:4: time goes backwards" in run.err


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (AZURE.replace(",30,", ",n/a,"), "trace.csv:3: ContextTokens `n/a` is not a number"),
        (AZURE.replace(",30,", ",-30,"), "trace.csv:3: ContextTokens `-30`"),
        (AZURE.replace(",20\n", ",\n"), "trace.csv:3: the row has no GeneratedTokens"),
        (AZURE + "Total,2230,60\n", "trace.csv:5: TIMESTAMP `Total`"),
        (AZURE.replace("2023-11-16", "1/2/2023").replace("2023-11-17", "1/3/2023"), "set date_order"),
        (AZURE.replace("GeneratedTokens", "Made"), 'columns = { output_tokens = "..." }'),
        ("time;input_tokens;output_tokens\n1;1.000;5\n", "decimal_mark"),
        ("time,input_tokens,output_tokens\n3,9,1\n2,9,1\n1,9,1\n", "sort the trace by time"),
        ('time,input_tokens,output_tokens,hash_ids\n0,32,1,"[1, 2]"\n', "set block_tokens"),
        ("time,input_tokens,output_tokens\n0,9,0\n1,9,0\n", "2 rows read, 2 dropped: 2 without output"),
        ("", "0 rows read"),
    ],
)
def test_a_bad_trace_is_refused_with_the_cause(replay, content, words):
    run = replay(content, expect=2)
    assert words in run.err and run.out == ""


def test_items_need_a_time(dry_run):
    run = dry_run("bl.datasets.random()", load="arrivals = bl.arrivals.trace(), requests = 2", expect=2)
    assert "has no time in `at`" in run.err


def test_the_real_azure_trace(replay, shared):
    content = shared("data/azure-conv.csv").read_text()
    rows = list(csv.reader(content.splitlines()))[1:301]
    times = [datetime.fromisoformat(row[0][:26]) for row in rows]
    plan = replay(content, "include_overhead = false", load="requests = 300")
    assert [at for at, _, _ in plan.plan] == pytest.approx(
        [(t - times[0]).total_seconds() for t in times], abs=2e-6
    )
    assert [(len(p.split()), b["max_tokens"]) for p, b in zip(plan.prompts, plan.bodies)] == [
        (int(r[1]), int(r[2])) for r in rows
    ]


def test_fractions_of_mooncakes_milliseconds_need_a_unit(replay):
    rows = mooncake((0.0, 30, 2, [1]), (1.5, 30, 2, [1]))
    assert "t.jsonl:2" in replay(rows, name="t.jsonl", expect=2).err
    assert replay(rows, 'time_unit = "s"', name="t.jsonl").plan[1][0] == 1.5


def test_a_named_column_of_hash_ids_must_exist(replay):
    result = replay(mooncake((0, 30, 2, [1])), 'columns = { hash_ids = "block" }', name="t.jsonl", expect=2)
    assert "no column holds the hash_ids" in result.err
