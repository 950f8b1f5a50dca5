"""Usage: pack.py TREE FOLDER

Writes a bundled tree into FOLDER as a tarball and as a wheel.
"""

import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TAG = f"py3-none-manylinux_2_28_{platform.machine()}"


def write_tarball(tree: Path, version: str, folder: Path) -> None:
    name = f"benchlua-{version}-linux-{platform.machine()}"
    anonymous = ["--owner=0", "--group=0", "--numeric-owner", "--sort=name"]
    command = ["tar", "--create", "--gzip", f"--file={folder / name}.tar.gz", *anonymous]
    subprocess.run([*command, f"--transform=s,^\\.,{name},", f"--directory={tree}", "."], check=True)


def write_wheel(tree: Path, version: str, folder: Path) -> None:
    """pip puts `scripts` in bin/ and `data` beside it, so the program finds its files as in the tarball."""
    with tempfile.TemporaryDirectory() as scratch:
        data, info = (Path(scratch, f"benchlua-{version}.{kind}") for kind in ("data", "dist-info"))
        shutil.copytree(tree, data / "data")
        (data / "data/bin").rename(data / "scripts")
        docs = tree / "share/doc/benchlua"
        shutil.copytree(docs / "licenses", info / "licenses")
        for name in ("LICENSE", "NOTICE"):
            shutil.copy(docs / name, info / "licenses")
        (info / "WHEEL").write_text(
            f"Wheel-Version: 1.0\nGenerator: benchlua\nRoot-Is-Purelib: false\nTag: {TAG}\n"
        )
        (info / "METADATA").write_text(
            f"Metadata-Version: 2.1\nName: benchlua\nVersion: {version}\n"
            "Summary: Load generator for LLM servers\nLicense: Apache-2.0\n"
            f"Description-Content-Type: text/markdown\n\n{(docs / 'README.md').read_text()}"
        )
        command = [sys.executable, "-m", "wheel", "pack", f"--dest-dir={folder}", scratch]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    tree, folder = map(Path, sys.argv[1:])
    version = subprocess.check_output([tree / "bin/benchlua", "--version"], text=True).split()[1]
    folder.mkdir(parents=True, exist_ok=True)
    write_tarball(tree, version, folder)
    write_wheel(tree, version, folder)
    print(*sorted(folder.glob(f"benchlua-{version}-*")), sep="\n")


if __name__ == "__main__":
    main()
