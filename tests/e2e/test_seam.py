"""Where C and Lua meet: a run gives the same replies and counts however Lua runs and collects."""

import re

import pytest
from exchanges import measure

# A pointer that C keeps into a Lua string, or a handle freed too soon, shows once its memory is reused.
# Hooks run only in the interpreter.
COLLECT_OFTEN = """jit.off()
debug.sethook(function() collectgarbage() local _ = ("\\255"):rep(math.random(300)) end, "", 4000)"""
MODES = {
    "interpreted": "jit.off()",
    "compiled at once": 'jit.opt.start("hotloop=1", "hotexit=1")',
    "collecting often": COLLECT_OFTEN,
}
ITEMS = [{"prompt": f"Question {n}: " + "word " * 20 * n, "max_tokens": 4 + n} for n in range(8)]


def outcome(run):
    counts = [(r["ok"], r["input_tokens"], r["output_tokens"], len(r["itl_ms"])) for r in run.records]
    # The mock picks its words by the order of arrival, so only their number is the same each time.
    words = sorted(len(re.findall(r"[a-z]+", reply["text"])) for reply in run.replies)
    assert all(re.fullmatch(r"[a-z ]+", reply["text"]) for reply in run.replies)
    return counts, words, run.summary["tokens"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("backend", "libcurl"), [("openai-chat", None), ("anthropic", 1), ("ollama", None)])
def test_a_run_does_not_depend_on_the_jit_or_the_collector(benchlua, mock, tmp_path, mode, backend, libcurl):
    def run(lua):
        url, load = mock("--ttft", 0, "--itl", "1ms").url, {"requests": len(ITEMS), "concurrency": 4}
        fields = {"backend": backend, "items": ITEMS, "load": load, "env": {"BENCHLUA_LIBCURL": libcurl}}
        return outcome(measure(benchlua, tmp_path, url, lua=lua, **fields))

    usual = run("")
    assert [counts[2] for counts in usual[0]] == usual[1] == [item["max_tokens"] for item in ITEMS]
    assert run(MODES[mode]) == usual
