"""diagnose on the dumps and logs that an installed PyTorch writes, against the kept ones."""

import os
import subprocess
import unittest

from tests.cli.program import SOURCE_DIR, ScratchCase, result

KEPT = SOURCE_DIR / "tests/diagnose"
PYTHON = os.environ.get("TORCH_PYTHON")


def facts(path):
    found = result("diagnose", path)
    return [(f["kind"], f.get("seq"), f.get("calls")) for f in found["findings"]], found["culprits"]


@unittest.skipUnless(PYTHON, "set TORCH_PYTHON to a Python with torch 2.13 and transformers")
class RealFailures(ScratchCase):
    def test_new_recordings_read_as_the_kept_ones(self):
        subprocess.run([PYTHON, "-B", KEPT / "record.py", self.folder], check=True, timeout=1800)
        recorded = sorted(path.relative_to(self.folder) for path in self.folder.glob("*/*"))
        self.assertTrue(recorded)
        for path in recorded:
            with self.subTest(str(path)):
                self.assertEqual(facts(self.folder / path), facts(KEPT / path))
