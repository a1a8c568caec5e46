"""Launching fake_rank.c, which needs no PyTorch."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from tests.cli.program import ScratchCase, shardsim

FAKE_RANK = Path(os.environ["SHARDSIM_BUILD_DIR"]) / "tests/cli/fake_rank"
SCRIPT = "".join(f"line_{number}()\n" for number in range(1, 30))


def note(name, **fields):
    return "note " + json.dumps({"note": name, **fields})


def raises(line, kind, message, **fields):
    """`line` must be one that the rank has been `at`."""
    fields |= {"note": "exception", "type": kind, "message": message, "origin": line}
    return "ask " + json.dumps(fields)


def lines_of(finding):
    return [(place["ranks"], place["line"]) for place in finding["locations"]]


def has_namespaces():
    return subprocess.run(["unshare", "-Urm", "true"], capture_output=True).returncode == 0


@unittest.skipUnless(has_namespaces(), "this kernel allows no sandbox")
class LaunchCase(ScratchCase):
    """self.folder is the working directory, and holds the train.py that origins name."""

    def setUp(self):
        super().setUp()
        self.top, self.folder = self.folder, self.folder / "project"
        for name in ("project", "home", "tmp"):
            (self.top / name).mkdir()
        self.write(SCRIPT, "train.py")
        self.environment = os.environ | {
            "HOME": str(self.top / "home"),
            "XDG_CACHE_HOME": "",
            "TMPDIR": str(self.top / "tmp"),
        }

    def launch(self, *words, gpus=2, flags=(), **options):
        options = {"cwd": self.folder, "env": self.environment} | options
        return shardsim("launch", "--gpu", "H100", "--gpus", gpus, *flags, "--", *words, **options)

    def ranks(self, *actions, flags=(), **options):
        """The JSON, with what the ranks printed as `said`."""
        done = self.launch(FAKE_RANK, *actions, flags=["--json", *flags], **options)
        self.assertIn(done.returncode, (0, 1), done.stderr)
        outcome = json.loads(done.stdout)
        self.assertEqual(outcome["verdict"], "fails" if done.returncode else "ok")
        return outcome | {"said": sorted(done.stderr.splitlines())}

    def failure(self, kind, *actions, **options):
        outcome = self.ranks(*actions, **options)
        self.assertEqual([finding["kind"] for finding in outcome["findings"]], [kind])
        return outcome["findings"][0]

    def healthy(self, *actions, **options):
        outcome = self.ranks(*actions, **options)
        self.assertEqual(outcome["findings"], [])
        return outcome

    def assert_refused(self, done, code, fragment):
        self.assertEqual((done.returncode, done.stdout), (code, ""), done.stderr)
        self.assertIn(fragment, done.stderr.splitlines()[-1])
