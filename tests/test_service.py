"""Who pays when a shared process crashes."""

import asyncio
import sys

import pytest

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.service import Service
from tests.support.editing import until

FRAGILE = """
import asyncio, os, pathlib, sys
from orbit_lsp.core.service import Service

asked, crashes, answered = (pathlib.Path(sys.argv[1], n) for n in ("asked", "crashes", "answered"))

class Fragile:
    has_company = False

    async def crash(self, *_):
        asked.touch()
        while not (self.has_company or answered.exists()):
            await asyncio.sleep(0.01)
        crashes.write_text(crashes.read_text() + "x")
        os._exit(1)

    async def wait(self, *_):
        if len(crashes.read_text()) < 2:
            self.has_company = True
            await asyncio.Future()
        answered.touch()
        return "answered"

Service("fragile", "service", []).serve(Fragile, 5)
"""


@pytest.fixture
def service(tmp_path):
    (tmp_path / "crashes").touch()
    return Service("fragile", "service", [sys.executable, "-c", FRAGILE, str(tmp_path)])


async def test_a_call_outlives_another_that_crashes_the_service_twice(service, tmp_path):
    fatal = asyncio.create_task(service.call("crash"))
    await until((tmp_path / "asked").exists)
    assert await service.call("wait") == "answered"
    with pytest.raises(OrbitError, match="stopped during the request"):
        await fatal


async def test_a_call_that_is_alone_crashes_it_only_twice(service, tmp_path):
    (tmp_path / "answered").touch()
    with pytest.raises(OrbitError, match="stopped during the request"):
        await service.call("crash")
    assert (tmp_path / "crashes").read_text() == "xx"
