"""A thin, typed handle on llama.cpp's C API: one model and one context."""

import copy
import ctypes
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import llama_cpp
import numpy as np
from numpy.typing import NDArray

from orbit_lsp.core import system
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.models.host.options import LoadOptions, usable_cores
from orbit_lsp.models.host.sight import Sight

# The bindings' own annotations do not match what ctypes accepts.
api: Any = llama_cpp

Logits = NDArray[np.float32]
State = NDArray[np.uint8]

BATCH = 512
LANES = 64
"""Sequences that can branch off the main one, which is number 0."""
PIECE = 2 << 20
"""How many bytes of a state are handled between two looks for an interrupt."""
_PAGE = 4096
_LOG_ERROR = 4
_MOST_THREADS = 16
_BF16 = 30  # The bindings have no name for it.
_CACHE_TYPES = {"f16": api.GGML_TYPE_F16, "bf16": _BF16, "q8_0": api.GGML_TYPE_Q8_0}

_complaints: deque[str] = deque(maxlen=3)


class Interrupted(Exception):
    """`Llama.interrupt` cut a call short."""


def _log(level: int, text: bytes, _: object) -> None:
    if level == _LOG_ERROR:
        _complaints.append(text.decode(errors="replace").strip())


_log_callback = api.llama_log_callback(_log)
api.llama_log_set(_log_callback, None)
api.llama_backend_init()


def build_info() -> dict[str, Any]:
    """What this build of llama.cpp can use."""
    return {
        "gpu": bool(api.llama_supports_gpu_offload()),
        "features": api.llama_print_system_info().decode(),
    }


def quantize(source: Path, target: Path, quantization: str) -> None:
    params = api.llama_model_quantize_default_params()
    params.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{quantization}")
    params.allow_requantize = True
    if api.llama_model_quantize(os.fsencode(source), os.fsencode(target), ctypes.byref(params)):
        raise OrbitError(f"llama.cpp could not write {target}. Is the disk full?")


