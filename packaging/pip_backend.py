"""Lets `pip install` build from a checkout or a git URL, by running scripts/dist."""

import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["scripts/dist", scratch], check=True)
        (wheel,) = Path(scratch).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
        return wheel.name
