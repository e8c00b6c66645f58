"""Each limit in docs/limits.md is refused clearly, by a process with little memory and time."""

import contextlib
import io
import json
import subprocess
import sys

import pytest

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.messages import MAX_MESSAGE, BoundedFrames
from orbit_lsp.server.main import OrbitServer
from orbit_lsp.workspace.snapshot import Snapshot
from tests.conftest import ORBIT
from tests.support import gateway
from tests.support.checking import needs_sandbox
from tests.support.editing import until
from tests.support.model_server import Scripted, code

CAP_MB = 500
CAPPED = ["sh", "-c", f'ulimit -d {CAP_MB * 1000} && ulimit -t 30 && exec "$@"', "sh"]
MEGABYTE = b"x" * 1_000_000
FLOOD = [MEGABYTE] * (CAP_MB + 50)
TASK = '[[tasks]]\ntarget = "a.py"\ninstruction = "Return 2"\n'


@pytest.fixture(autouse=True)
def small_project(project, model):
    project.write("a.py", "def f():\n    return 1\n")
    model.say(code("def f():\n    return 2\n"))


def capped(project, *arguments, stdin="/dev/null", program=(ORBIT,)):
    with open(stdin, "rb") as source:  # noqa: PTH123
        command = [*CAPPED, *program, *arguments]
        done = subprocess.run(command, cwd=project.root, stdin=source, capture_output=True)
    assert b"Traceback" not in done.stderr, done.stderr.decode()
    return done.returncode, (done.stdout + done.stderr).decode()


def test_a_huge_file(project):
    with project.write("dump.py", "").open("wb") as file:
        file.truncate(20 << 30)
    status, said = capped(project, "edit", "dump.py:1", "Tidy it")
    assert (status, "dump.py is over the limit of 2,000,000 bytes" in said) == (2, True)


def test_a_huge_buffer_is_refused_like_its_file(project):
    with pytest.raises(UsageError, match=r"a\.py is over the limit of 2,000,000 bytes"):
        Snapshot(project.root, {"a.py": "x" * 2_000_001}).read("a.py")


def test_too_many_files(project):
    """benchmarks/monorepo.py meets the real limit, whose files take long to make."""
    lowered = "import orbit_lsp.workspace.listing as l, orbit_lsp.__main__ as m; l.MAX_FILES = 2; m.main()"
    program = (sys.executable, "-c", lowered)
    project.write("b.py", "")
    assert capped(project, "index", "--tree", program=program) == (0, "a.py\nb.py\n")
    project.write("c.py", "")
    status, said = capped(project, "index", "--tree", program=program)
    assert (status, "has over 2 files" in said) == (2, True)


def test_a_region_beyond_the_context(project, model):
    project.write("long.py", "def f():\n" + "    call(1, 2)\n" * 100_000)
    status, said = capped(project, "edit", "long.py:1-100001", "Tidy it")
    assert (status, "does not fit" in said, model.requests) == (1, True, [])


@pytest.mark.parametrize(
    ("arguments", "refusal"),
    [
        (["search", "-"], "over 20,000 characters"),
        (["ask", "-"], "over 20,000 characters"),
        (["ask"], "over 20,000 characters"),
        (["refactor", "--plan", "-"], "over 5,000,000 characters"),
        (["refactor", "--plan", "/dev/zero"], "over 5,000,000 characters"),
    ],
)
def test_input_without_an_end(project, arguments, refusal):
    status, said = capped(project, *arguments, stdin="/dev/zero")
    assert (status, refusal in said) == (2, True), said


@pytest.mark.parametrize("kind", ["edit", "explain", "document", "tests", "fix"])
async def test_a_huge_instruction_is_neither_sent_nor_stored(orbit, model, home, kind):
    result = await getattr(orbit, kind)("a.py", "x" * 10_000_000)
    assert ("over 20,000 characters" in result.error, model.requests) == (True, [])
    assert sum(file.stat().st_size for file in home.rglob("*.sqlite*")) < 2_000_000


def test_a_plan_of_too_many_tasks(project, model):
    status, said = capped(project, "refactor", "--plan", project.write("plan.toml", TASK * 5000))
    assert (status, "over 1,000 tasks" in said, model.requests) == (2, True, [])


def test_a_reply_that_goes_on_and_on(project, model):
    model.say(Scripted([MEGABYTE.decode()] * len(FLOOD)))
    status, said = capped(project, "edit", "a.py", "Return 2")
    assert (status, "The reply is over 2,000,000 characters" in said) == (1, True), said


@needs_sandbox
def test_a_check_that_prints_without_end(project):
    assert "printed over 16 MB" in capped(project, "edit", "a.py", "Return 2", "--check", "yes")[1]


@pytest.mark.parametrize(("path", "limit"), [("/api/runs", 1), ("/v1/chat/completions", 32)])
def test_a_huge_http_request(project, path, limit):
    with gateway.serving(project.root, wrapper=CAPPED) as server:
        refusal = server.http.post(path, content=iter(FLOOD))
        assert (refusal.status_code, f"over {limit},000,000 bytes" in refusal.text) == (413, True)


