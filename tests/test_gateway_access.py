"""Who gets what from `orbit serve`."""

import signal
import stat
import threading
import time

import openai
import pytest

from orbit_lsp.core.events import Result
from orbit_lsp.store.passes import Grant, open_passes
from orbit_lsp.store.runs import Record, RunStore
from tests.conftest import QUIET_SETTINGS
from tests.support.gateway import TOKEN, serving, until
from tests.support.model_server import Scripted, code

TUNNEL = {"host": "phone.example", "origin": "https://phone.example"}


@pytest.fixture
def gateway(project, home):
    (home / "config.toml").write_text(f'{QUIET_SETTINGS}[notify]\ntunnel = "https://phone.example"')
    with serving(project.root) as served:
        yield served


def link_to(root, run_id, seconds=600):
    store = RunStore(root)
    store.save(Record("ask", f"Question {run_id}", Result(id=run_id, status="answered")))
    store.close()
    with open_passes() as passes:
        return passes.issue(Grant(str(root), run_id, time.time() + seconds))


def sign_in(gateway, secret, headers=None):
    return gateway.bare.post("/api/sign-in", json={"secret": secret}, headers=headers)


def bearing(reply):
    return {"authorization": f"Bearer {reply.json()['pass']}"}


def test_only_the_page_is_open_and_only_to_this_host_and_origin(gateway):
    page = gateway.bare.get("/")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    for path in ("/v1/models", "/api/runs", "/api/runs/1", "/elsewhere", f"/v1/models?key={TOKEN}"):
        assert gateway.bare.get(path).status_code == 401
    for headers in (
        {"host": "localhost.example"},
        {"origin": "https://site.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"origin": TUNNEL["origin"]},
    ):
        assert gateway.http.get("/api/runs", headers=headers).status_code == 403
    assert gateway.http.get("/api/runs", headers={"origin": gateway.url}).json()["runs"] == []
    assert gateway.http.post("/api/runs", content=b" " * 1_000_001).status_code == 413
    assert gateway.http.post("/api/runs", json={"kind": "close"}).status_code == 400
    assert gateway.http.get("/api/runs/none").status_code == 404


def test_the_printed_link_works_once_and_opens_only_the_board(gateway):
    secret = gateway.link.partition("=")[2]
    assert gateway.bare.get("/api/runs", headers={"authorization": f"Bearer {secret}"}).is_error
    assert sign_in(gateway, secret, TUNNEL).status_code == 401
    signed = bearing(sign_in(gateway, secret))
    assert sign_in(gateway, secret).status_code == 401
    assert gateway.bare.get("/api/runs", headers=signed).is_success
    assert gateway.bare.get("/v1/models", headers=signed).status_code == 401
    assert gateway.bare.get("/api/runs/1", headers=signed | TUNNEL).status_code == 401


def test_an_approval_link_works_once_expires_and_opens_only_its_run(gateway, project, tmp_path):
    link_to(project.root, "other")
    link, late = link_to(tmp_path, "mine"), link_to(project.root, "late", -1)
    assert sign_in(gateway, late, TUNNEL).status_code == 401
    assert gateway.bare.get(f"/#approve={link}", headers=TUNNEL).is_success
    guest = bearing(sign_in(gateway, link, TUNNEL))
    assert sign_in(gateway, link, TUNNEL).status_code == 401
    assert sign_in(gateway, guest["authorization"].split()[1], TUNNEL).status_code == 401
    for headers in (guest | TUNNEL, guest):
        shown = gateway.bare.get("/api/runs/mine", headers=headers)
        assert shown.json()["request"] == "Question mine"
        for path in ("/api/runs", "/api/runs/other", "/v1/models"):
            assert gateway.bare.get(path, headers=headers).status_code in (401, 403)
        for path in ("", "/other/cancel", "/mine/instruct", "/mine/ask", "/mine/follow"):
            assert gateway.bare.post(f"/api/runs{path}", headers=headers).status_code == 403


def test_the_token_opens_nothing_through_the_tunnel(gateway, project):
    link_to(project.root, "mine")
    for headers in (TUNNEL, {"x-forwarded-for": "192.0.2.1"}):
        assert sign_in(gateway, TOKEN, headers).status_code == 401
        for path in ("/v1/models", "/api/runs", "/api/runs/mine"):
            assert gateway.http.get(path, headers=headers).status_code in (401, 403)


def test_a_token_is_made_for_the_user_alone_and_a_new_one_ends_the_passes(project, home):
    with serving(project.root, token="") as gateway:
        token = (file := home / "data" / "token").read_text()
        assert len(token) > 40 and stat.S_IMODE(file.stat().st_mode) == 0o600
        assert str(file) in gateway.log.read_text() and token not in gateway.log.read_text()
        signed = bearing(sign_in(gateway, token))
        taken = project.cli("serve", "--port", gateway.url.rpartition(":")[2])
        assert taken.returncode == 2 and "Choose another --port" in taken.stderr
    for variable, status in (("", 200), (TOKEN, 401)):
        with serving(project.root, variable) as gateway:
            assert gateway.bare.get("/api/runs", headers=signed).status_code == status


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 0), (signal.SIGHUP, 0)]
)
def test_a_signal_ends_the_chats_and_runs_in_flight(project, model, number, status):
    project.write("cart.py", "price = 1\n")
    model.say(Scripted(["It"], hold=threading.Event()))
    with serving(project.root) as gateway:
        run = gateway.http.post("/api/runs", json={"kind": "explain", "target": "cart.py"}).json()
        hi = [{"role": "user", "content": "Hi"}]
        stream = gateway.openai.chat.completions.create(model="any", messages=hi, stream=True)
        until(lambda: len(model.requests) == 2)
        gateway.process.send_signal(number)
        assert gateway.process.wait(30) == status
        with pytest.raises(openai.APIConnectionError):
            list(stream)
    store = RunStore(project.root)
    assert store.get(run["id"]).result.status == "cancelled"
    store.close()


