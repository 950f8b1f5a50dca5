"""The quick tests, built with the other compiler and with the newest libcurl."""

import os
import re

from commands import run


def build_and_test(folder, *options, **variables):
    environment = {**os.environ, "BUILD_DIR": str(folder), **variables}
    run("scripts/build", *options, env=environment)
    print(run("scripts/test", env=environment).splitlines()[-1])
    return run(folder / "benchlua", "--version")


def test_clang_builds_without_warnings(tmp_path):
    build_and_test(tmp_path, "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-Werror")


def test_the_libcurl_of_conda_forge(tmp_path):
    prefix = run("scripts/conda-env", "curl", "libcurl").strip()
    version = build_and_test(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_FLAGS=-Werror")
    print(version)
    assert int(re.search(r"libcurl (\d+)", version)[1]) >= 8
