"""Finds the fastest way to run a model here, by timing small imitations of an edit.

Each stage races alternatives against the options as they stand: threads, then attention and the
weights' layout, then the batch size. What the user set is in no race. The last race, against
another quantization, ends only in advice.
"""

import contextlib
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import psutil

from orbit_lsp.core import folders
from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.models.host.calibration import Calibration, Choices, Trial
from orbit_lsp.models.host.llama import Llama, Logits, build_info, quantize
from orbit_lsp.models.host.memory import Memory
from orbit_lsp.models.host.options import LoadOptions, usable_cores, usable_processors
from orbit_lsp.models.host.pacing import SIZES
from orbit_lsp.models.host.race import FEWEST_ROUNDS, Runner, race, ratio, wins

OnStep = Callable[[str, float], None]
"""Hears what is being done and how far along that is. It may raise, to cancel."""

_CONTEXT_SIZE = 1792
_ROUNDS = 5
_STAGE_SECONDS = 30
_READING = 128
_LONG_READING = 512
_LARGEST_TO_REQUANTIZE = 5e9
_MARGIN, _LOSSY_MARGIN = 0.03, 0.10
# Merely summing in another order moves a 4-bit model's predictions by about half of this.
_MOST_DRIFT = 0.025
_ATTENTION: dict[str, dict[str, Any]] = {
    "flash attention": {"flash_attention": True, "cache_type": "f16"},
    "plain attention": {"flash_attention": False, "cache_type": "f16"},
    "plain attention, bf16 cache": {"flash_attention": False, "cache_type": "bf16"},
    "flash attention, q8_0 cache": {"flash_attention": True, "cache_type": "q8_0"},
}
_AS_IS = "as it is"


def calibrate(options: LoadOptions, on_step: OnStep) -> Calibration:
    return _Tuner(options, on_step).run()


class _Probe:
    """Reads on through a text of real code, and times each step."""

    def __init__(self, llama: Llama, on_step: Callable[[], None]) -> None:
        self.llama = llama
        self.predictions = np.empty((0, 0), np.float32)
        """The logits of the last draft."""
        self._on_step = on_step
        self._memory = Memory(llama)
        self._text = llama.tokenize(Path(__file__).read_text("utf-8"))

    def start(self) -> None:
        """Have a prompt behind it, so that five edits run about 1,300 tokens deep on average."""
        self.read_anew(_READING, _READING)
        if not self.llama.is_recurrent:
            self.llama.repeat(7)

    def edit(self) -> float:
        """The wait for a typical edit: the unread end of its prompt, 20 tokens and 3 drafts."""
        reading = self.read(_READING)
        single = median(self.check(1) for _ in range(3))
        return reading + 20 * single + 3 * self.check(32)

    def read(self, count: int, batch: int | None = None) -> float:
        tokens, batch, started = self._next(count), batch or count, time.perf_counter()
        self._memory.read(tokens[:-batch], batch)
        self._memory.score(tokens[-batch:], [])  # Asking for logits waits for a GPU.
        return time.perf_counter() - started

    def check(self, size: int) -> float:
        tokens, started = self._next(size), time.perf_counter()
        rows = self._memory.score(tokens[:1], tokens[1:])
        seconds = time.perf_counter() - started
        self.predictions = rows.copy()
        return seconds

    def check_in_place(self, size: int) -> float:
        self._memory.checkpoint()
        seconds = self.check(size)
        self._memory.drop(size)
        return seconds

    def read_anew(self, count: int, batch: int) -> float:
        self._memory.forget()
        return self.read(count, batch)

    def _next(self, count: int) -> list[int]:
        self._on_step()
        return list(islice(cycle(self._text), len(self._memory), len(self._memory) + count))