def test_a_hunts_findings_do_not_crowd_the_runs_off_the_board(gateway, project):
    store = RunStore(project.root)
    for number in range(70):
        result = Result(id=str(number), status="completed")
        store.save(Record("hunt", "Hunt", result, parent="0" if number else None))
    store.close()
    assert [run["id"] for run in gateway.http.get("/api/runs").json()["runs"]] == ["0"]


def test_a_proposal_that_failed_or_was_not_the_one_shown_is_not_applied(model, gateway, project):
    project.write("cart.py", "price = 1\n")
    model.say(code("price = 2\n"))
    for check, shown, said in (("grep 1 cart.py", True, "cannot take"), ("true", False, "changed")):
        asked = {"kind": "edit", "target": "cart.py:1", "text": "More", "check": check}
        path = f"/api/runs/{gateway.http.post('/api/runs', json=asked).json()['id']}"
        until(lambda path=path: gateway.http.get(path).json()["status"] != "running")
        run = gateway.http.get(path).json()
        refusal = gateway.http.post(f"{path}/apply", json={"proposal": run["proposal"] * shown})
        assert run["diff"] and said in refusal.json()["error"]["message"]
    assert project.read("cart.py") == "price = 1\n"


def test_an_edited_plan_goes_on_with_its_runs_work_and_instructions(model, gateway, project):
    plan = ""
    for name, after in (("a", []), ("b", ["a"])):
        project.write(f"{name}.py", f"{name} = 1\n")
        plan += f'[[tasks]]\nid = "{name}"\ntarget = "{name}.py:1"\nafter = {after}\n'
        plan += f'instruction = "Raise {name}"\n'
    model.say(code("a = 2\n"), Scripted(["b"], hold=threading.Event()), code("b = 3\n"))
    asked = {"kind": "refactor", "plan": plan, "check": False}
    path = f"/api/runs/{gateway.http.post('/api/runs', json=asked).json()['id']}"
    until(lambda: len(model.requests) == 2)
    gateway.http.post(f"{path}/instruct", json={"text": "Keep it short"})
    gateway.http.post(f"{path}/cancel")
    until(lambda: "follow" in gateway.http.get(path).json()["can"])
    followed = gateway.http.post(f"{path}/follow", json={"text": plan.replace("Raise b", "Triple")})
    assert path.endswith(followed.json()["id"])
    assert until(lambda: gateway.http.get(path).json()["files"]) == ["a.py", "b.py"]
    assert len(model.requests) == 3 and "Triple\nKeep it short" in model.prompts[-1]
