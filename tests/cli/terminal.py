"""Running the program on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import contextmanager, suppress

from tests.cli.program import PATIENCE_SECONDS

COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Screen:
    def __init__(self, file, process):
        self.file, self.process, self.bytes = file, process, b""

    @property
    def sent(self):
        return self.bytes.decode(errors="replace").replace("\r\n", "\n")

    @property
    def text(self):
        """What stays in view, once carriage returns have had their effect."""
        lines = []
        for line in self.sent.split("\n"):
            shown = ""
            for part in line.split("\r"):
                shown = part + shown[len(part) :]
            lines.append(shown.rstrip(" "))
        return "\n".join(lines)

    def read(self, until=None):
        """Up to a match of the pattern, which is returned, or else to the end."""
        with suppress(OSError):  # how a terminal ends
            while select.select([self.file], [], [], PATIENCE_SECONDS)[0]:
                self.bytes += os.read(self.file, 4096)
                if until and (found := re.search(until, self.sent)):
                    return found
        return None


@contextmanager
def on_terminal(line, size=(50, 100), streams=None, **environment):
    """Both standard streams go to the screen, unless `streams` names another place."""
    file, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, size)
    options = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    with subprocess.Popen(line, env=environment, **options | (streams or {})) as process:
        os.close(terminal)
        try:
            yield Screen(file, process)
        finally:
            process.terminate()
            os.close(file)
