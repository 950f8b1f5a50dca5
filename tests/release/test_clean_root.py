"""Installs into fresh Debian 12 roots, as a new user would. It tests the last commit, as root."""

import json
import os
import re
import shutil

import pytest
from commands import check_first_run, run
from harness import ROOT

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")

# The mounts are in a namespace of their own, so they end with the command.
ENTER = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$@"'
HELLO = "run /usr/share/benchlua/scenarios/hello.lua --mock --out out"


class Root:
    def __init__(self, base, path):
        run("cp", "--archive", base, path)
        self.path, self.folder, self.user = path, "/", "0"

    def __truediv__(self, inner):
        return self.path / inner.lstrip("/")

    def shell(self, line):
        enter = ["unshare", "--mount", "sh", "-c", ENTER, self.path, f"--userspec={self.user}", self.path]
        environment = [
            "env",
            "-i",
            "PATH=/usr/local/bin:/usr/sbin:/usr/bin",
            "DEBIAN_FRONTEND=noninteractive",
        ]
        return run(*enter, *environment, "sh", "-c", f"cd {self.folder} && {line}")

    def install(self, what):
        self.shell(f"apt-get update && apt-get install -y --no-install-recommends {what}")


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    path = tmp_path_factory.mktemp("debian")
    path.chmod(0o755)  # it becomes /, which the image's user must be able to read
    run("debootstrap", "--variant=minbase", "bookworm", path)
    yield path
    shutil.rmtree(path)


@pytest.fixture
def new_root(base, tmp_path):
    made = []

    def make():
        made.append(Root(base, tmp_path / f"root-{len(made)}"))
        return made[-1]

    yield make
    for root in made:
        shutil.rmtree(root.path)


def readme_command(start):
    return re.search(rf"^({start}.*?)(?: +#.*)?$", (ROOT / "README.md").read_text(), re.MULTILINE)[1]


def test_a_clone_follows_the_readme_then_installs(new_root):
    root = new_root()
    run("git", "clone", "--bare", "--no-hardlinks", ROOT, root / "/srv/benchlua.git")
    root.install("git")
    root.shell("git clone file:///srv/benchlua.git /root/benchlua")
    root.folder = "/root/benchlua"
    assert "ttft" in root.shell(readme_command("scripts/build && ")).lower()
    print(root.shell(readme_command("scripts/test")).splitlines()[-1])

    root.shell("cmake --install build")
    root.folder = "/tmp"
    root.shell("rm -r /root/benchlua && benchlua " + HELLO.replace("/usr/", "/usr/local/"))
    check_first_run((root / "/tmp/out/summary.json").read_text())


def follow_containerfile(new_root):
    """Does what a container engine would, for the few instructions that the file uses."""
    stages, root, entry_point = {}, None, None
    text = (ROOT / "Containerfile").read_text().replace("\\\n", " ")
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        words = rest.split()
        if instruction == "FROM":
            root = stages[words[-1]] = new_root()
        elif instruction == "COPY" and words[0] == ".":
            run("git", "clone", "--no-hardlinks", ROOT, root / words[1])
        elif instruction == "COPY":
            shutil.copy(stages[words[0].removeprefix("--from=")] / words[1], root / words[2])
        elif instruction == "RUN":
            root.shell(rest)
        elif instruction == "WORKDIR":
            root.folder = rest
        elif instruction == "USER":
            root.user = rest
        else:
            assert instruction == "ENTRYPOINT"
            entry_point = " ".join(json.loads(rest))
    return root, entry_point


def test_the_containerfile_builds_a_deb_that_runs_alone(new_root):
    image, entry_point = follow_containerfile(new_root)
    assert not (image / "/usr/bin/gcc").exists() and not (image / "/usr/bin/luajit").exists()
    image.shell(f"{entry_point} {HELLO}")
    check_first_run((image / "/work/out/summary.json").read_text())
    print(run("du", "--summarize", "--human-readable", image.path))
