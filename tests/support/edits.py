"""A function to edit, and ways to edit it."""

from pathlib import Path

from orbit_lsp.workers.focus import Focus
from orbit_lsp.workspace.snapshot import Snapshot
from orbit_lsp.workspace.targets import find_region

SYNC = '''\
def sync(store, names):
    """Copies each name to the store.

    It gives up with a TimeoutError.
    """
    started = clock()
    done = []
    store.open()
    notify("begun")
    for name in names:
        payload = fetch(name, tries=3)
        store.put(name, payload)
        done.append(name)
    if clock() - started > 60:
        raise TimeoutError("too slow")
    store.flush()
    report = summarise(done)
    archive(fetch(report))
    store.close()
    return report
'''


def focus_on(instruction, text=SYNC, is_small=True, target="a.py:1"):
    region = find_region(Snapshot(Path("/nowhere"), {target.partition(":")[0]: text}), target)
    return Focus(text, region, instruction, is_small=is_small), region


async def applied(project, orbit, instruction):
    result = await orbit.edit("a.py:1", instruction, check=False)
    assert result.error is None
    await orbit.apply(result)
    return project.read("a.py")
