"""The installed tree and the packages, used from outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from commands import check_first_run, run
from harness import BINARY, ROOT

BUILD = Path(BINARY).parent


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    run("cmake", "--install", BUILD, "--prefix", folder)
    return folder


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    run("cpack", "-B", folder, cwd=BUILD)
    return folder


def first_run(prefix, folder):
    hello = prefix / "share/benchlua/scenarios/hello.lua"
    run(prefix / "bin/benchlua", "run", hello, "--mock", "--out", "out", cwd=folder)
    check_first_run((folder / "out/summary.json").read_text())


def test_the_installed_program_runs_an_installed_scenario(prefix, tmp_path):
    first_run(prefix, tmp_path)


def test_the_links_of_the_installed_pages_lead_somewhere(prefix):
    links = [
        (page, path)
        for page in prefix.rglob("*.md")
        for path in re.findall(
            r"\]\((?!\w+:)([^)#\s]+)", re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        )
    ]
    assert len(links) > 100
    assert [(page.name, path) for page, path in links if not (page.parent / path).exists()] == []


def test_the_program_needs_no_lua_from_the_system(prefix):
    assert "lua" not in run("ldd", prefix / "bin/benchlua")


def test_the_man_page_is_well_formed_and_has_every_flag(prefix):
    page = subprocess.run(
        ["man", "--warnings", "-l", prefix / "share/man/man1/benchlua.1.gz"],
        capture_output=True,
        text=True,
        check=True,
        env={**os.environ, "MANWIDTH": "200", "LC_ALL": "C.UTF-8"},
    )
    assert page.stderr == ""
    for command in ("run", "search", "mock", "bench serve"):
        flags = set(re.findall(r"--[a-z][\w-]*\w", run(BINARY, *command.split(), "--help")))
        assert len(flags) > 10
        assert [flag for flag in flags if flag not in page.stdout] == []


def complete_in_bash(prefix, line):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _benchlua; echo "${COMPREPLY[@]}"'
    return run("bash", "-c", script, prefix / "share/bash-completion/completions/benchlua", *line.split())


def complete_in_fish(prefix, line):
    script = "source $argv[1]; complete --do-complete $argv[2]"
    return run(
        "fish", "--no-config", "-c", script, prefix / "share/fish/vendor_completions.d/benchlua.fish", line
    )


def complete_in_zsh(prefix, line):
    """zsh completes only on a terminal, so this types the line and a tab into one."""
    script = r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
        zpty -w shell "benchlua() { echo ran\"\": \$@ end }"
        zpty -w shell "$2"$'\t'
        zpty -r shell output '*ran: * end*'
        echo ${output##*ran:}
    """
    return run("zsh", "-f", "-c", script, "zsh", prefix / "share/zsh/site-functions", line, timeout=60)


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_fish, complete_in_zsh])
@pytest.mark.parametrize(
    ("line", "word"),
    [
        ("benchlua cali", "calibrate"),
        ("benchlua run --concu", "--concurrency"),
        ("benchlua mock --capa", "--capacity"),
        ("benchlua bench ser", "serve"),
        ("benchlua bench serve --num-prom", "--num-prompts"),
        ("benchlua bench serve --dataset-name shareg", "sharegpt"),
    ],
)
def test_shells_complete(prefix, complete, line, word):
    assert word in complete(prefix, line).split()


def test_the_types_accept_the_scenarios_and_catch_a_mistake(prefix, tmp_path):
    server = Path(run("scripts/lint-tools").strip()) / "lua-language-server"
    workspace = tmp_path / "workspace"
    shutil.copytree(prefix / "share/benchlua/scenarios", workspace)
    shutil.copytree(ROOT / "tests/compat/scenarios", workspace / "compat")
    (workspace / "wrong.lua").write_text('return require("benchlua").datasets.randon({})\n')
    (workspace / ".luarc.json").write_text(
        f'{{"runtime.version": "LuaJIT", "workspace.library": ["{prefix}/share/benchlua/types"]}}'
    )
    command = [server, f"--check={workspace}", f"--logpath={tmp_path}/log", f"--metapath={tmp_path}/meta"]
    output = subprocess.run(command, capture_output=True, text=True, check=False).stdout
    assert set(re.findall(r"workspace/(\S+\.lua):", output)) == {"wrong.lua"}, output
    assert "randon" in output


def test_the_deb_names_its_libraries(packages):
    (deb,) = packages.glob("benchlua_*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends")
    for library in ("libc6", "libcurl4", "libev4", "libjansson4", "libpcre2-8-0", "libssl3"):
        assert library in depends
    assert "lua" not in depends
    contents = run("dpkg-deb", "--contents", deb)
    for path in ("bin/benchlua", "share/man/man1/benchlua.1.gz", "share/doc/benchlua/copyright"):
        assert f"./usr/{path}\n" in contents


def test_the_tarball_runs_where_it_is_unpacked(packages, tmp_path):
    (tarball,) = packages.glob("benchlua-*.tar.gz")
    run("tar", "--extract", "--strip-components=1", "--file", tarball, cwd=tmp_path)
    first_run(tmp_path, tmp_path)
