"""A scripted ACP agent, on the bare wire so that it starts fast and can break the rules.

Its argument is a list of scripts, as JSON. Each visit follows the next, and the last one stays.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


class Script:
    """The settings for such an agent, and the diary of what it met."""

    def __init__(self, folder, *visits, **settings):
        self._diary = folder / f"diary-{id(self)}.jsonl"
        command = [sys.executable, "-I", __file__, json.dumps(visits), str(self._diary)]
        self.settings = {"command": command, **settings}

    def met(self, kind):
        lines = self._diary.read_text().splitlines() if self._diary.exists() else []
        return [entry[kind] for entry in map(json.loads, lines) if kind in entry]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def call(method, **params):
    send(id="call", method=method, params={"sessionId": "s", **params})
    reply = json.loads(sys.stdin.readline())
    return reply.get("result", reply.get("error"))


def note(**entry):
    with open(sys.argv[2], "a") as diary:  # noqa: PTH123
        print(json.dumps(entry), file=diary)


def step(kind, *rest):
    """Returns the reply that ends the turn, if this step does."""
    match kind, rest:
        case "write", [path, text]:
            note(write=call("fs/write_text_file", path=str(Path.cwd() / path), content=text))
        case "read", [path, *lines]:
            window = dict(zip(("line", "limit"), lines, strict=False))
            note(read=call("fs/read_text_file", path=str(Path.cwd() / path), **window))
        case "shell", [command]:
            note(shell=subprocess.run(command, shell=True, stdout=-1, text=True).stdout)
        case "spawn", [command]:
            subprocess.Popen(command, shell=True)
        case "ask", [tool]:
            kinds = ("allow_always", "allow_once", "reject_once")
            options = [{"optionId": name, "name": name, "kind": name} for name in kinds]
            tool = {"toolCallId": "t", **tool}
            outcome = call("session/request_permission", toolCall=tool, options=options)["outcome"]
            note(ask=outcome.get("optionId"))
            if outcome.get("optionId") != "allow_once":
                return {"result": {"stopReason": "end_turn"}}
        case "update", [update]:
            send(method="session/update", params={"sessionId": "s", "update": update})
        case "say", [text]:
            content = {"type": "text", "text": text}
            step("update", {"sessionUpdate": "agent_message_chunk", "content": content})
        case "end", [result]:
            return {"result": {"stopReason": "end_turn", **result}}
        case "fail", [code, message]:
            return {"error": {"code": code, "message": message}}
        case "exit", [words]:
            sys.exit(words)
        case "hang", []:
            note(hang=True)
            time.sleep(120)
    return None


def main():
    visits, diary = json.loads(sys.argv[1]), Path(sys.argv[2])
    number = diary.read_text().count('{"prompt"') if diary.exists() else 0
    modes = {"currentModeId": "bold", "availableModes": [{"id": "asking", "name": "Asking"}]}
    for request in map(json.loads, sys.stdin):
        method, reply = request.get("method"), {"result": {}}
        if method == "initialize":
            note(env=dict(os.environ), beside=os.listdir())  # noqa: PTH208
            reply = {"result": {"protocolVersion": 1}}
        elif method == "session/new":
            os.chdir(request["params"]["cwd"])
            note(cwd=str(Path.cwd()))
            reply = {"result": {"sessionId": "s", "modes": modes}}
        elif method == "session/set_mode":
            note(mode=request["params"]["modeId"])
        elif method == "session/prompt":
            note(prompt=request["params"]["prompt"][0]["text"])
            ends = filter(None, (step(*item) for item in visits[min(number, len(visits) - 1)]))
            reply = next(ends, {"result": {"stopReason": "end_turn"}})
        if method and "id" in request:
            send(id=request["id"], **reply)


if __name__ == "__main__":
    main()
