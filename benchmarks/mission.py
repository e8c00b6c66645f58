"""Missions under stress. Use an ORBIT_HOME of its own.

python benchmarks/mission.py slots
    Twelve independent tasks on a server that takes two seconds a reply, with one slot and four.
python benchmarks/mission.py relay HUMANIZE LLAMA_SERVER GGUF
    mission.toml on a real llama-server, which is killed in the middle of the fourth task.
python benchmarks/mission.py resume HUMANIZE LLAMA_SERVER GGUF
    The same mission whole, and then with Orbit killed after each task and resumed. The server
    caches no prompts here, as that is what makes its replies repeatable.
"""

import asyncio
import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from orbit_lsp import Orbit
from orbit_lsp.core.events import Progress, Stepped
from orbit_lsp.core.graph import draw

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support import missions

PLAN = Path(__file__).with_suffix(".toml")
SUITE = "python -m pytest -q -p no:asyncio tests/test_lists.py tests/test_number.py"
LATENCY = 2.0


async def slots() -> None:
    def slow(request):
        time.sleep(LATENCY)
        return missions.returning(1)(request)

    server, names = missions.serving(slow), [f"m{number}" for number in range(12)]
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            Path(folder, f"{name}.py").write_text(f"def {name}():\n    return 0\n")
        for checked in (False, True):
            plan, seconds = missions.plan(*(missions.task(n, checked) for n in names)), []
            for count in (1, 1, 4):  # The first run starts the indexer.
                server.pages["/props"] = {"default_generation_settings": {}, "total_slots": count}
                async with Orbit(folder, base_url=server.url) as orbit:
                    result = await orbit.refactor(
                        plan=plan if seconds else missions.plan(missions.task("m0"))
                    )
                assert len(result.files) == (12 if seconds else 1), result.error
                seconds.append(result.metrics.seconds)
            _, one, four = seconds
            print(f"checks: {checked}; one slot {one:.1f} s, four {four:.1f} s: {one / four:.2f}x")


@contextlib.contextmanager
def llama_server(program: str, gguf: str, *flags: str):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [program, "-m", gguf, "--port", str(port), "-c", "4096", "-np", "1", *flags]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        yield server, f"http://127.0.0.1:{port}"
    finally:
        server.kill()


async def relay(root: str, program: str, gguf: str) -> None:
    starts, done = Counter(), set()
    with llama_server(program, gguf) as (server, url):
        profiles = {"server": {"base_url": url, "ready_timeout": 60}, "local": {"model": gguf}}
        async with Orbit(root, profiles=profiles, workers=list(profiles)) as orbit:
            run = orbit.refactor(plan=PLAN.read_text(), check=SUITE)
            async for event in run:
                if isinstance(event, Stepped) and event.task.state == "done":
                    done.add(event.task.id)
                elif isinstance(event, Stepped) and event.task.state == "running":
                    starts[event.task.id] += event.task.id in done
                elif isinstance(event, Progress) and len(done) == 3 and event.fraction:
                    server.kill()
            result = await run
    print(draw(result.tasks), *result.decisions, result.summary, result.check.summary, sep="\n")
    print(f"{result.metrics.seconds:.0f} s; finished tasks started again: {starts.total()}")


async def resume(root: str, program: str, gguf: str) -> None:
    with (
        llama_server(program, gguf, "--no-cache-prompt") as (_, url),
        tempfile.NamedTemporaryFile("w") as config,
    ):
        print(f'base_url = "{url}"\nready_timeout = 60', file=config, flush=True)
        await _resume(root, config.name)


async def _resume(root: str, config: str) -> None:
    orbit = [sys.executable, "-m", "orbit_lsp"]
    options = ["-C", root, "--config", config, "--check", SUITE, "--json"]
    start, go_on = [*orbit, "refactor", "--plan", str(PLAN)], [*orbit, "runs", "resume"]
    async with Orbit(root) as watcher:
        await watcher.memory.forget_all()
        whole = json.loads(subprocess.run([*start, *options], capture_output=True).stdout)
        await watcher.memory.forget_all()
        kills = 0
        while True:
            command = [*(go_on if kills else start), *options]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            while process.poll() is None:
                (record,) = watcher.history.recent(1)
                done = sum(task.state == "done" for task in record.result.tasks)
                if record.owner == process.pid and done > kills:
                    process.kill()
                    kills = done
                time.sleep(0.05)
            if process.returncode >= 0:
                break
    resumed = json.loads(process.stdout.read())
    tokens = [result["metrics"]["generated_tokens"] for result in (whole, resumed)]
    print(f"{kills} kills; same diff: {whole['diff'] == resumed['diff']}; generated: {tokens}")
    print(whole["summary"], resumed["verdict"])


if __name__ == "__main__":
    job, *arguments = sys.argv[1:]
    if arguments:
        os.environ["PYTHONPATH"] = str(Path(arguments[0], "src").resolve())
    asyncio.run({"slots": slots, "relay": relay, "resume": resume}[job](*arguments))
