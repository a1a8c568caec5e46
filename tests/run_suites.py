"""Run Check programs and Python test files side by side, and end with the totals.

A suite is a Check program in the build tree, or a Python file or a folder of test_*.py in the
source tree. `make check` sets the environment and names the suites.
"""

import io
import os
import subprocess
import sys
import tempfile
import unittest
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from multiprocessing.pool import ThreadPool
from pathlib import Path

SOURCE_DIR = Path(__file__).resolve().parent.parent


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    details: str = ""

    def __str__(self):
        skipped = f", {self.skipped} skipped" if self.skipped else ""
        return f"{self.passed} passed, {self.failed} failed{skipped}"


def run_check_program(name):
    with tempfile.NamedTemporaryFile("r", errors="replace") as tap:
        done = subprocess.run(
            [Path(name).resolve()],
            env={**os.environ, "CK_TAP_LOG_FILE_NAME": tap.name},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            check=False,
        )
        lines = tap.readlines()
    passed = sum(line.startswith("ok ") for line in lines)
    failed = sum(line.startswith("not ok ") for line in lines)
    if done.returncode == 0 and failed == 0:
        return Tally(passed)
    return Tally(passed, max(failed, 1), details=f"{done.stdout}exit status {done.returncode}\n")


class CountingResult(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1


def run_python_file(name):
    path = SOURCE_DIR / name
    sys.path.append(str(SOURCE_DIR))
    tests = unittest.defaultTestLoader.discover(str(path.parent), pattern=path.name)
    log = io.StringIO()
    # Two mpiruns that share a folder can remove it under each other.
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(OMPI_MCA_orte_tmpdir_base=folder)
        result = unittest.TextTestRunner(log, verbosity=0, resultclass=CountingResult).run(tests)
    if tests.countTestCases() == 0:
        return Tally(failed=1, details="the file holds no test\n")
    failed = len(result.failures) + len(result.errors) + len(result.unexpectedSuccesses)
    skips = "".join(f"  skipped {test}: {reason}\n" for test, reason in result.skipped)
    return Tally(result.passed, failed, len(result.skipped), log.getvalue() if failed else skips)


def run_suite(name):
    if not name.endswith(".py"):
        return name, run_check_program(name)
    # A process for each file, so that neither its state nor its crash affects the others.
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        try:
            return name, process.submit(run_python_file, name).result()
        except BrokenExecutor:
            return name, Tally(failed=1, details="the Python process died\n")


def expand_folders(names):
    for name in names:
        if (SOURCE_DIR / name).is_dir():
            yield from sorted(f"{name}/{p.name}" for p in (SOURCE_DIR / name).glob("test_*.py"))
        else:
            yield name


def main():
    total = Tally()
    with ThreadPool(min(len(os.sched_getaffinity(0)), 8)) as pool:
        for name, tally in pool.imap_unordered(run_suite, expand_folders(sys.argv[1:])):
            print(f"{'FAIL' if tally.failed else 'ok  '}  {name} ({tally})")
            print(tally.details, end="", flush=True)
            total.passed += tally.passed
            total.failed += tally.failed
            total.skipped += tally.skipped
    if total.skipped:
        print(f"{total.skipped} skipped")
    print(f"{total.passed} passed, {total.failed} failed")
    return 1 if total.failed or total.passed + total.skipped == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
