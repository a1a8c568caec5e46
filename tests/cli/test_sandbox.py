"""Whatever a launched script does, the user's files are as they were and no process is left."""

import json
import os
import shutil
import signal
import socket
import subprocess
import time
import unittest
from pathlib import Path

from tests.cli.launching import FAKE_RANK, LaunchCase, raises
from tests.cli.program import PATIENCE_SECONDS, SHARDSIM

STRANGER = 54321  # a user and group that own nothing else
FILES = {"best.pt": "weights", "log": "curves", "runs/last.pt": "more weights"}
DAEMON = "shell setsid sleep 99999 >/dev/null 2>&1 &"


def contents(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def take_signals():
    """Under nohup, or in a shell's background, the tests start with these ignored."""
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, signal.SIG_DFL)


def read_or_nothing(path):
    try:
        return path.read_bytes()
    except OSError:
        return b""


class AsThisUser(LaunchCase):
    shardsim, rank, user = SHARDSIM, FAKE_RANK, {}

    def setUp(self):
        super().setUp()
        (self.folder / "runs").mkdir()
        for name, text in FILES.items():
            self.write(text, name)
        self.environment["LAUNCHED_BY"] = self.mark = str(self.top)
        self.before = contents(self.folder)

    def line(self, *actions, flags=(), gpus=1):
        launch = [self.shardsim, "launch", "--json", "--gpus", str(gpus), *flags]
        return [*launch, "--", str(self.rank), "context", *actions]

    def start(self, line, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        options |= {"cwd": self.folder, "env": self.environment, "text": True}
        return subprocess.Popen(line, **pipes, **options, **self.user)

    def finish(self, process):
        """Its input stays open, as a terminal would."""
        with process:
            try:
                process.wait(PATIENCE_SECONDS)
            finally:
                process.kill()
            output = process.stdout.read(), process.stderr.read()
        return subprocess.CompletedProcess(process.args, process.returncode, *output)

    def processes(self):
        mark = f"LAUNCHED_BY={self.mark}\0".encode()
        return [path for path in Path("/proc").glob("*/environ") if mark in read_or_nothing(path)]

    def assert_clean(self):
        self.assertEqual(self.processes(), [])
        self.assertEqual(contents(self.top / "tmp"), {})
        self.assertEqual(contents(self.folder), self.before)

    def run_clean(self, code, *actions, before=(), **options):
        done = self.finish(self.start([*before, *self.line(*actions, **options)]))
        self.assertEqual(done.returncode, code, done.stderr)
        self.assert_clean()
        return done

    def test_files_are_overwritten_renamed_and_deleted_only_for_the_script(self):
        changes = "echo junk >best.pt && mv log old && rm -r runs && mkdir out && echo new >out/a"
        done = self.run_clean(0, f"shell {changes} && cat best.pt old out/a && echo && ls")
        seen = ["junk", "curvesnew", "best.pt", "old", "out", "train.py"]
        self.assertEqual(done.stderr.split(), seen)

    def test_nothing_reaches_a_model_cache_but_compiled_kernels_last(self):
        model = "mkdir -p ~/.cache/huggingface && echo junk >~/.cache/huggingface/weights"
        kernel = "mkdir -p $TRITON_CACHE_DIR && echo kernel >$TRITON_CACHE_DIR/a"
        self.run_clean(0, f"shell {model} && {kernel}")
        self.assertEqual(os.listdir(self.top / "home/.cache"), ["shardsim"])
        self.assertEqual(self.run_clean(0, "shell cat $TRITON_CACHE_DIR/a").stderr, "kernel\n")

    def test_what_is_kept_is_seen_by_the_next_launch_alone(self):
        kept = self.top / "home/kept, with: signs"
        flags = ("--keep", str(kept))
        self.run_clean(0, "shell echo junk >best.pt && rm -r runs && mkdir runs", flags=flags)
        self.assertEqual(Path(f"{kept}/files{self.folder.resolve()}/best.pt").read_text(), "junk\n")
        look = "shell cat best.pt && ls runs"
        self.assertEqual(self.run_clean(0, look, flags=flags).stderr, "junk\n")
        self.assertEqual(self.run_clean(0, look).stderr, "weightslast.pt\n")

    def test_a_folder_of_the_users_cannot_be_kept_in(self):
        self.assert_refused(self.run_clean(2, flags=("--keep", "runs")), 2, "holds other files")

    def test_without_the_sandbox_files_do_change(self):
        self.before["best.pt"] = b"junk\n"
        self.run_clean(0, "shell echo junk >best.pt", DAEMON, flags=("--no-sandbox",))

    def test_a_listener_outside_is_reached_only_with_the_network(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            knock = f"shell bash -c ': </dev/tcp/127.0.0.1/{server.getsockname()[1]}' && echo in"
            self.assertIn("refused", self.run_clean(0, knock + " || true").stderr)
            show = "shell echo $WANDB_MODE $HF_HUB_DISABLE_IMPLICIT_TOKEN"
            done = self.run_clean(0, knock, show, flags=("--network",))
        self.assertEqual(done.stderr.split(), ["in", "disabled", "1"])

    def test_there_is_only_loopback_and_the_hosts_name_is_on_it(self):
        done = self.run_clean(0, "shell grep -o '[a-z0-9]*:' /proc/net/dev; hostname -i")
        self.assertEqual(done.stderr.split(), ["lo:", "127.0.0.1"])

    def test_a_killed_rank(self):
        done = self.run_clean(1, "join", DAEMON, "1: die 9", "all_reduce 8", "sync", gpus=2)
        self.assertEqual(json.loads(done.stdout)["findings"][0]["kind"], "exception")

    def test_a_script_that_reads_its_input(self):
        self.run_clean(0, "shell cat")
        error = raises(0, "EOFError", "EOF when reading a line")
        self.assert_refused(self.run_clean(3, error), 3, "standard input")

    def test_a_script_that_never_ends(self):
        self.run_clean(0, DAEMON, "repeat 999999999", "step")
        done = self.run_clean(3, DAEMON, "shell sleep 99999", flags=("--time-limit", "1"))
        self.assert_refused(done, 3, "--time-limit")

    def test_a_missing_command(self):
        for command, fragment in ("no-such-command", "no such command"), ("./log", "denied"):
            done = self.finish(self.start([self.shardsim, "launch", "--gpus", "2", "--", command]))
            self.assert_refused(done, 2, fragment)
            self.assert_clean()

    def test_ctrl_c_and_other_signals(self):
        actions = (DAEMON, "shell echo junk >best.pt; trap '' INT TERM HUP; echo on; sleep 99999")
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL:
            process = self.start(
                self.line(*actions), start_new_session=True, preexec_fn=take_signals
            )
            self.assertEqual(process.stderr.readline(), "on\n")
            os.killpg(process.pid, number)
            self.assertEqual(self.finish(process).returncode, -number)
            deadline = time.monotonic() + PATIENCE_SECONDS
            while number == signal.SIGKILL and self.processes() and time.monotonic() < deadline:
                time.sleep(0.05)
            self.assert_clean()

    def in_namespace(self, prelude):
        return ("unshare", "-Urm", "sh", "-c", f'{prelude} && exec "$@"', "sh")

    def test_a_full_disk(self):
        small = self.in_namespace("mount -t tmpfs -o size=8m none $TMPDIR")
        done = self.run_clean(3, "shell cat /dev/zero >best.pt 2>/dev/null", before=small)
        self.assert_refused(done, 3, "disk is full")
        full = self.in_namespace("mount -t tmpfs -o nr_inodes=6 none $TMPDIR")
        self.assert_refused(self.run_clean(3, before=full), 3, "No space left")

    def test_a_folder_with_a_mount_below_it(self):
        mounted = self.in_namespace("mount -t tmpfs none runs && echo data >runs/a")
        change = "shell echo junk >best.pt && rm log && echo b >>runs/a && cat best.pt runs/a"
        done = self.run_clean(0, change, before=mounted)
        self.assertEqual(done.stderr.split(), ["junk", "data", "b"])

    def test_a_kernel_that_allows_no_sandbox(self):
        limits = " && ".join(
            f"echo 0 >/proc/sys/user/max_{kind}_namespaces" for kind in ("user", "mnt")
        )
        done = self.run_clean(3, "shell echo junk >best.pt", before=self.in_namespace(limits))
        self.assert_refused(done, 3, "sysctl user.max_user_namespaces")
        self.assertIn("--no-sandbox", done.stderr)
        self.run_clean(0, before=self.in_namespace(limits), flags=("--no-sandbox",))


@unittest.skipUnless(os.geteuid() == 0, "the tests already run as an ordinary user")
class AsAnOrdinaryUser(AsThisUser):
    """Of a copy of the programs, since the build tree may be out of that user's reach."""

    user = {"user": STRANGER, "group": STRANGER, "extra_groups": []}

    def setUp(self):
        super().setUp()
        programs = self.top / "bin"
        libraries = "launch/vgpu/.libs"
        (programs / libraries).mkdir(parents=True)
        shutil.copy(Path(SHARDSIM).parent / libraries / "libcuda.so.1", programs / libraries)
        self.shardsim = shutil.copy(SHARDSIM, programs)
        self.rank = shutil.copy(FAKE_RANK, programs)
        (self.top / "share/shardsim/python").mkdir(parents=True)
        self.top.chmod(0o755)
        self.environment["PATH"] = os.defpath
        for name in "project", "home", "tmp":
            for path in self.top / name, *(self.top / name).rglob("*"):
                os.chown(path, STRANGER, STRANGER)
        if self.finish(self.start(["unshare", "-Urm", "true"])).returncode:
            self.skipTest("this kernel gives an ordinary user no namespaces")

    def test_a_folder_of_another_group_can_be_written_in(self):
        os.chown(self.folder / "runs", STRANGER, STRANGER + 1)
        self.run_clean(0, "shell echo junk >runs/new.pt")

    def test_what_the_user_may_not_write_stays_so(self):
        self.run_clean(0, f"shell ! touch /usr/junk && ! touch {self.top}/junk")
