"""What the Python part does to a process that never imports torch: next to nothing."""

import os
import subprocess
import sys

from tests.cli.program import ScratchCase
from tests.unit.python.part import FOLDER


class StartUp(ScratchCase):
    def python(self, code, injected=True):
        path = [str(FOLDER)] * injected + [str(self.folder)]
        variables = {"PYTHONPATH": os.pathsep.join(path), "SHARDSIM_SOCKET": "unused"}
        variables = {**os.environ, **variables}
        done = subprocess.run(
            [sys.executable, "-c", code], env=variables, capture_output=True, text=True, check=False
        )
        return done.returncode, done.stdout, done.stderr

    def assert_unchanged(self, code):
        self.assertEqual(self.python(code), self.python(code, injected=False))

    def test_users_own_sitecustomize_runs(self):
        self.write("print('theirs')\nANSWER = 42\n", "sitecustomize.py")
        code = "import sitecustomize; print(sitecustomize.ANSWER)"
        self.assertEqual(self.python(code), (0, "theirs\n42\n", ""))

    def test_error_in_their_sitecustomize_is_shown(self):
        self.write("import no_such_module\n", "sitecustomize.py")
        self.assertIn("no_such_module", self.python("pass")[2])

    def test_search_path(self):
        self.assert_unchanged("import sys; print(sys.path)")

    def test_imports_little(self):
        code = "import sys; print(*sys.modules)"
        added = set(self.python(code)[1].split()) - set(self.python(code, False)[1].split())
        self.assertIn("shardsim_launch", added)
        others = {name for name in added if not name.startswith("shardsim_launch")}
        self.assertLessEqual(others, {"__future__", "atexit", "sitecustomize"})

    def test_watched_modules_keep_their_loaders(self):
        self.assert_unchanged("import random; print(type(random.__loader__), random.__spec__.name)")

    def test_unseeded_generators_stay_so(self):
        code = "import random; print(random.random())"
        self.assertNotEqual(self.python(code), self.python(code))

    def test_exit_statuses(self):
        for call in ("sys.exit()", "sys.exit(4)", "sys.exit('why')", "os._exit(5)"):
            with self.subTest(call):
                self.assert_unchanged(f"import os, sys; {call}")
