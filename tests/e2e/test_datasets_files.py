"""file and sharegpt: shapes, files as people save them, and what is said about bad ones."""

import base64
import gzip
import json
import subprocess
import wave

import pytest
from harness import ROOT, read_records
from PIL import Image

PROMPTS = ["Café au lait; bitte", 'Say "hi", twice']
TABLE = 'id,prompt\n1,Café au lait; bitte\n2,"Say ""hi"", twice"\n'
LINES = "".join(json.dumps({"prompt": prompt}, ensure_ascii=False) + "\n" for prompt in PROMPTS)


@pytest.fixture
def from_file(dry_run, tmp_path):
    def run(content, options="", name="rows.jsonl", kind="file", flags=(), **more):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return dry_run(f'bl.datasets.{kind}({{ path = "{name}", {options} }})', *flags, **more)

    return run


def user(text):
    return {"role": "user", "content": text}


def chat(*values):
    return {"conversations": [{"from": ["human", "gpt"][i % 2], "value": v} for i, v in enumerate(values)]}


SAVED = {
    "clean.jsonl": LINES,
    "bom.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.jsonl": LINES.encode("utf-16"),
    "wide.json": LINES.encode("utf-16-be"),
    "lines-named.txt": LINES,
    "strings.json": json.dumps(PROMPTS),
    "packed.jsonl.gz": gzip.compress(LINES[:20].encode()) + gzip.compress(LINES[20:].encode()),
    "plain.txt": "\n\n".join(PROMPTS),
    "clean.csv": TABLE,
    "LOUD.CSV": TABLE.replace("prompt", " Prompt "),
    "titled.csv": "My prompts\nExported,today\n\n" + TABLE + ",\n",
    "german.csv": 'id;prompt\r\n1;"Café au lait; bitte"\r\n2;"Say ""hi"", twice"\r\n'.encode("cp1252"),
    "excel.txt": 'id\tprompt\r\n1\tCafé au lait; bitte\r\n2\t"Say ""hi"", twice"\r\n'.encode("utf-16"),
    "both.csv.gz": gzip.compress(TABLE.encode("utf-16")),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_the_same_requests(from_file, name):
    assert from_file(SAVED[name], name=name).prompts == PROMPTS


def test_zstd_whole_and_cut(from_file):
    packed = subprocess.run(["zstd"], input=LINES.encode(), capture_output=True, check=True).stdout
    assert from_file(packed, name="rows.jsonl.zst").prompts == PROMPTS
    assert "cut short" in from_file(packed[:-9], name="rows.jsonl.zst", expect=2).err


def test_a_pipe(dry_run):
    assert dry_run('bl.datasets.file("/dev/stdin")', input=LINES.encode()).prompts == PROMPTS


SYSTEM = {"role": "system", "content": "Be brief."}
REPLY = {"role": "assistant", "content": "Hello."}


@pytest.mark.parametrize(
    ("row", "options", "messages"),
    [
        (
            {"messages": [SYSTEM, user("a"), REPLY, user("b"), REPLY]},
            "",
            [SYSTEM, user("a"), REPLY, user("b")],
        ),
        ({"instruction": "Add.", "input": "1 2", "output": "3"}, "", [user("Add.\n\n1 2")]),
        ({"instruction": "Add.", "input": ""}, "", [user("Add.")]),
        ({"turns": ["first", "second"]}, "", [user("first")]),
        (chat("q", "a"), "", [user("q")]),
        ({"system": "Be brief.", "prompt": "q"}, "", [SYSTEM, user("q")]),
        ({"question": "q", "answer": "a"}, "", [user("q")]),
        ({"Body Text": "q", "prompt": "other"}, 'column = "body_text"', [user("q")]),
        ({"a": "x", "b": "y"}, "map = function(row) return { prompt = row.a .. row.b } end", [user("xy")]),
    ],
)
def test_shapes(from_file, row, options, messages):
    assert [body["messages"] for body in from_file([row], options).bodies] == [messages]


def test_a_batch_line_keeps_its_settings_but_not_its_model(from_file):
    body = {
        "model": "theirs",
        "messages": [user("q")],
        "max_completion_tokens": 9,
        "temperature": 0.5,
        "stream": False,
    }
    [sent] = from_file([{"custom_id": "1", "url": "/v1/chat/completions", "body": body}]).bodies
    assert (sent["model"], sent["max_tokens"], sent["temperature"], sent["stream"]) == ("mock", 9, 0.5, True)


def test_the_output_length_is_the_option_then_the_row_then_256(from_file):
    rows = [
        {"prompt": "a", "output_tokens": 5, "answer": "one two"},
        {"prompt": "b", "answer": "one two three"},
    ]
    for options, expected in [
        ("", [5, 256]),
        ("output_tokens = 9", [9, 9]),
        ('output_tokens = "reply"', [2, 3]),
    ]:
        assert [body["max_tokens"] for body in from_file(rows, options).bodies] == expected


@pytest.mark.parametrize(
    ("content", "name", "words"),
    [
        (LINES + '{"prompt": "x"\n', "rows.jsonl", "rows.jsonl:3: "),
        (LINES + '\n{"promt": "x"}\n', "rows.jsonl", "rows.jsonl:4: the row has no prompt"),
        (LINES + '{"prompt": 5}\n', "rows.jsonl", "rows.jsonl:3: `prompt` must be text"),
        (LINES + '{"prompt": "x", "max_tokens": "many"}\n', "rows.jsonl", "rows.jsonl:3: its output length"),
        (LINES + '{"prompt": "x", "image": "rows.jsonl"}\n', "rows.jsonl", "not an image"),
        ('{"instruction": "a"}\n{"input": "b"}\n', "rows.jsonl", "rows.jsonl:2: the row has no prompt"),
        ("who,what\na,b\n", "rows.csv", "`what`, `who`; name the prompt's with `column`"),
        ("", "rows.jsonl", "no usable row: 0 rows read, 0 dropped"),
        ("[]", "rows.json", "no usable row: 0 rows read, 0 dropped"),
        ("prompt\n", "rows.csv", "no usable row: 0 rows read, 0 dropped"),
    ],
)
def test_a_bad_file_is_named_before_anything_is_sent(
    benchlua, scenario, server, tmp_path, content, name, words
):
    stub = server()
    (tmp_path / name).write_text(content)
    path = scenario(
        f'return bl.scenario({{ dataset = bl.datasets.file("{name}"), load = {{ requests = 1 }} }})'
    )
    assert words in benchlua("run", path, "--url", stub.url, expect=2).err
    assert stub.requests == []


def test_broken_rows_can_be_skipped(from_file):
    run = from_file('{"id": 1}\n' + LINES, "skip_broken = true")
    assert run.prompts == PROMPTS and "1 broken (line 1)" in run.err


def test_when_no_row_fits_each_reason_is_counted(from_file):
    long, fair = "word " * 1100, "one two three four five"
    rows = [chat(long, fair), chat(long, fair), chat("hi", fair), chat(fair), chat("", ""), chat(fair, "no")]
    message = from_file(rows, kind="sharegpt", expect=2).err
    for words in [
        "6 rows read, 6 dropped",
        "2 over max_input_tokens = 1024 (first: line 1)",
        "1 under min_input_tokens = 4 (line 3)",
        "1 without a reply",
        "1 with an empty prompt",
        "1 under min_output_tokens = 4",
    ]:
        assert words in message


def test_ten_requests_from_three_rows_are_ten_with_a_warning(from_file):
    run = from_file("a\nb\nc\n", name="rows.txt", load="requests = 10")
    assert run.prompts == list("abcabcabca")
    assert run.err.count("has 3 usable rows for 10 requests, so rows repeat") == 1
    assert "repeat" not in from_file("a\nb\nc\n", name="rows.txt", load="requests = 3").err


def test_a_large_file_is_sent_once_without_being_judged_first(from_file):
    rows = [{"prompt": "" if i % 2 else str(i), "pad": "x" * 16000} for i in range(2400)]
    run = from_file(rows)
    assert run.prompts == [str(i) for i in range(0, 2400, 2)]
    assert "1,999 rows read" in run.err


def test_sharegpt_shuffles_by_seed_and_shards_agree(from_file):
    rows = [chat(f"one two three four {i}", "word " * (i % 7)) for i in range(60)]
    whole = from_file(rows, kind="sharegpt", load="requests = 20").prompts
    assert len(set(whole)) == 20 and whole != sorted(whole, key=lambda prompt: int(prompt.split()[-1]))
    assert whole != from_file(rows, kind="sharegpt", load="requests = 20", flags=["--seed", "1"]).prompts
    assert (
        whole[1::2]
        == from_file(rows, kind="sharegpt", load="requests = 20", flags=["--shard", "1/2"]).prompts
    )


def test_sharegpt_skips_a_leading_reply(from_file):
    row = chat("", "the end of an earlier answer", "what is the next step", "one two three four five")
    del row["conversations"][0]
    [body] = from_file([row], kind="sharegpt").bodies
    assert (body["messages"], body["max_tokens"]) == ([user("what is the next step")], 5)


def test_whole_conversations_are_played_turn_by_turn(benchlua, scenario, server, tmp_path):
    stub = server()
    rows = [
        chat("a b c d", "one two three four", "and then", "one two"),
        chat("e f g h", "one two three four"),
    ]
    (tmp_path / "chats.json").write_text(json.dumps(rows))
    path = scenario("""return bl.scenario({
      dataset = bl.datasets.sharegpt({ path = "chats.json", turns = true, min_turns = 2 }),
      session = bl.conversation(), load = {} })""")
    benchlua("run", path, "--url", stub.url)
    first, second = (request.json for request in stub.requests[1:])
    assert (first["messages"], first["max_tokens"]) == ([user("a b c d")], 4)
    assert second["messages"] == [
        user("a b c d"),
        {"role": "assistant", "content": "a b c"},
        user("and then"),
    ]
    assert second["max_tokens"] == 2


def test_images_and_audio_come_from_beside_the_file(from_file, tmp_path):
    (tmp_path / "set").mkdir()
    Image.new("RGB", (4, 4)).save(tmp_path / "set/a.jpg", "PNG")
    with wave.open(str(tmp_path / "set/b.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(4000))
    [[text, image, audio]] = from_file(
        [{"prompt": "q", "image": "a.jpg", "audio": "b.wav"}], name="set/rows.jsonl"
    ).prompts
    assert text == {"type": "text", "text": "q"}
    assert (
        image["image_url"]["url"]
        == "data:image/png;base64," + base64.b64encode((tmp_path / "set/a.jpg").read_bytes()).decode()
    )
    assert base64.b64decode(audio["input_audio"]["data"]) == (tmp_path / "set/b.wav").read_bytes()


@pytest.mark.parametrize(
    ("kind", "name", "count"),
    [
        ("file", "prompts.jsonl", 12),
        ("file", "questions.jsonl", 6),
        ("sharegpt", "conversations.json", 6),
        ("trace", "trace.jsonl", 30),
    ],
)
def test_the_bundled_samples_are_usable_whole(dry_run, kind, name, count):
    assert len(dry_run(f'bl.datasets.{kind}({{ path = "{ROOT}/datasets/{name}" }})').lines) == count


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("alpaca.json", 500),
        ("gsm8k.jsonl", 500),
        ("mt-bench.jsonl", 80),
        ("spec-bench.jsonl", 380),
        ("openai-batch.jsonl", 2),
    ],
)
def test_public_files_are_usable_whole(dry_run, shared, name, count):
    assert len(dry_run(f'bl.datasets.file("{shared("data/" + name)}")').lines) == count


def test_a_spreadsheets_row_of_totals_is_no_prompt(from_file):
    run = from_file("prompt,max_tokens\nTotal,5\nb,7\nTotal,12\n", name="rows.csv")
    assert run.prompts == ["Total", "b"]
    assert "1 holding the table's totals" in run.err


def test_a_chat_between_unknown_speakers_names_one(from_file):
    row = {"conversations": [{"from": "customer", "value": "a"}, {"from": "agent", "value": "b"}]}
    assert "rows.jsonl:1: no speaker is `human` or `user`, and `customer`" in from_file([row], expect=2).err


def test_the_probes_opening_does_not_skew_what_is_asked(benchlua, mock, scenario, shared, tmp_path):
    file = shared("data/tokenizers/falcon/tokenizer.json")
    (tmp_path / "rows.txt").write_text("Janet sells eggs.\n")  # one token after a space, two without
    path = scenario('return bl.scenario({ dataset = bl.datasets.file("rows.txt"), load = { requests = 1 } })')
    benchlua(
        "run", path, "--url", mock("--tokenizer", file, "--itl", 0).url, "--tokenizer", file, "--out", "run"
    )
    [record] = read_records(tmp_path / "run")
    assert record["input_tokens"] == record["asked_input_tokens"]


@pytest.mark.parametrize("options", ["", "turns = true"])
def test_no_part_of_a_row_of_messages_is_dropped(from_file, options):
    parts = [
        {"type": "text", "text": "what"},
        {"type": "image_url", "image_url": {"url": "https://a.example/1"}},
    ]
    later = [{"role": "assistant", "content": "this"}, user("and")]
    rows = [{"system": "Be brief", "messages": [user(parts), *later]}]
    rows.append({"image": "https://a.example/1", "messages": [user("what"), *later]})
    first, second = (body["messages"] for body in from_file(rows, options).bodies)
    assert first[:2] == [{"role": "system", "content": "Be brief"}, user(parts)] and second[0] == user(parts)
    assert len(second) == (1 if options else 3)


def test_roles_in_other_spellings_are_openais(from_file):
    row = {"messages": [{"role": "Human", "content": "a"}, {"role": "GPT", "content": "b"}]}
    assert from_file([row]).bodies[0]["messages"] == [user("a")]


def test_ignore_eos_as_spreadsheets_spell_it(from_file):
    bodies = from_file("prompt,ignore_eos\na,1\nb,Yes\nc,TRUE\nd,0\ne,\n", name="rows.csv").bodies
    assert [body.get("ignore_eos", False) for body in bodies] == [True, True, True, False, False]
    assert "rows.csv:2" in from_file("prompt,ignore_eos\na,maybe\n", name="rows.csv", expect=2).err


def test_a_prompt_that_is_a_columns_name_is_no_header(from_file):
    assert from_file("id,text\n1,hello\n2,query\n3,third\n", name="rows.csv").prompts == [
        "hello",
        "query",
        "third",
    ]


def test_media_that_later_turns_lose_is_warned_of(from_file):
    image = [
        {"type": "text", "text": "and"},
        {"type": "image_url", "image_url": {"url": "https://a.example/1"}},
    ]
    row = {"messages": [user("what"), {"role": "assistant", "content": "this"}, user(image)]}
    assert "only a chat's first turn" in from_file([row], "turns = true").err