class Client:
    """JSON-RPC by hand, as no library would send a message that it cannot hold."""

    def __init__(self, process, is_framed):
        self._process, self._is_framed = process, is_framed

    def send(self, method, params, number=None):
        """The string "FLOOD" in the parameters stands for more than the process may hold."""
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        text = json.dumps(message | ({"id": number} if number else {})).encode() + b"\n"
        before, flood, after = text.partition(b"FLOOD")
        pieces = [before, *FLOOD * bool(flood), after]
        header = b"Content-Length: %d\r\n\r\n" % sum(map(len, pieces))
        self._process.stdin.writelines([header * self._is_framed, *pieces])
        self._process.stdin.flush()

    def receive(self):
        line = (output := self._process.stdout).readline()
        if not self._is_framed:
            return json.loads(line)
        while output.readline().strip():
            pass
        return json.loads(output.read(int(line.partition(b":")[2])))

    def call(self, method, params, number=1):
        self.send(method, params, number)
        return next(answer for answer in iter(self.receive, None) if answer.get("id") == number)


@contextlib.contextmanager
def talking_to(project, front):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*CAPPED, ORBIT, front], cwd=project.root, **pipes) as process:
        yield Client(process, front == "lsp")


def test_a_huge_lsp_message(project):
    with talking_to(project, "lsp") as editor:
        editor.call("initialize", {"capabilities": {}, "rootUri": project.root.as_uri()})
        log = {"uri": project.uri("a.log"), "languageId": "", "version": 1, "text": "FLOOD"}
        editor.send("textDocument/didOpen", {"textDocument": log})
        assert "over the limit of 64,000,000 bytes" in editor.receive()["params"]["message"]
        search = {"command": "orbit.search", "arguments": [{"instruction": "FLOOD"}]}
        assert "64,000,000" in editor.call("workspace/executeCommand", search)["error"]["message"]
        status = editor.call("workspace/executeCommand", {"command": "orbit.status"}, 2)
        assert status["result"]["workspace"] == str(project.root)


def test_a_huge_mcp_message(project):
    with talking_to(project, "mcp") as agent:
        about = {"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
        agent.call("initialize", about | {"protocolVersion": "2025-06-18"})
        agent.send("notifications/initialized", {})
        result = agent.call("tools/call", {"name": "check", "arguments": {"diff": "FLOOD"}}, 2)
        assert result["result"]["isError"] and "64,000,000" in str(result["result"]["content"])
        assert len(agent.call("tools/list", {}, 3)["result"]["tools"]) == 3


def test_a_huge_acp_message(project):
    with talking_to(project, "acp") as editor:
        editor.call("initialize", {"protocolVersion": 1})
        prompt = {"sessionId": "1", "prompt": [{"type": "text", "text": "FLOOD"}]}
        assert "64,000,000" in editor.call("session/prompt", prompt, 2)["error"]["message"]
        session = editor.call("session/new", {"cwd": str(project.root), "mcpServers": []}, 3)
        assert session["result"]["sessionId"]


@pytest.mark.parametrize(
    ("message", "kept"),
    [
        (
            '{"id": "a-1", "method": "m", "params": {"id": 9, "x": "…"}}',
            {"id": "a-1", "method": "big"},
        ),
        ('{"params": {"x": "…", "id": 9}, "id": 7, "method": "m"}', {"id": 7, "method": "big"}),
        ('{"method": "m", "params": {"x": "…", "id": 9}}', {"method": "big"}),
        ('{"result": {"x": "…"}, "jsonrpc": "2.0", "id": 7}', {"id": 7, "error": True}),
    ],
)
def test_a_stand_in_has_the_id_of_its_message_and_no_other(tmp_path, message, kept):
    before, _, after = message.encode().partition("…".encode())
    with (tmp_path / "message").open("w+b") as file:
        file.write(before)
        file.seek(MAX_MESSAGE)
        size = MAX_MESSAGE + file.write(after)
        file.seek(0)
        found = json.loads(BoundedFrames(file, {"method": "big"}).read(size))
    assert found | {"error": "error" in found} == {"jsonrpc": "2.0", "error": False} | kept


async def test_the_language_server_keeps_nothing_of_a_message_that_it_has_handled(project):
    (server := OrbitServer({})).register()
    protocol, uri = server.protocol, project.uri("a.py")
    protocol.set_writer(said := io.BytesIO())

    def handle(method, params, **number):
        text = json.dumps({"jsonrpc": "2.0", "method": method, "params": params} | number)
        protocol.handle_message(json.loads(text, object_hook=protocol.structure_message))

    handle("initialize", {"capabilities": {}, "rootUri": project.root.as_uri()}, id=1)
    document = {"uri": uri, "languageId": "python", "version": 1, "text": ""}
    handle("textDocument/didOpen", {"textDocument": document})
    handle("workspace/executeCommand", {"command": "orbit.status"}, id=2)
    await until(lambda: b"trusted" in said.getvalue())
    await (await server.session()).close()
    assert protocol._request_futures == {}
