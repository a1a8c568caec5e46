"""diagnose on dumps and logs that the installed PyTorch writes now."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

RECORDER = Path(os.environ["SHARDSIM_SOURCE_DIR"], "tests/diagnose/record.py")
PYTHON = os.environ.get("SHARDSIM_TORCH_PYTHON")
CASES = {
    "skipped": ("dumps/skipped", "hang", 5, [2]),
    "other-call": ("dumps/other-call", "collective_mismatch", 21, [0]),
    "two-groups": ("dumps/two-groups", "hang", 2, [3]),
    "detail": ("logs/detail.log", "collective_mismatch", 2, [1]),
}


@unittest.skipUnless(PYTHON, "set SHARDSIM_TORCH_PYTHON to a Python with torch 2.13 or later")
class RealFailures(unittest.TestCase):
    def test_the_culprit_is_found(self):
        for case, (path, kind, seq, culprits) in CASES.items():
            with self.subTest(case), tempfile.TemporaryDirectory() as folder:
                subprocess.run([PYTHON, RECORDER, folder, case], check=True, timeout=300)
                command = [os.environ["SHARDSIM"], "diagnose", "--json", Path(folder, path)]
                result = json.loads(subprocess.run(command, capture_output=True).stdout)
                (finding,) = result["findings"]
                self.assertEqual((finding["kind"], finding["seq"]), (kind, seq))
                self.assertEqual(result["culprits"], culprits)
