"""A report in a real browser, on a phone's screen."""

import json
import re
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import fitscape as fs

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --no-proxy-server "
    "--enable-logging=stderr --dump-dom"
)
# A window cannot be as narrow as a phone, but a frame can.
PHONE = """<!doctype html><link rel="icon" href="data:,"><pre></pre>
<iframe src="report.html" width="390" height="800" onload="
  const page = contentDocument, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector('pre').textContent = JSON.stringify({
    overflow: [page.documentElement, ...all('.scroll')].map(e => e.scrollWidth - e.clientWidth),
    figures: all('img').map(e => Math.min(e.naturalWidth, e.clientWidth, e.clientHeight)),
    fetched: contentWindow.performance.getEntriesByType('resource').map(e => e.name),
  })"></iframe>"""


@pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium, which is not installed")
def test_a_report_fits_a_phone_and_fetches_nothing(plants, tmp_path):
    fs.gradients(plants, "seeds", ["size", "day"], by="site").report(tmp_path / "report.html")
    (tmp_path / "phone.html").write_text(PHONE)
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/phone.html"
        command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={tmp_path / 'profile'}", address]
        try:
            run = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        finally:
            server.shutdown()

    seen = json.loads(re.search("<pre>(.*)</pre>", run.stdout)[1])
    assert len(seen["figures"]) == 3
    assert min(seen["figures"]) > 80
    assert set(seen["overflow"]) == {0}
    assert (asked, seen["fetched"]) == (["/phone.html", "/report.html"], [])
    # What the page's own policy blocks is not fetched, but the console reports the attempt.
    assert "Content Security Policy" not in run.stderr