class _Tuner:
    def __init__(self, options: LoadOptions, on_step: OnStep) -> None:
        self._asked = options
        self._on_step = on_step
        self._step = "Loading the model", 0.0
        self._trials: list[Trial] = []

    def run(self) -> Calibration:
        self._tell()
        with Llama(replace(self._asked, context_size=_CONTEXT_SIZE)) as llama:
            if llama.context_size < _CONTEXT_SIZE:
                raise UsageError(
                    f"This model's context holds {llama.context_size} tokens, and tuning needs "
                    f"{_CONTEXT_SIZE}. It will run with the defaults."
                )
            probe = _Probe(llama, self._tell)
            probe.read(32)  # The first call pages the weights in.
            self._choose_threads(probe)
            options = self._choose_layout(llama)
        # At the user's own context size, so that what is stored is known to load.
        size = max(self._asked.context_size, _CONTEXT_SIZE)
        with Llama(replace(options, context_size=size)) as llama:
            probe = _Probe(llama, self._tell)
            probe.read(32)
            batch, token_seconds = self._choose_batch(probe)
            costs = self._time_drafts(probe)
            advice = self._try_q4_0(probe)
        found = asdict(replace(options, batch_size=batch))
        free = {name: found[name] for name in Choices.model_fields if self._is_free(name)}
        return Calibration(
            choices=Choices(**free),
            prompt_token_seconds=token_seconds,
            batch_seconds=costs,
            trials=self._trials,
            advice=advice,
            measured=time.time(),
        )

    def _choose_threads(self, probe: _Probe) -> None:
        """Single tokens wait for memory and batches for arithmetic, so their counts may differ."""
        if not (usual := probe.llama.options.threads) or not self._is_free("threads"):
            return
        cores = usable_cores()
        others = {cores, cores * 3 // 4, cores // 2, usable_processors()} - {usual, 0}

        def timed(count: int, size: int) -> float:
            probe.llama.use_threads(count, count)
            return min(probe.check_in_place(size) for _ in range(1 if size > 1 else 3))

        def best(size: int, what: str, start: float) -> int:
            counts = {f"{what} on {n} thread{'s' * (n > 1)}": n for n in (usual, *sorted(others))}
            runners = {name: partial(timed, count, size) for name, count in counts.items()}
            times = self._race(runners, "Trying thread counts", start, start + 0.05)
            return counts[self._winner(times)]

        probe.llama.use_threads(best(1, "single tokens", 0), best(32, "batches", 0.05))

    def _choose_layout(self, llama: Llama) -> LoadOptions:
        options = llama.options
        repacking = f"weights {'not ' * bool(options.repack)}repacked"
        with contextlib.ExitStack() as stack:
            llamas = {_AS_IS: llama}
            for name, changes in _ATTENTION.items():
                other = replace(options, **changes)
                is_allowed = all(
                    self._is_free(k) or getattr(options, k) == v for k, v in changes.items()
                )
                if other != options and is_allowed:
                    with contextlib.suppress(UsageError):  # Not every model and device has each.
                        llamas[name] = stack.enter_context(llama.beside(other))
            if self._is_free("repack") and _can_hold_twice(options):
                other = replace(options, repack=not options.repack)
                llamas[repacking] = stack.enter_context(Llama(other))
            probes = {name: _Probe(each, self._tell) for name, each in llamas.items()}
            for probe in probes.values():
                probe.start()
            runners: dict[str, Runner] = {name: probe.edit for name, probe in probes.items()}
            times = self._race(runners, "Trying attention and weight layouts", 0.1, 0.6)

        repack = bool(options.repack)
        if repacked := times.pop(repacking, None):
            repack ^= self._winner({_AS_IS: times[_AS_IS], repacking: repacked}) == repacking
        drifts = {
            name: _drift(probes[_AS_IS].predictions, probes[name].predictions)
            for name in times
            if llamas[name].options.cache_type != options.cache_type
            and len(times[name]) == len(times[_AS_IS])
        }
        lossy = {name for name in times if llamas[name].options.cache_type == "q8_0"}
        return replace(llamas[self._winner(times, drifts, lossy)].options, repack=repack)

    def _choose_batch(self, probe: _Probe) -> tuple[int, float]:
        """With the seconds that a token of a prompt then takes."""
        usual = probe.llama.batch_size
        length = min(usual, _LONG_READING)
        sizes = {f"prompts in batches of {size}": size for size in (usual, 128)}
        if not self._is_free("batch_size"):
            return usual, probe.read_anew(length, length) / length
        runners = {name: partial(probe.read_anew, length, size) for name, size in sizes.items()}
        times = self._race(runners, "Trying batch sizes", 0.6, 0.75, FEWEST_ROUNDS)
        best = self._winner(times)
        return sizes[best], min(times[best]) / length

    def _time_drafts(self, probe: _Probe) -> dict[int, float]:
        rounds = self._rounds("Timing drafts of each length", 0.75, 0.85, 2)
        readings = [[probe.check_in_place(size) for size in SIZES] for _ in rounds]
        return dict(zip(SIZES, np.min(readings, axis=0).tolist(), strict=True))

    def _try_q4_0(self, probe: _Probe) -> str | None:
        """Q4_0 gains from repacking alone, so it is tried only where that wins."""
        options, name = probe.llama.options, "the model at Q4_0"
        source, copy = Path(options.path), folders.cache() / "trial.gguf"
        most = min(_LARGEST_TO_REQUANTIZE, shutil.disk_usage(copy.parent).free / 2)
        is_worth_it = options.repack and probe.llama.quantization != "Q4_0"
        if not (is_worth_it and source.stat().st_size < most and _can_hold_twice(options)):
            return None
        self._step = "Making a Q4_0 copy to time", 0.85
        self._tell()
        try:
            quantize(source, copy, "Q4_0")
            with Llama(replace(options, path=str(copy), context_size=_CONTEXT_SIZE)) as llama:
                other = _Probe(llama, self._tell)
                probe.start()
                other.start()
                runners = {_AS_IS: probe.edit, name: other.edit}
                times = self._race(runners, "Trying Q4_0", 0.9, 1, FEWEST_ROUNDS)
        except OrbitError:  # Not every model can be quantized so.
            return None
        finally:
            copy.unlink(missing_ok=True)
        self._trials.append(Trial(name=name, ratio=ratio(times[name], times[_AS_IS])))
        if not wins(times[name], times[_AS_IS], _LOSSY_MARGIN):
            return None
        return (
            f"A Q4_0 file of this model would edit in {1 - self._trials[-1].ratio:.0%} less time "
            "here, but is less accurate. To use one: orbit model pull OWNER/REPOSITORY:FILE.gguf"
        )

    def _winner(
        self,
        times: Mapping[str, list[float]],
        drifts: Mapping[str, float] = {},
        lossy: set[str] | frozenset[str] = frozenset(),
    ) -> str:
        """The first holds its place until another clearly beats it."""
        first, *rivals = times
        holder = first
        for name in rivals:
            margin = _LOSSY_MARGIN if name in lossy else _MARGIN
            if wins(times[name], times[holder], margin) and drifts.get(name, 0) <= _MOST_DRIFT:
                holder = name
        self._trials += [
            Trial(
                name=name,
                ratio=ratio(times[name], times[first]),
                drift=drifts.get(name),
                chosen=name == holder,
            )
            for name in rivals
        ]
        return holder

    def _race(
        self,
        runners: Mapping[str, Runner],
        message: str,
        start: float,
        end: float,
        most: int = _ROUNDS,
    ) -> dict[str, list[float]]:
        return race(runners, self._rounds(message, start, end, most), most)

    def _rounds(self, message: str, start: float, end: float, most: int) -> Iterator[int]:
        """A slow machine gets fewer."""
        deadline = time.monotonic() + _STAGE_SECONDS
        for number in range(most):
            if number >= FEWEST_ROUNDS and time.monotonic() > deadline:
                return
            self._step = message, start + (end - start) * number / most
            yield number

    def _tell(self) -> None:
        self._on_step(*self._step)

    def _is_free(self, name: str) -> bool:
        return getattr(self._asked, name) is None


def _can_hold_twice(options: LoadOptions) -> bool:
    """Repacking is for the CPU alone, and trying it takes a second copy of the weights."""
    is_on_gpu = build_info()["gpu"] and options.gpu_layers != 0
    room: int = psutil.virtual_memory().available
    return not is_on_gpu and room > 2 * Path(options.path).stat().st_size + (2 << 30)


def _drift(ours: Logits, theirs: Logits) -> float:
    """The mean KL divergence between two sets of predictions."""
    p, q = (rows - np.logaddexp.reduce(rows, 1, keepdims=True) for rows in (ours, theirs))
    return float((np.exp(p) * (p - q)).sum(1).mean())
