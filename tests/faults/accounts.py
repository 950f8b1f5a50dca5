"""What must hold of a run whatever went wrong in it."""

from collections import Counter

from harness import read_records, read_summary

STREAMS = """return bl.scenario({{
  target = {{ model = "mock", tokenizer = false, {target} }},
  dataset = bl.datasets.random({{ input_tokens = 32, output_tokens = 20 }}),
  load = {{ arrivals = bl.arrivals.constant(), {load} }},
}})"""


def streams(load, target=""):
    return STREAMS.format(load=load, target=target)


def accounted_for(folder, arrivals):
    """Every arrival has exactly one record, and the summary counts what the records say."""
    records, summary = read_records(folder), read_summary(folder)
    assert [record["index"] for record in records] == list(range(1, arrivals + 1))
    requests = summary["requests"]
    assert summary["complete"] and requests["unsent"] == 0
    assert requests["sent"] == requests["ok"] + requests["failed"] + requests["cancelled"] == arrivals
    assert requests["errors"] == Counter(record["error"]["kind"] for record in records if not record["ok"])
    assert all(record["output_tokens"] == 20 for record in records if record["ok"])
    print(requests)
    return records, summary


def has_measured(folder, count=5):
    path = folder / "requests.jsonl"
    return lambda: path.exists() and path.read_text().count('"measure"') >= count


def finish(process, *codes):
    _, errors = process.communicate(timeout=120)
    assert process.returncode in (codes or (0,)), errors
    return errors
