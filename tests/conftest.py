import asyncio
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import settings

from orbit_lsp import Orbit
from orbit_lsp.core import folders
from orbit_lsp.core.service import stop_all
from orbit_lsp.core.trust import set_trusted
from tests.support.humanize import I18N, TYPO
from tests.support.model_server import ModelServer
from tests.support.tiny_models import write_tiny_model

ORBIT = shutil.which("orbit", path=Path(sys.executable).parent)
QUIET_SETTINGS = "local_servers = []\n[embedding]\nenabled = false\n"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=200, database=None
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own settings, data and processes, and looks for no local server."""
    for name in [name for name in os.environ if name.startswith(("ORBIT_", "GIT_"))]:
        monkeypatch.delenv(name)
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ORBIT_HOME", str(folder))
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(folder / "gitconfig"))
    (folder / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.org\n")
    (folder / "config.toml").write_text(QUIET_SETTINGS)
    sockets = folders.sockets()
    yield folder
    monkeypatch.setenv("ORBIT_HOME", str(folder))
    if any(sockets.glob("*.sock")):
        asyncio.run(stop_all())
    shutil.rmtree(sockets)


class Project:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        file = self.root / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    def read(self, name):
        return (self.root / name).read_bytes().decode(errors="surrogateescape")

    def uri(self, name):
        return (self.root / name).as_uri()

    def git(self, *arguments, stdin=None):
        command = ["git", *arguments]
        done = subprocess.run(command, cwd=self.root, input=stdin, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    def commit_all(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "Start")

    def cli(self, *arguments, stdin=""):
        return subprocess.run(
            [ORBIT, *arguments], cwd=self.root, input=stdin, capture_output=True, text=True
        )


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path.resolve() / "ws")


@pytest.fixture
def model(monkeypatch):
    server = ModelServer()
    monkeypatch.setenv("ORBIT_BASE_URL", server.url)
    monkeypatch.setenv("ORBIT_MODEL", "scripted")
    yield server
    server.stop()


@pytest.fixture
async def orbit(project):
    async with Orbit(project.root) as api:
        yield api


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    return write_tiny_model(tmp_path_factory.mktemp("tiny") / "full.gguf", "full")


@pytest.fixture(scope="session")
def downloads(request):
    """Kept from one test run to the next."""
    return request.config.cache.mkdir("downloads")


@pytest.fixture(scope="session")
def smollm(downloads):
    env = os.environ | {"ORBIT_HOME": str(downloads)}
    pulled = subprocess.check_output([ORBIT, "model", "pull", "smollm2-1.7b"], env=env, text=True)
    return pulled.splitlines()[-1]


@pytest.fixture
def humanize(downloads, tmp_path, smollm, monkeypatch):
    monkeypatch.setenv("ORBIT_MODEL", smollm)
    sdist = downloads / "humanize-4.9.0.tar.gz"
    if not sdist.exists():
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary=humanize"]
        subprocess.run([*pip, "--dest", downloads, "humanize==4.9.0"], check=True)
    with tarfile.open(sdist) as archive:
        archive.extractall(tmp_path, filter="data")
    project = Project(tmp_path.resolve() / "humanize-4.9.0")
    project.write(I18N, project.read(I18N).replace(*TYPO))
    metadata = (project.root / "PKG-INFO").read_bytes()
    project.write("src/humanize-4.9.0.dist-info/METADATA", metadata)
    project.commit_all()
    set_trusted(project.root, False)
    return project
