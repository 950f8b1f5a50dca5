"""The tarball and the wheel of scripts/dist, in a root that holds glibc 2.28 and nothing else."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from certificates import certificate, server_context
from commands import check_first_run, run
from harness import ROOT

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "benchlua-dev"
# The mounts are in a namespace of their own, so they end with the command.
ENTER = 'mount --rbind /proc "$0/proc" && mount --rbind /dev "$0/dev" && exec unshare -R "$0" -w /home "$@"'
PREFIX = "opt/any folder"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run("scripts/dist", folder)
    return folder


def pip_install(folder, what):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--no-index", what)
    return folder / "venv"


class OldRoot:
    def __init__(self, path):
        self.path, self.prefix = path, path / PREFIX
        (sysroot,) = CACHE.glob("dist/*-conda-linux-gnu/sysroot")
        for name in ("lib64", "usr/lib64/gconv"):
            shutil.copytree(sysroot / name, path / name, symlinks=True)
        for name in ("proc", "dev", "home", "tmp"):
            (path / name).mkdir()

    def benchlua(self, *arguments, expect=0):
        enter = ["unshare", "--map-root-user", "--mount", "sh", "-c", ENTER, self.path]
        command = [*enter, f"/{PREFIX}/bin/benchlua", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, check=False, env={"PATH": os.defpath})
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr


@pytest.fixture(scope="module", params=["tarball", "wheel"])
def root(request, dist, tmp_path_factory):
    made = OldRoot(tmp_path_factory.mktemp("root"))
    made.prefix.mkdir(parents=True)
    if request.param == "tarball":
        run("tar", "--extract", "--strip-components=1", "--file", *dist.glob("*.tar.gz"), cwd=made.prefix)
    else:
        venv = pip_install(tmp_path_factory.mktemp("pip"), *dist.glob("*.whl"))
        no_python = shutil.ignore_patterns("python*", "pip*")
        shutil.copytree(venv, made.prefix, ignore=no_python, symlinks=True, dirs_exist_ok=True)
    return made


def test_an_example_runs_from_any_folder(root):
    assert (root.path / "lib64/libc-2.28.so").exists()
    root.benchlua("run", "scenarios/hello.lua", "--mock", "--requests", "10", "--out", "hello")
    check_first_run((root.path / "home/hello/summary.json").read_text())
    assert (root.path / "home/hello/report.html").stat().st_size > 100_000


def test_it_says_where_its_files_are(root):
    folders = re.findall(rf"/({PREFIX}/\S+)", root.benchlua("list", "files"))
    found = {path.name for folder in folders for path in (root.path / folder).iterdir()}
    assert {"hello.lua", "benchlua.lua", "figures.md", "prompts.jsonl"} <= found


@pytest.mark.parametrize("http2", ["false", "true"], ids=["own link", "libcurl"])
@pytest.mark.parametrize(
    "bundle",
    ["etc/ssl/certs/ca-certificates.crt", "etc/pki/tls/certs/ca-bundle.crt", "etc/ssl/ca-bundle.pem"],
)
def test_tls_trusts_the_hosts_authorities(root, server, tmp_path, bundle, http2):
    own = certificate(tmp_path, "server")
    url = server(tls=server_context(own)).url
    (root.path / "home/tls.lua").write_text(
        f'return require("benchlua").scenario({{ target = {{ url = "{url}", http2 = {http2} }},'
        'dataset = function() return { prompt = "Hi" } end, load = { requests = 3 } })'
    )
    shutil.rmtree(root.path / "etc", ignore_errors=True)
    (root.path / bundle).parent.mkdir(parents=True)
    shutil.copy(certificate(tmp_path, "other").cert, root.path / bundle)
    assert "certificate" in root.benchlua("run", "tls.lua", expect=3)
    shutil.copy(own.cert, root.path / bundle)
    root.benchlua("run", "tls.lua", "--out", tmp_path.name)
    check_first_run((root.path / "home" / tmp_path.name / "summary.json").read_text())


def test_every_bundled_project_has_its_licence(root):
    folder = root.prefix / "share/doc/benchlua/licenses"
    listed = set(re.findall(r"^(\S+) \d\S*: ", (folder / "README").read_text(), re.MULTILINE))
    assert {"libcurl", "openssl", "libev", "zstd"} <= listed
    assert all(any(path.stat().st_size > 200 for path in (folder / name).iterdir()) for name in listed)


def test_pip_installs_the_last_commit_from_a_git_url(tmp_path):
    program = pip_install(tmp_path, f"git+file://{ROOT}") / "bin/benchlua"
    run(program, "run", "scenarios/hello.lua", "--mock", "--requests", "10", "--out", "out", cwd=tmp_path)
    check_first_run((tmp_path / "out/summary.json").read_text())