class Llama:
    def __init__(self, options: LoadOptions) -> None:
        self.options = options = _with_defaults(options)
        params = api.llama_model_default_params()
        params.n_gpu_layers = options.gpu_layers
        params.vocab_only = options.vocabulary_only
        params.use_extra_bufts = options.repack
        _complaints.clear()
        self._context = None
        self._owns_weights = True
        self._model = api.llama_model_load_from_file(os.fsencode(options.path), params)
        if not self._model:
            raise UsageError(
                f"llama.cpp cannot load {options.path} ({'; '.join(_complaints)}). "
                "Download the file again, or choose another model with `orbit model list`."
            )
        self.vocab = api.llama_model_get_vocab(self._model)
        self.vocabulary_size: int = api.llama_vocab_n_tokens(self.vocab)
        if not options.vocabulary_only:
            self._open_context(options)

    def _open_context(self, options: LoadOptions) -> None:
        params = api.llama_context_default_params()
        params.n_ctx = min(options.context_size, api.llama_model_n_ctx_train(self._model))
        params.n_batch = params.n_ubatch = max(BATCH, self.batch_size)
        params.n_threads, params.n_threads_batch = options.threads, options.batch_threads
        if not options.flash_attention:  # Otherwise it is on wherever the device has it.
            params.flash_attn_type = api.LLAMA_FLASH_ATTN_TYPE_DISABLED
        params.type_k = params.type_v = _CACHE_TYPES[options.cache_type or "f16"]
        params.swa_full = True  # Lets a sliding-window model roll back like any other.
        self.is_recurrent: bool = api.llama_model_is_recurrent(
            self._model
        ) or api.llama_model_is_hybrid(self._model)
        if not self.is_recurrent:  # In a unified cache, lanes share what they have in common.
            params.n_seq_max, params.kv_unified = 1 + LANES, True
        _complaints.clear()
        self._context = api.llama_init_from_model(self._model, params)
        if not self._context:
            self.close()
            raise UsageError(
                f"llama.cpp cannot start the model ({'; '.join(_complaints)}). "
                "Lower context_size or gpu_layers, or choose a smaller model."
            )
        self._memory = api.llama_get_memory(self._context)
        self._batch = api.llama_batch_init(params.n_batch, 0, 1)
        for i in range(params.n_batch):
            self._batch.n_seq_id[i] = 1
        self.context_size: int = min(params.n_ctx, api.llama_n_ctx(self._context))
        self.window: int = api.llama_model_n_swa(self._model)
        # llama.cpp asks "abort?" between operations, hundreds of times a token. Asking Python
        # would take the GIL each time, so the callback is C's strlen and the flag its string.
        self._abort = ctypes.create_string_buffer(2)
        strlen = ctypes.cast(system.c_library().strlen, api.ggml_abort_callback)
        api.llama_set_abort_callback(self._context, strlen, self._abort)

    def beside(self, options: LoadOptions) -> Self:
        """Another context on the same weights. It must be closed before this one."""
        other = copy.copy(self)
        other.options, other._context, other._owns_weights = options, None, False
        other._open_context(options)
        return other

    def use_threads(self, single: int, batch: int) -> None:
        self.options = replace(self.options, threads=single, batch_threads=batch)
        api.llama_set_n_threads(self._context, single, batch)

    @property
    def batch_size(self) -> int:
        """How many tokens of a prompt are best read at once."""
        return self.options.batch_size or BATCH

    @property
    def quantization(self) -> str:
        return _quantization(self._model)

    @cached_property
    def sight(self) -> Sight:
        if not (projector := self.options.projector):
            raise UsageError(
                "This model takes no images. Leave the image out, or choose a vision model "
                "and set `projector` to its mmproj file."
            )
        threads = self.options.batch_threads or 1
        return Sight(projector, self._model, self._context, threads, _log_callback)

    def close(self) -> None:
        if sight := vars(self).pop("sight", None):
            sight.close()
        if self._context:
            api.llama_batch_free(self._batch)
            api.llama_free(self._context)
        if self._owns_weights:
            api.llama_model_free(self._model)
        self._context = self._model = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Text

    def tokenize(self, text: str, *, special: bool = False, bare: bool = False) -> list[int]:
        """Some tokenizers put a space before a text. With `bare`, it is taken off again."""
        if bare and text and self.text(self.tokenize("\n")[0]) == " ":
            return self.tokenize(f"\n{text}")[2:]
        data = text.encode(errors="replace")
        tokens = (api.llama_token * (len(data) + 4))()
        count = api.llama_tokenize(self.vocab, data, len(data), tokens, len(tokens), False, special)
        return list(tokens[:count])

    def piece(self, token: int) -> bytes:
        buffer = ctypes.create_string_buffer(1024)
        size = api.llama_token_to_piece(self.vocab, token, buffer, len(buffer), 0, True)
        return ctypes.string_at(buffer, max(size, 0))

    def text(self, token: int) -> str:
        return self.piece(token).decode(errors="replace") if token >= 0 else ""

    def ends_reply(self, token: int) -> bool:
        return bool(api.llama_vocab_is_eog(self.vocab, token))

    @cached_property
    def control_tokens(self) -> list[int]:
        """Those that give a chat its structure. llama.cpp files some of them as user-defined."""

        def is_control(token: int) -> bool:
            attributes = api.llama_vocab_get_attr(self.vocab, token)
            if attributes & api.LLAMA_TOKEN_ATTR_USER_DEFINED:
                return self.piece(token).startswith(b"<|")
            return bool(attributes & api.LLAMA_TOKEN_ATTR_CONTROL)

        return list(filter(is_control, range(self.vocabulary_size)))

    @property
    def bos(self) -> int:
        return int(api.llama_vocab_bos(self.vocab))

    @property
    def eos(self) -> int:
        return int(api.llama_vocab_eos(self.vocab))

    @property
    def gap_marks(self) -> tuple[int, int, int] | None:
        """The tokens before a prefix, a suffix and a middle, if the model can fill one in."""
        finders = api.llama_vocab_fim_pre, api.llama_vocab_fim_suf, api.llama_vocab_fim_mid
        prefix, suffix, middle = (int(find(self.vocab)) for find in finders)
        return (prefix, suffix, middle) if min(prefix, suffix, middle) >= 0 else None

    @property
    def wants_bos(self) -> bool:
        return bool(api.llama_vocab_get_add_bos(self.vocab))

    @property
    def chat_template(self) -> str | None:
        template = api.llama_model_chat_template(self._model, None)
        return template.decode() if template else None

    # Running

    def decode(self, tokens: Sequence[int], position: int, outputs: int) -> Logits:
        """Append `tokens`, and score what follows each of the last `outputs` of them.

        The rows are a view of llama.cpp's buffer, valid until the next call.
        """
        quiet, logits = len(tokens) - outputs, np.empty((0, self.vocabulary_size), np.float32)
        for is_text, run in groupby(enumerate(tokens), lambda pair: pair[1] >= 0):
            if is_text:
                logits = self.decode_lanes([(t, position + i, 0, i >= quiet) for i, t in run])
            elif not all(self.sight.read(token, position + i) for i, token in run):
                raise Interrupted if self._abort.value else OrbitError("The image cannot be read.")
        return logits

    def decode_lanes(self, entries: Sequence[tuple[int, int, int, bool]]) -> Logits:
        """Each entry is a token, its position, its sequence, and whether to score what follows."""
        self.raise_if_interrupted()
        batch = self._batch
        batch.n_tokens = len(entries)
        for i, entry in enumerate(entries):
            batch.token[i], batch.pos[i], batch.seq_id[i][0], batch.logits[i] = entry
        outputs = sum(entry[3] for entry in entries)
        status = api.llama_decode(self._context, batch)
        if status == 2:
            raise Interrupted
        if status:
            raise OrbitError(f"llama.cpp failed to decode ({'; '.join(_complaints)}).")
        if not outputs:
            return np.empty((0, self.vocabulary_size), np.float32)
        logits = api.llama_get_logits(self._context)
        return np.ctypeslib.as_array(logits, (outputs, self.vocabulary_size))

    def interrupt(self, on: bool) -> None:
        """While on, `decode` raises Interrupted, even in mid-batch. Safe from any thread."""
        self._abort.value = b"1" if on else b""

    def raise_if_interrupted(self) -> None:
        if self._abort.value:
            raise Interrupted

    # Memory

    def truncate(self, length: int) -> bool:
        """Forget all but the first `length` tokens, if this kind of model can."""
        if not api.llama_memory_seq_rm(self._memory, 0, length, -1):
            return False
        if self.window and length and not self.is_recurrent:
            # A restored state holds only its last window, which may not reach back far enough.
            oldest: int = api.llama_memory_seq_pos_min(self._memory, 0)
            return 0 <= oldest <= max(0, length - self.window)
        return True

    def open_lane(self, lane: int, length: int) -> None:
        """Start a lane from the main sequence's first `length` tokens. Nothing is copied."""
        api.llama_memory_seq_cp(self._memory, 0, lane, 0, length)

    def close_lane(self, lane: int) -> None:
        api.llama_memory_seq_rm(self._memory, lane, -1, -1)

    def repeat(self, times: int) -> None:
        """Hold the main sequence so many times over. Attention then costs as in a long prompt."""
        state = self.save(recurrent_only=False)
        for _ in range(times - 1):
            api.llama_state_seq_set_data(
                self._context, np.ctypeslib.as_ctypes(state), state.size, 1
            )
            api.llama_memory_seq_cp(self._memory, 1, 0, -1, -1)
            self.close_lane(1)

    def clear(self) -> None:
        api.llama_memory_clear(self._memory, False)

    def state_size(self, *, recurrent_only: bool) -> int:
        return int(api.llama_state_seq_get_size_ext(self._context, 0, int(recurrent_only)))

    def save(self, *, recurrent_only: bool) -> State:
        state = np.empty(self.state_size(recurrent_only=recurrent_only), np.uint8)
        # Getting the pages takes longer than the copy, and unlike the copy it can be interrupted.
        for start in range(0, state.size, PIECE):
            self.raise_if_interrupted()
            state[start : start + PIECE : _PAGE] = 0
        pointer = np.ctypeslib.as_ctypes(state)
        api.llama_state_seq_get_data_ext(self._context, pointer, state.size, 0, int(recurrent_only))
        return state

    def restore(self, state: State, *, recurrent_only: bool) -> bool:
        pointer, flags = np.ctypeslib.as_ctypes(state), int(recurrent_only)
        return bool(api.llama_state_seq_set_data_ext(self._context, pointer, state.size, 0, flags))


