"""Every field of a row is used or named, and a slip in one is named by file and line."""

import json

import pytest

ASK = [{"role": "user", "content": "q"}]
SAMPLING = {"temperature": 0.5, "stop": ["END"], "response_format": {"type": "json_object"}, "seed": 3}


@pytest.fixture
def from_rows(dry_run, tmp_path):
    def run(rows, *flags, name="rows.jsonl", options="", **more):
        content = rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows)
        (tmp_path / name).write_text(content)
        return dry_run(f'bl.datasets.file({{ path = "{name}", {options} }})', *flags, **more)

    return run


def test_sampling_settings_beside_messages_are_sent(from_rows):
    run = from_rows([{"messages": ASK, **SAMPLING, "extra": {"top_k": 2}}], options="extra = { seed = 4 }")
    assert run.bodies[0].items() >= {**SAMPLING, "top_k": 2, "seed": 4}.items() and "not used" not in run.err


def test_a_stop_sequence_that_looks_like_json_stays_text(from_rows):
    assert from_rows([{"prompt": "q", "stop": "[1]"}]).bodies[0]["stop"] == "[1]"


def test_sampling_settings_in_a_table_are_typed(from_rows):
    run = from_rows('prompt;Temperature;stop\na;0,5;"[""x""]"\nb;;\n', name="rows.csv")
    assert [(body.get("temperature"), body.get("stop")) for body in run.bodies] == [
        (0.5, ["x"]),
        (None, None),
    ]


@pytest.mark.parametrize(
    ("row", "flags", "words"),
    [
        ({"prompt": "q", "n": 2, "Category": "a", "answer": "b"}, [], "not used: `Category`, `answer`, `n`;"),
        ({"messages": ASK, "stop": "x"}, ["--backend", "anthropic"], "not used: `stop`;"),
        ({"turns": ["q"], "temperature": 1}, [], "not used: `temperature`;"),
        ({"custom_id": "1", "body": {"model": "m", "messages": ASK}}, [], "`body.model`, `custom_id`;"),
        ({"body": {"messages": ASK, "stream": False}}, [], "rows.jsonl:2: `body.stream` is not used"),
        (
            {"prompt": "q", "max_tokns": 5},
            [],
            ":2: `max_tokns` is not used; it may be a misspelt `max_tokens`",
        ),
        (
            {"prompt": "q", "sytem": "s"},
            [],
            "rows.jsonl:2: `sytem` is not used; it may be a misspelt `system`",
        ),
        ({"prompt": "q", "tools": "all"}, [], "rows.jsonl:2: `tools` is not used; it must be a list"),
        ({"prompt": "q", "tags": ["a"]}, [], "rows.jsonl:2: `tags` is not used; it must be an object"),
        ({"token_ids": [1], "system": "s"}, ["--backend", "openai"], "not used: `system`"),
        ({"prompt": "q", "system": 5}, [], "rows.jsonl:2: `system` is not used; it must be text"),
        ({"prompt": "q", "temperature": "nan"}, [], ":2: `temperature` is not used; it must be a number"),
        ({"prompt": "q", "at": "01/02/2024 10:00"}, [], "rows.jsonl:2: `at` is not used; it must be seconds"),
    ],
)
def test_a_field_that_is_not_used_is_named_once(from_rows, row, flags, words):
    run = from_rows([{"prompt": "first"}, row, row], *flags)
    assert run.err.count(words) == 1 and len(run.bodies) == 3
    assert not {"stop", "temperature", "tools", "n"} & set(run.bodies[1])


def test_a_slip_is_named_after_the_field_was_left_unused_for_another_reason(from_rows):
    run = from_rows([{"turns": ["q"], "seed": 1}, {"prompt": "q", "seed": "x"}])
    assert "rows.jsonl:2: `seed` is not used; it must be a number" in run.err


@pytest.mark.parametrize("shape", [{"prompt": "q"}, {"body": {"messages": ASK}}])
@pytest.mark.parametrize("times", [(10, 12.5), ("2024-01-31T23:59:59Z", "2024-02-01T01:00:01.5+01:00")])
def test_at_is_the_arrival_time(benchlua, scenario, tmp_path, shape, times):
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps({**shape, "at": at}) + "\n" for at in times))
    path = scenario("""local rows = bl.datasets.file("rows.jsonl")
      return bl.scenario({ load = { requests = 2 }, dataset = function(ctx)
        return ("%.3f"):format(rows(ctx).at) end })""")
    lines = benchlua("run", path, "--mock", "--dry-run").lines
    first, second = (float(line["body"]["messages"][0]["content"]) for line in lines)
    assert second - first == 2.5


def test_a_chat_whose_first_question_is_empty_is_left_out(from_rows):
    def chat(*values):
        return {
            "conversations": [{"from": ["human", "gpt"][i % 2], "value": v} for i, v in enumerate(values)]
        }

    run = from_rows([chat(" ", "a", "second", "b"), chat("", "", "second"), chat("first", "a")])
    assert run.prompts == ["first"] and "2 with an empty prompt (first: line 1)" in run.err


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("rows.csv", "```csv\nprompt\na\nb\n```\n"),
        ("rows.csv", 'Here it is:\n\n```csv\nid,prompt\n1,a\n2,"b"\n```\nEnjoy!\n'),
        ("rows.txt", "```csv\r\nprompt\r\na\r\nb\r\n```"),
        ("rows.txt", "```\na\nb\n```\n"),
        ("rows.json", '```json\n["a", "b"]\n```\n'),
        ("rows.jsonl", '```\n{"prompt": "a"}\n{"prompt": "b"}\n```\n'),
    ],
)
def test_a_markdown_fence_is_no_row(from_rows, name, content):
    assert from_rows(content, name=name).prompts == ["a", "b"]


def test_a_fence_inside_a_prompt_stays(from_rows):
    prompt = "Mend this:\n```csv\na,b\n```\nplease"
    assert from_rows(f'prompt\n"{prompt}"\n', name="rows.csv").prompts == [prompt]
    assert from_rows("```\na\n```\nb\n", name="rows.txt").prompts == ["```", "a", "```", "b"]


def test_a_count_with_its_thousands_marked(from_rows):
    cells = ["1,200", "1.200", "1 200", "1'200", "1,200.0", "1200.0", "1.2e3", " 1200 "]
    run = from_rows(
        "prompt,max_tokens\n" + "".join(f'a,"{cell}"\n' for cell in [*cells, "2,000"]), name="r.csv"
    )
    assert [body["max_tokens"] for body in run.bodies] == [1200] * len(cells) + [2000]
    for cell in ["1.000", "1,000", "1,5"]:
        assert (
            "r.csv:2: its output length"
            in from_rows(f"prompt;max_tokens\na;{cell}\n", name="r.csv", expect=2).err
        )


def test_a_spreadsheets_days_are_not_taken_for_seconds_in_silence(from_rows, dry_run):
    table = "prompt,at,input_tokens,output_tokens\na,45306.5,9,9\nb,45306.500011574074,9,9\n"
    assert "a spreadsheet's count of days" in from_rows(table, name="rows.csv").err
    assert 'set time_unit = "d"' in dry_run('bl.datasets.trace({ path = "rows.csv" })').err
    in_days = """(function() local rows = bl.datasets.trace({ path = "rows.csv", time_unit = "d" })
      return function(ctx) return ("%.3f"):format(rows(ctx).at) end end)()"""
    assert dry_run(in_days, "--requests", 2).prompts == ["0.000", "1.000"]
