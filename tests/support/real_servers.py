"""A real llama-server or Ollama on a free loopback port, with one thread."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import httpx2
import psutil
import pytest

CONTEXT = 1024
_CHAT_TEMPLATE = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


@contextlib.contextmanager
def llama_server(*options):
    port = _free_port()
    command = ["llama-server", "--port", str(port), "--host", "127.0.0.1", "--offline"]
    command += ["--threads", "1", "--ctx-size", str(CONTEXT), "--parallel", "1", *map(str, options)]
    with _running(command, port) as url:
        yield url


@contextlib.contextmanager
def ollama(folder, names, model):
    port = _free_port()
    env = {"HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    env["OLLAMA_MODELS"] = str(folder / "models")
    (folder / "Modelfile").write_text(
        f'FROM {model}\nTEMPLATE """{_CHAT_TEMPLATE}"""\nPARAMETER num_thread 1\n'
    )
    with _running(["ollama", "serve"], port, env) as url:
        for name in names:
            subprocess.check_output(["ollama", "create", name], cwd=folder, env=os.environ | env)
        yield url


@contextlib.contextmanager
def _running(command, port, env=None):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not on the PATH")
    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    process = psutil.Popen(command, env=os.environ | (env or {}), stdout=quiet, stderr=quiet)
    try:
        while not _is_ready(url):
            assert process.poll() is None, f"{command} has ended."
            time.sleep(0.2)
        yield url
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _is_ready(url):
    with contextlib.suppress(httpx2.TransportError):
        return httpx2.get(f"{url}/v1/models", trust_env=False).is_success
    return False


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