def _with_defaults(options: LoadOptions) -> LoadOptions:
    """Fills in what neither the user nor a calibration chose. A calibration starts from these."""
    threads = min(usable_cores(), _MOST_THREADS)
    return replace(
        options,
        threads=options.threads or threads,
        batch_threads=options.batch_threads or options.threads or threads,
        batch_size=options.batch_size or BATCH,
        flash_attention=options.flash_attention is not False,
        cache_type=options.cache_type or "f16",
        repack=not _tiles_beat_repacking(options.path)
        if options.repack is None
        else options.repack,
    )


def _tiles_beat_repacking(path: str) -> bool:
    """A guess at whether to leave the weights as they are in the file.

    llama.cpp repacks them by default, which shuts K-quants out of its tiled kernels. With
    AVX-512 VNNI those read prompts and check drafts at least a third faster.
    """
    features = build_info()["features"]
    if "AVX512_VNNI = 1" not in features or "AMX_INT8 = 1" in features:
        return False
    params = api.llama_model_default_params()
    params.vocab_only = True
    if not (model := api.llama_model_load_from_file(os.fsencode(path), params)):
        return False
    quantization = _quantization(model)
    api.llama_model_free(model)
    return "_K" in quantization


def _quantization(model: Any) -> str:
    """Such as Q4_K_M. Empty if the file does not say."""
    kind = ctypes.create_string_buffer(16)
    api.llama_model_meta_val_str(model, b"general.file_type", kind, len(kind))
    prefix = "LLAMA_FTYPE_MOSTLY_"
    names = (name for name in dir(api) if name.startswith(prefix))
    found = next((name for name in names if b"%d" % getattr(api, name) == kind.value), "")
    return found.removeprefix(prefix)
