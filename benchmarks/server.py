"""Times the language server beside an empty pygls server: `python benchmarks/server.py FOLDER`.

FOLDER is a Python project large enough to keep the indexer busy. A model must be set up, and the
embedder downloaded. Nothing in FOLDER is changed.
"""

import asyncio
import itertools
import statistics
import sys
import time
from pathlib import Path

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient

from orbit_lsp.models.host.client import host_service

ORBIT = [str(Path(sys.executable).with_name("orbit")), "lsp"]
EMPTY = [
    sys.executable,
    "-c",
    "from pygls.lsp.server import LanguageServer as S; S('', '').start_io()",
]
STARTS = 15
CANCELS = 6
BUSY_SECONDS = 60


async def start(command: list[str], folder: Path) -> tuple[LanguageClient, float]:
    client = LanguageClient("benchmark", "1")
    client.feature(types.WINDOW_SHOW_MESSAGE)(lambda params: print(params.message))
    started = time.perf_counter()
    await client.start_io(*command)
    await client.initialize_async(
        types.InitializeParams(types.ClientCapabilities(), root_uri=folder.as_uri())
    )
    return client, time.perf_counter() - started


async def stop(client: LanguageClient) -> None:
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()


async def execute(client: LanguageClient, name: str, **argument: object) -> object:
    return await client.workspace_execute_command_async(
        types.ExecuteCommandParams(f"orbit.{name}", [argument])
    )


def lines(first: int, last: int) -> types.Range:
    return types.Range(types.Position(first, 0), types.Position(last, 0))


async def time_start_up(folder: Path) -> None:
    seconds: list[list[float]] = [[], []]
    for _ in range(STARTS):
        for readings, command in zip(seconds, (ORBIT, EMPTY), strict=True):
            client, taken = await start(command, folder)
            readings.append(taken)
            await stop(client)
    ours, empty = map(statistics.median, seconds)
    print(
        f"initialize: {ours * 1000:.0f} ms, empty server {empty * 1000:.0f} ms, {ours / empty:.2f}x"
    )


async def time_code_actions(client: LanguageClient, uri: str) -> None:
    async def keep_asking() -> None:
        for first in itertools.count(0, 20):
            await execute(client, "explain", uri=uri, range=lines(first, first + 20), wait=True)
            await asyncio.sleep(4)  # The indexer's turn.

    asking = asyncio.create_task(keep_asking())
    readings = []
    deadline = time.monotonic() + BUSY_SECONDS
    while (started := time.monotonic()) < deadline:
        at = lines(len(readings) % 200, len(readings) % 200)
        params = types.CodeActionParams(
            types.TextDocumentIdentifier(uri), at, types.CodeActionContext([])
        )
        await client.text_document_code_action_async(params)
        readings.append((time.monotonic() - started) * 1000)
        await asyncio.sleep(0.02)
    await execute(client, "cancel")
    await asyncio.sleep(1)
    asking.cancel()
    cuts = statistics.quantiles(readings, n=100)
    print(
        f"{len(readings)} code actions: p50 {cuts[49]:.1f}, "
        f"p99 {cuts[98]:.1f}, most {max(readings):.1f} ms"
    )


async def time_cancels(client: LanguageClient, uri: str) -> None:
    async def until_busy(wanted: bool) -> None:
        while (await host_service().call("status"))["busy"] != wanted:
            await asyncio.sleep(0.005)

    for number in range(CANCELS):
        # A long region is still being read after two seconds, and a short one is being answered.
        first, length, phase = 300 + 40 * number, *((150, "prompt"), (5, "reply"))[number % 2]
        await execute(client, "explain", uri=uri, range=lines(first, first + length))
        await until_busy(True)
        await asyncio.sleep(2 + number % 2)
        started = time.perf_counter()
        await execute(client, "cancel")
        await until_busy(False)
        print(f"cancel in the {phase}: free after {(time.perf_counter() - started) * 1000:.0f} ms")


async def main(folder: Path) -> None:
    await time_start_up(folder)
    client, _ = await start(ORBIT, folder)
    (server,) = psutil.Process().children()
    client.initialized(types.InitializedParams())
    file = max(folder.rglob("*.py"), key=lambda file: file.stat().st_size)
    item = types.TextDocumentItem(file.as_uri(), "python", 1, file.read_text())
    client.text_document_did_open(types.DidOpenTextDocumentParams(item))
    await time_code_actions(client, item.uri)
    await time_cancels(client, item.uri)
    heavy = {name for name in ("torch", "llama") for m in server.memory_maps() if name in m.path}
    print(f"memory: {server.memory_info().rss / 1e6:.0f} MB; heavy libraries: {heavy or 'none'}")
    await stop(client)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]).resolve()))
