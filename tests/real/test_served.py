"""benchlua starts llama-server itself, as a new user would have it."""

import shlex

from harness import ROOT, read_summary

SERVE = f"{shlex.quote(str(ROOT / 'scripts/llama-server'))} --port {{port}} --threads 1 --parallel 1 -c {{context}}"


def test_a_sweep_goes_on_past_settings_that_fail(benchlua, model, tmp_path):
    flags = (
        "--over",
        "context=wrong,256,512",
        "--input",
        320,
        "--output",
        2,
        "--requests",
        1,
        "--retries",
        0,
    )
    # The script finds its server and model in the developer's cache.
    env = {"XDG_CACHE_HOME": model.folder.parents[1], "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
    benchlua(
        "sweep", "--serve", SERVE, *flags, "--tokenizer", model.tokenizer, "--out", "study", env=env, expect=3
    )
    unstarted, short, good = read_summary(tmp_path / "study")["points"]
    assert "before it was ready (error while handling argument" in unstarted["why"]
    assert "exceeds the available context" in short["why"]
    assert good["summary"]["tokens"]["input"] == 320
    assert "listening" in (tmp_path / "study" / good["dir"] / "server.log").read_text()
