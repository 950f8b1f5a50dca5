"""scripts/layers, which scripts/lint runs, objects to each way of breaking the order of folders."""

import subprocess

import pytest
from harness import ROOT


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    done = subprocess.run([ROOT / "scripts/layers", root], capture_output=True, text=True, check=False)
    return done.returncode, done.stderr.strip()


def test_a_folder_may_use_itself_and_those_below(tmp_path):
    uses = 'require("benchlua.util.json") require("benchlua.run.probe")'
    assert check(tmp_path, {"lua/benchlua/run/a.lua": uses, "src/wire/a.c": '#include "base/a.h"'}) == (0, "")


@pytest.mark.parametrize(
    ("files", "objection"),
    [
        ({"lua/benchlua/api/a.lua": '\nrequire("benchlua.run.probe")'}, "a.lua:2: api/ may not use run/"),
        ({"lua/benchlua/vllm/a.lua": 'require("benchlua.studies.ab")'}, "vllm/ may not use studies/"),
        ({"lua/benchlua/extras/a.lua": ""}, "has no row"),
        ({"lua/benchlua/util/a.lua": 'require("ffi")'}, "only native/"),
        ({"src/base/a.c": '#include "wire/wire.h"'}, "base/ may not use wire/"),
        (
            {
                "src/wire/a.c": '#include "wire/link/curl/b.h"',
                "src/wire/link/curl/b.h": "#include <curl/curl.h>",
            },
            "a.c:1: only wire/link/curl/",
        ),
    ],
)
def test_a_use_against_the_order_is_named(tmp_path, files, objection):
    code, said = check(tmp_path, files)
    assert code == 1 and objection in said
