"""Parts of packages that would be heavy to install, with all that they depend on."""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CACHE = Path(os.environ["SHARDSIM_BUILD_DIR"], "tests/interop/wheels")


def unpack(requirement, prefix, platform="manylinux2014_x86_64"):
    """A folder with the wheel's files under `prefix`, which must be the same on any platform."""
    folder = CACHE / requirement
    if folder.exists():
        return folder
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as work:
        options = ["--quiet", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:"]
        options += ["--python-version=3.11", f"--platform={platform}", f"--dest={work}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, requirement], check=True)
        with zipfile.ZipFile(next(Path(work).glob("*.whl"))) as wheel:
            wheel.extractall(f"{work}/files", [n for n in wheel.namelist() if n.startswith(prefix)])
        Path(work, "files").rename(folder)
    return folder
