"""Usage: bundle.py TREE CONDA_PREFIX

Makes an installed tree independent of the machine: copies the libraries that its program takes
from CONDA_PREFIX into lib/benchlua, and their licences into share/doc/benchlua/licenses.
"""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

# The program loads these only when a run needs them, so the linker does not list them.
LOADED_ON_DEMAND = ["libcurl.so.4", "libmicrohttpd.so.12", "libssl.so.3"]
# conda-forge has no wslay. Debian's needs nothing but an old glibc.
FROM_DEBIAN = {"libwslay.so.1": "libwslay1"}
LICENCE_FILE = re.compile(r"share/licenses/|share/doc/[^/]+/LICEN[CS]E")
GLIBC = re.compile(r"lib(c|m|dl|rt|pthread|resolv|util)\.so")


def output(*command: str | Path, env: dict[str, str] | None = None) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=env).stdout


def libraries(program: Path, prefix: Path) -> set[Path]:
    roots = [prefix / "lib" / name for name in LOADED_ON_DEMAND]
    listing = output("/usr/bin/ldd", program, *roots, env={"LD_LIBRARY_PATH": str(prefix / "lib")})
    names = {name for name in re.findall(r"(\S+) => ", listing) if not GLIBC.match(name)}
    names -= FROM_DEBIAN.keys()
    found = {prefix / "lib" / name for name in names}
    if missing := sorted(path.name for path in found if not path.exists()):
        sys.exit(f"the program needs {', '.join(missing)}: add the conda-forge package to scripts/dist")
    return found | set(roots)


def owners(paths: set[Path], prefix: Path) -> list[dict[str, Any]]:
    files = {str(path.resolve().relative_to(prefix.resolve())) for path in paths}
    packages = [json.loads(path.read_bytes()) for path in sorted(prefix.glob("conda-meta/*.json"))]
    return [package for package in packages if files.intersection(package["files"])]


def copy_licences(packages: list[dict[str, Any]], prefix: Path, folder: Path) -> None:
    lines = ["The libraries in lib/benchlua are conda-forge's builds of these projects.", ""]
    for package in packages:
        info = Path(package["extracted_package_dir"]) / "info"
        own = [prefix / name for name in package["files"] if LICENCE_FILE.match(name)]
        texts = [path for path in [*info.glob("licenses/**/*"), *own] if path.is_file()]
        if not texts:
            sys.exit(f"{package['name']} has no licence text in {info}: remove {prefix}, and run again")
        (folder / package["name"]).mkdir(parents=True)
        for number, path in enumerate(texts, 1):
            shutil.copyfile(path, folder / package["name"] / f"{number}-{path.name}")
        home = json.loads((info / "about.json").read_bytes()).get("home", "its makers")
        lines.append(f"{package['name']} {package['version']}: {package['license']}; source from {home}")
    (folder / "README").write_text("\n".join(lines) + "\n")


def debian_library(name: str) -> Path:
    files = output("dpkg-query", "--listfiles", FROM_DEBIAN[name]).splitlines()
    return next(Path(file) for file in files if file.endswith(f"/{name}"))


def copy_debian_licences(folder: Path) -> None:
    for name, package in FROM_DEBIAN.items():
        (folder / package).mkdir()
        shutil.copy(f"/usr/share/doc/{package}/copyright", folder / package)
        with (folder / "README").open("a") as readme:
            readme.write(f"{name} is Debian's build; source from its package {package}\n")


def main() -> None:
    tree, prefix = map(Path, sys.argv[1:])
    program, folder = tree / "bin/benchlua", tree / "lib/benchlua"
    patchelf, (strip,) = prefix / "bin/patchelf", prefix.glob("bin/*-linux-gnu-strip")
    bundled = libraries(program, prefix)
    folder.mkdir(parents=True)
    # An RPATH, unlike a RUNPATH, wins over the LD_LIBRARY_PATH that GPU images set.
    for path in [*bundled, *map(debian_library, FROM_DEBIAN)]:
        copy = shutil.copy(path, folder / path.name)
        output(strip, "--strip-unneeded", copy)
        output(patchelf, "--force-rpath", "--set-rpath", "$ORIGIN", copy)
    output(patchelf, "--force-rpath", "--set-rpath", "$ORIGIN/../lib/benchlua", program)
    copy_licences(owners(bundled, prefix), prefix, tree / "share/doc/benchlua/licenses")
    copy_debian_licences(tree / "share/doc/benchlua/licenses")


if __name__ == "__main__":
    main()
