"""The manifest against the Kubernetes schema, and its pods as plain processes."""

import subprocess

import yaml
from commands import run
from harness import ROOT, read_summary

MANIFEST = ROOT / "deploy/kubernetes.yaml"


def test_the_schema_accepts_it_and_would_refuse_a_typo(tmp_path):
    tools = run("scripts/python-env", "kubernetes", "kubernetes-validate==1.37.0").strip()
    # The tool needs a name to report under; the API server makes one from generateName.
    text = MANIFEST.read_text().replace(
        "generateName: benchlua-", "name: benchlua\n  generateName: benchlua-"
    )
    (tmp_path / "right.yaml").write_text(text)
    (tmp_path / "wrong.yaml").write_text(text.replace("completionMode", "completionMod"))
    validate = [f"{tools}/bin/kubernetes-validate", "--strict"]
    print(run(*validate, tmp_path / "right.yaml"))
    assert subprocess.run([*validate, tmp_path / "wrong.yaml"], check=False).returncode != 0


def test_its_pods_make_one_run(spawn, mock, tmp_path):
    job = yaml.safe_load(MANIFEST.read_text())["spec"]
    (container,) = job["template"]["spec"]["containers"]
    variables = {entry["name"]: entry["value"] for entry in container["env"] if "value" in entry}
    assert job["completions"] == job["parallelism"] == int(variables["BENCHLUA_SHARDS"])
    line = "\n".join(container["args"]).replace("/results/$(JOB_NAME)", "out")
    line = line.replace("/scenario/scenario.lua", str(ROOT / "scenarios/hello.lua"))
    arguments = line.replace("http://llm-server:8000", mock().url).split("\n")
    pods = [
        spawn(*arguments, env={**variables, "JOB_COMPLETION_INDEX": i}) for i in range(job["completions"])
    ]
    assert [pod.wait(120) for pod in pods] == [0] * len(pods)
    summary = read_summary(tmp_path / "out")
    assert summary["complete"] and summary["client"]["shards"] == len(pods)
