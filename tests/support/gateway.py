"""A real `orbit serve`, on a free port."""

import contextlib
import json
import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest

from tests.conftest import ORBIT
from tests.support.model_server import Handler, Loopback

TOKEN = "a-token-for-tests"


@dataclass
class Gateway:
    url: str
    link: str
    log: Path
    process: subprocess.Popen

    def __post_init__(self):
        headers = {"authorization": f"Bearer {TOKEN}"}
        self.http = httpx2.Client(base_url=self.url, headers=headers, trust_env=False, timeout=30)
        self.bare = httpx2.Client(base_url=self.url, trust_env=False, timeout=30)
        shared = {"api_key": TOKEN, "max_retries": 0, "http_client": self.bare}
        self.openai = openai.OpenAI(base_url=f"{self.url}/v1", **shared)
        self.anthropic = anthropic.Anthropic(base_url=self.url, **shared)


@contextlib.contextmanager
def serving(root, token=TOKEN, wrapper=()):
    """When it ends, it must have logged neither a traceback nor its token."""
    command = [*wrapper, ORBIT, "serve", "--port", "0", "-C", root]
    env = os.environ | {"ORBIT_TOKEN": token}
    with (
        tempfile.NamedTemporaryFile() as output,
        subprocess.Popen(command, env=env, stderr=output) as process,
    ):
        log = Path(output.name)
        try:
            while not (link := re.search(r"(http://\S+)/#link=\S+(?=\n)", log.read_text())):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    pytest.fail(f"It ended with {process.wait(0.05)}: {log.read_text()}")
            gateway = Gateway(link[1], link[0], log, process)
            with gateway.http, gateway.bare:
                yield gateway
            if process.returncode is None:
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 130
            assert "Traceback" not in log.read_text()
            assert not token or token not in log.read_text()
        finally:
            process.kill()
            print(log.read_text())


def until(look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


class Webhook(Loopback):
    """Takes what apprise sends to a json:// URL, once `awake` is set."""

    def __init__(self):
        super().__init__(_Hook)
        self.url = f"json://127.0.0.1:{self.server_port}/s3cret-path"
        self.received = []
        self.status = 200
        self.awake = threading.Event()
        self.awake.set()


class _Hook(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.awake.wait(60)
        self.server.received.append(body)
        self.send_json({}, self.server.status)
