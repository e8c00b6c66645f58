"""Images, for a model that has a projector file.

In a prompt, a picture stands as a run of negative tokens, one for each position that it takes. The
first is made from the picture's name, so the cache can tell pictures apart as it does text.
"""

import ctypes
import os
import zlib
from typing import Any

from orbit_lsp.core.errors import OrbitError, UsageError

_FILLER = -2
_TEXT_CHUNK = 0
_BATCH = 512
_PICTURES_KEPT = 16


class Sight:
    def __init__(self, projector: str, model: Any, context: Any, threads: int, log: Any) -> None:
        try:
            from llama_cpp import mtmd_cpp
        except (OSError, RuntimeError):
            raise UsageError(
                "This build of llama-cpp-python has no support for images. "
                "Install it again, without -DLLAVA_BUILD=OFF."
            ) from None
        self._api: Any = mtmd_cpp
        self._api.mtmd_helper_log_set(log, None)
        params = self._api.mtmd_context_params_default()
        params.n_threads, params.print_timings, params.warmup = threads, False, False
        self._vision = self._api.mtmd_init_from_file(os.fsencode(projector), model, params)
        if not self._vision:
            raise UsageError(f"{projector} is no projector for this model. Check that setting.")
        self._context = context
        self._pictures: dict[str, tuple[Any, list[int]]] = {}
        self._chunks: dict[int, Any] = {}

    def tokens(self, file: str) -> list[int]:
        """The picture, within whatever marks this model puts around one."""
        is_known = file in self._pictures
        self._pictures[file] = self._pictures.pop(file) if is_known else self._split(file)
        if len(self._pictures) > _PICTURES_KEPT:
            chunks, tokens = self._pictures.pop(next(iter(self._pictures)))
            self._chunks = {key: chunk for key, chunk in self._chunks.items() if key not in tokens}
            self._api.mtmd_input_chunks_free(chunks)
        return self._pictures[file][1]

    def read(self, token: int, position: int) -> bool:
        """A picture's first token stands for all of it. False if the model did not take it."""
        if token == _FILLER:
            return True
        if token not in self._chunks:
            raise OrbitError("The conversation has too many images. Start a new one.")
        after = ctypes.c_int32()
        return not self._api.mtmd_helper_eval_chunk_single(
            *(self._vision, self._context, self._chunks[token], position, 0, _BATCH, False),
            ctypes.byref(after),
        )

    def close(self) -> None:
        for chunks, _ in self._pictures.values():
            self._api.mtmd_input_chunks_free(chunks)
        self._api.mtmd_free(self._vision)

    def _split(self, file: str) -> tuple[Any, list[int]]:
        api = self._api
        if not (
            bitmap := api.mtmd_helper_bitmap_init_from_file(self._vision, os.fsencode(file), False)
        ):
            raise UsageError("An image is damaged or gone. Save it again, and ask anew.")
        marker, chunks = api.mtmd_default_marker(), api.mtmd_input_chunks_init()
        text = api.mtmd_input_text(marker, len(marker), False, True)
        bitmaps = (api.mtmd_bitmap_p_ctypes * 1)(bitmap)
        failed = api.mtmd_tokenize(self._vision, chunks, ctypes.byref(text), bitmaps, 1)
        api.mtmd_bitmap_free(bitmap)
        if failed:
            api.mtmd_input_chunks_free(chunks)
            raise UsageError("The projector cannot take this image. Try a smaller one.")
        tokens: list[int] = []
        for number in range(api.mtmd_input_chunks_size(chunks)):
            chunk = api.mtmd_input_chunks_get(chunks, number)
            if api.mtmd_input_chunk_get_type(chunk) == _TEXT_CHUNK:
                count = ctypes.c_size_t()
                found = api.mtmd_input_chunk_get_tokens_text(chunk, ctypes.byref(count))
                tokens += found[: count.value]
            else:
                key = _FILLER - 1 - zlib.crc32(os.fsencode(f"{file} {number}"))
                self._chunks[key] = chunk
                tokens += [key] + [_FILLER] * (api.mtmd_input_chunk_get_n_pos(chunk) - 1)
        return chunks, tokens
