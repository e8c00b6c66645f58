"""A project whose every module has a check, a model that gets them right, and faulty servers."""

import json
import re
import sys
import threading

from orbit_lsp.core.plan import Plan, Task
from tests.support.model_server import ModelServer, code

PYTHON = f"{sys.executable} -B"


def modules(project, names):
    for name in names:
        project.write(f"{name}.py", f"def {name}():\n    return 0\n")


def task(name, checked=True, **fields):
    check = [f"{PYTHON} -c 'import {name}; assert {name}.{name}() == 1, \"{name} is not one\"'"]
    own = {
        "id": name,
        "target": f"{name}.py",
        "instruction": "Return one",
        "check": check * checked,
    }
    return Task(**own | fields)


def plan(*tasks, goal="Count from one"):
    return Plan(goal=goal, tasks=list(tasks)).to_toml()


def shown(request):
    return re.findall(r"```python\n(.*?)```", request["messages"][-1]["content"], re.S)[-1]


def returning(value):
    return lambda request: code(re.sub(r"return \d+", f"return {value}", shown(request)))


def asked(server):
    """The function that each request was about."""
    return [re.search(r"def (\w+)", shown(request))[1] for request in server.requests]


def states(result):
    return {report.id: report.state for report in result.tasks}


def hire(home, servers, **keys):
    """Makes a worker of each server, in this order."""
    lines = [f"workers = {json.dumps(list(servers))}", (home / "config.toml").read_text()]
    for name, server in servers.items():
        settings = {"base_url": server.url, "model": "scripted", "retries": 0} | keys
        lines += [f"[profiles.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in settings.items())]
    (home / "config.toml").write_text("\n".join(lines) + "\n")


class Crowd:
    """Replies only once `size` requests are waiting together, and notes who met whom."""

    def __init__(self, size, reply):
        self._barrier, self._reply = threading.Barrier(size, timeout=20), reply
        self._inside = set()
        self.together = []

    def __call__(self, request):
        name = re.search(r"def (\w+)", shown(request))[1]
        self._inside.add(name)
        self._barrier.wait()
        self.together.append(frozenset(self._inside))
        self._barrier.wait()
        self._inside.discard(name)
        return self._reply(request)


def serving(*replies):
    server = ModelServer()
    server.say(*replies)
    return server
