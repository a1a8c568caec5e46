"""`shardsim run` on two hosts: network namespaces joined by a virtual cable, with MPI over TCP."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

from tests.cli.program import SCENARIOS, ScratchCase, command, result

ADDRESSES = ("192.0.2.1", "192.0.2.2")
JOB = SCENARIOS / "imu-transformer.yaml"
CLUSTER = {"cluster.nodes": 2, "cluster.gpus_per_node": 3}
PROMPT_SECONDS = 60  # the killed job would take far longer


def enter(host):
    return ["nsenter", f"--target={host.pid}", "--user", "--net", "--uts", "--preserve-credentials"]


def bytes_received(host):
    table = Path(f"/proc/{host.pid}/net/dev").read_text()
    return int(table.split("cable:")[1].split()[0])


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(")")[-1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class TwoHosts(ScratchCase):
    def set_up_or_skip(self, line):
        done = subprocess.run(line, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            self.skipTest(f"network namespaces cannot be made here: {done.stderr.strip()}")

    def start_host(self, unshare):
        """A process that holds the host's namespaces until its input is closed."""
        line = [*unshare, "--net", "--uts", "sh", "-c"]
        self.set_up_or_skip([*line, "true"])
        host = subprocess.Popen([*line, "echo; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(host.communicate)
        host.stdout.readline()
        return host

    def setUp(self):
        super().setUp()
        self.near = self.start_host(["unshare", "--map-root-user"])
        self.far = self.start_host([*enter(self.near), "unshare"])
        cable = f"ip link add name cable type veth peer name cable netns {self.far.pid}"
        self.set_up_or_skip([*enter(self.near), *cable.split()])
        for host, address in zip((self.near, self.far), ADDRESSES, strict=True):
            script = f"hostname host{host.pid}; ip address add {address}/24 dev cable"
            script += "; ip link set lo up; ip link set cable up"
            self.set_up_or_skip([*enter(host), "sh", "-ec", script])

    def launch(self, settings):
        """Two processes on each host. Each leaves its process id in a file."""
        far_shell = f'exec nsenter --target={self.far.pid} --net --uts sh -c "$*"'
        agent = self.write(f"#!/bin/sh\nshift\n{far_shell}\n", "agent")
        agent.chmod(0o755)
        options = {
            "plm": "rsh",
            "plm_rsh_agent": str(agent),
            "btl": "self,tcp",
            "btl_tcp_if_include": "cable",
            "oob_tcp_if_include": "cable",
        }
        hosts = ",".join(f"{address}:2" for address in ADDRESSES)
        note_pid = ["sh", "-c", 'echo $$ >"$0/$OMPI_COMM_WORLD_RANK.pid"; exec "$@"', self.folder]
        run = command("run", JOB, "--json", settings=CLUSTER | settings)
        mpirun = subprocess.Popen(
            [*enter(self.near), "mpirun", "--host", hosts, "-np", "4", *note_pid, *run],
            env=os.environ | {f"OMPI_MCA_{key}": value for key, value in options.items()},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
        )
        self.addCleanup(mpirun.communicate)
        self.addCleanup(mpirun.terminate)
        return mpirun

    def wait_until(self, holds):
        deadline = time.monotonic() + PROMPT_SECONDS
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.05)

    def test_the_result_is_that_of_one_host(self):
        output, _ = self.launch({}).communicate(timeout=PROMPT_SECONDS)
        ran = json.loads(output)
        self.assertEqual(ran, result("run", JOB, settings=CLUSTER))
        self.assertTrue(ran["payload"]["verified"])
        self.assertGreater(bytes_received(self.far), 4 * ran["parameters"])

    def test_a_killed_process_ends_the_rest(self):
        mpirun = self.launch({"program": [{"step": {"repeat": 20000}}]})
        self.wait_until(lambda: bytes_received(self.far) > 2**23)
        pids = [int((self.folder / f"{rank}.pid").read_text()) for rank in range(4)]
        os.kill(pids[3], signal.SIGKILL)
        output, _ = mpirun.communicate(timeout=PROMPT_SECONDS)
        self.assertNotEqual(mpirun.returncode, 0)
        self.assertEqual(output, b"")
        self.wait_until(lambda: not any(map(is_running, pids)))
