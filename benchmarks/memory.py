"""Whether one run changes the next: `python benchmarks/memory.py`.

Each case makes the same request twice on a fresh project, with and without memory, after something
has been taught. Use an ORBIT_HOME of its own.
"""

import asyncio
import tempfile
from pathlib import Path

from orbit_lsp import Orbit

CODE = {
    "mean": "def mean(values):\n    return sum(values) / len(values)\n",
    "first": "def first(values):\n    return values[0]\n",
    "spread": "def spread(values):\n    return max(values) - min(values)\n",
    "middle": "def middle(values):\n    return sorted(values)[len(values) // 2]\n",
}
GUARD = "Handle an empty list"


async def by_rule(orbit: Orbit, _: str) -> None:
    orbit.memory.add("For bad input, always raise LookupError.")


async def by_refining(orbit: Orbit, _: str) -> None:
    await orbit.refine("Raise LookupError there", await orbit.edit("a.py::mean", GUARD))


async def by_undoing(orbit: Orbit, target: str) -> None:
    await orbit.undo(await orbit.apply(await orbit.edit(target, GUARD)))


async def main() -> None:
    for teach in (by_rule, by_refining, by_undoing):
        changed = followed = 0
        for name in list(CODE)[1:]:
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "a.py").write_text("\n\n".join(CODE.values()))
                async with Orbit(folder) as orbit:
                    await teach(orbit, target := f"a.py::{name}")
                    after = (await orbit.edit(target, GUARD)).diff or ""
                    orbit.configure(memory_budget=0)
                    before = (await orbit.edit(target, GUARD)).diff or ""
                changed += after not in ("", before)
                followed += "LookupError" in after and "LookupError" not in before
        print(f"{teach.__name__}: {changed} of 3 edits changed, {followed} to raise LookupError")


if __name__ == "__main__":
    asyncio.run(main())
