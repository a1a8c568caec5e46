"""A PyTorch that cannot use the virtual GPUs is refused by name. Mocks stand for those builds."""

import sys

from tests.cli.program import ScratchCase, shardsim

MOCK = """
import types
__version__ = {!r}
version = types.SimpleNamespace(cuda={!r}, hip={!r})
"""


class OtherBuilds(ScratchCase):
    def test_refused(self):
        self.write("import torch\nprint('went on')\n", "train.py")
        for build, words in (
            (("2.16.0+cpu", None, None), "a CPU-only build of PyTorch (torch 2.16.0+cpu"),
            (("2.16.0+rocm7.2", None, "7.2"), "a ROCm build"),
            (("2.1.2", "12.1", None), "older than 2.7"),
        ):
            with self.subTest(build):
                self.write(MOCK.format(*build), "torch.py")
                line = ("--no-sandbox", "--gpus=1", "--", sys.executable, "-B", "train.py")
                done = shardsim("launch", *line, cwd=self.folder)
                self.assertEqual(done.returncode, 3, done.stderr)
                self.assertIn(words, " ".join(done.stderr.split()))
                self.assertNotIn("went on", done.stderr)
