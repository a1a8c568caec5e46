"""Running a script in headless Chromium, beside files that a local server hands it."""

import json
import mimetypes
import os
import queue
import signal
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE_SECONDS = 300
CHROMIUM = [
    "chromium",
    "--headless",
    "--no-sandbox",  # which root cannot have
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
START = """<!DOCTYPE html><link rel="icon" href="data:,"><body><script>
(async () => { %s })().then(value => ({value}), error => ({error: String(error.stack)}))
  .then(answer => fetch("/", {method: "POST", body: JSON.stringify(answer)}));
</script>"""


def in_browser(script, files):
    """What the body of an async function returns, and the names that the browser asked for."""
    files = files | {"start.html": (START % script).encode()}
    answers, requests = queue.Queue(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.lstrip("/")
            requests.append(name)
            self.send_response(200 if name in files else 404)
            self.send_header("Content-Type", mimetypes.guess_type(name)[0] or "text/plain")
            self.end_headers()
            self.wfile.write(files.get(name, b""))

        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

        def log_message(self, *_):
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/start.html"
        browser = subprocess.Popen(
            [*CHROMIUM, f"--user-data-dir={profile}", address],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        try:
            answer = answers.get(timeout=PATIENCE_SECONDS)
        finally:
            os.killpg(browser.pid, signal.SIGKILL)
            browser.wait()
            server.shutdown()
    assert "error" not in answer, answer["error"]
    return answer["value"], set(requests) - {"start.html"}
