"""Asks Linux which folders were written to.

The kernel queues an event before the write that caused it returns, and the queue is read at the
moment of asking, so no save can slip past. Notifiers that deliver on a thread of their own, as
those of other systems do, cannot promise that.
"""

import contextlib
import errno
import sys
from pathlib import Path

import psutil

# A file system on a network or shared with a virtual machine changes without the kernel's help.
_LOCAL = frozenset({"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay"})


class Watcher:
    def __init__(self, root: Path) -> None:
        from inotify_simple import INotify, flags

        self._root = root
        self._kernel = INotify()
        self._folders: dict[int, str] = {}
        self._writes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB | flags.CREATE | flags.DELETE
        self._writes |= flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF | flags.DELETE_SELF
        self._losses = flags.Q_OVERFLOW | flags.IGNORED | flags.MOVE_SELF | flags.UNMOUNT
        # A folder that is made again or unlocked has no watch, though its name is the same.
        self._losses |= flags.ISDIR

    def watch(self, folder: str) -> bool:
        """False if the user's allowance of watches is spent."""
        try:
            self._folders[self._kernel.add_watch(f"{self._root}/{folder}", self._writes)] = folder
        except OSError as error:  # A folder that is gone or locked shows as such in its parent.
            return error.errno in (errno.ENOENT, errno.ENOTDIR, errno.EACCES)
        return True

    def touched(self) -> set[str] | None:
        """The folders written to since the last call. None if that is not known for certain."""
        events = self._kernel.read(timeout=0)
        if any(event.mask & self._losses for event in events) or not self._folders:
            self._folders.clear()
            return None
        return {self._folders[event.wd] for event in events if event.wd in self._folders}

    def close(self) -> None:
        self._kernel.close()


def open_watcher(root: Path) -> Watcher | None:
    """None where the kernel cannot be relied on."""
    if sys.platform == "linux":
        mounts = {
            Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)
        }
        holder = next((mounts[folder] for folder in (root, *root.parents) if folder in mounts), "")
        inside = [kind for folder, kind in mounts.items() if folder.is_relative_to(root)]
        if _LOCAL.issuperset([holder, *inside]):
            with contextlib.suppress(OSError):
                return Watcher(root)
    return None
