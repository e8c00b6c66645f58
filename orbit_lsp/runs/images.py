"""Takes a copy of each image that a question comes with, so that a follow-up still has it."""

import hashlib
from pathlib import Path

from orbit_lsp.core import folders
from orbit_lsp.core.errors import UsageError

MAX_IMAGES = 8
MAX_IMAGE_BYTES = 20_000_000
_SIGNATURES = {b"\x89PNG": ".png", b"\xff\xd8\xff": ".jpg", b"GIF8": ".gif"}


def images_folder(root: Path) -> Path:
    return folders.data() / "images" / folders.short_hash(root)


def keep_images(names: list[Path], root: Path) -> list[str]:
    if len(names) > MAX_IMAGES:
        raise UsageError(f"A question can have up to {MAX_IMAGES} images.")
    return [_kept(name, images_folder(root)) for name in names]


def _kept(file: Path, folder: Path) -> str:
    try:
        if not file.is_file() or file.stat().st_size > MAX_IMAGE_BYTES:
            raise UsageError(f"{file} is no file of up to {MAX_IMAGE_BYTES:,} bytes.")
        data = file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    suffix = next((end for start, end in _SIGNATURES.items() if data.startswith(start)), None)
    if not suffix:
        raise UsageError(f"{file} is no PNG, JPEG or GIF image. Convert it to one.")
    copy = folder / (hashlib.sha256(data).hexdigest()[:24] + suffix)
    folder.mkdir(parents=True, exist_ok=True)
    copy.write_bytes(data)
    return str(copy)
