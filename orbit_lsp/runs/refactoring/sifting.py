"""Finds the independent sites that break the check, so that the others can stand."""

import asyncio
from collections.abc import Callable

from orbit_lsp.checks.judge import Judge
from orbit_lsp.core.change import Change
from orbit_lsp.core.events import Check, Emit, Progress
from orbit_lsp.workers.exact.codebase import Finding


class Sieve:
    """Halves the sites until one is left. That takes about log n runs for each that is at fault."""

    def __init__(
        self, judge: Judge, change_of: Callable[[list[Finding]], Change], emit: Emit
    ) -> None:
        self._judge, self._change_of, self._emit = judge, change_of, emit

    async def culprits(self, findings: list[Finding], check: Check) -> list[Finding]:
        """`check` is what all of them together failed. Empty if the fault lies elsewhere."""
        is_narrow = bool(check.failures) and check.command == self._judge.commands.tests
        is_narrow = is_narrow and await self._fails(findings, check, is_narrow=True)

        async def search(sound: list[Finding], suspects: list[Finding]) -> list[Finding]:
            """`sound` pass, but not with `suspects` beside them."""
            if len(suspects) == 1:
                return suspects
            self._emit(Progress(f"Looking among {len(suspects)} sites for what breaks the check"))
            first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            if not await self._fails(sound + first, check, is_narrow=is_narrow):
                return await search(sound + first, second)
            found = await search(sound, first)
            sound = sound + [finding for finding in first if finding not in found]
            is_left = await self._fails(sound + second, check, is_narrow=is_narrow)
            return found + (await search(sound, second) if is_left else [])

        return (
            [] if await self._fails([], check, is_narrow=is_narrow) else await search([], findings)
        )

    async def _fails(self, findings: list[Finding], check: Check, *, is_narrow: bool) -> bool:
        """A narrow run has only the tests that failed."""
        if not (change := await asyncio.to_thread(self._change_of, findings)):
            return False
        if not is_narrow:
            return (await self._judge.weigh(change)).verdict == "failed"
        after = await self._judge.runner.run(
            check.command or "", change, "sifting", only=check.failures
        )
        return bool(after.failures.keys() - set(check.old_failures)) or not (
            after.is_green or after.failures
        )
