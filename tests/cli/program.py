"""Running the program under test."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SHARDSIM = os.environ["SHARDSIM"]
SOURCE_DIR = Path(os.environ["SHARDSIM_SOURCE_DIR"])
SCENARIOS = SOURCE_DIR / "scenarios"
PATIENCE_SECONDS = 600  # only so that a hang ends


def command(*arguments, np=None, settings=None):
    launcher = ["mpirun", "-np", str(np)] if np else []
    overrides = [f"--set={key}={json.dumps(value)}" for key, value in (settings or {}).items()]
    return [*launcher, SHARDSIM, *map(str, arguments), *overrides]


def shardsim(*arguments, np=None, settings=None, **options):
    """The ended process, with its output as text. `options` go to subprocess.run."""
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    line = command(*arguments, np=np, settings=settings)
    return subprocess.run(line, timeout=PATIENCE_SECONDS, **defaults | options)


def result(*arguments, **options):
    """The JSON of a command that reaches a verdict."""
    done = shardsim(*arguments, "--json", **options)
    assert done.returncode in (0, 1), f"exit {done.returncode} from {done.args}: {done.stderr}"
    return json.loads(done.stdout)


def check(job, settings=None):
    """`job` is a path, or the name of a scenario in the catalogue."""
    return result(
        "check", SCENARIOS / f"{job}.yaml" if isinstance(job, str) else job, settings=settings
    )


def kinds(outcome):
    return [finding["kind"] for finding in outcome["findings"]]


class ScratchCase(unittest.TestCase):
    """Each test has an empty folder, self.folder."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def write(self, content, name="job.yaml"):
        """Text as it is, anything else as JSON."""
        path = self.folder / name
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path
