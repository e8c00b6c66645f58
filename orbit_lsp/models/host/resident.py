"""A loaded model, with what it inherits from earlier hosts and leaves to later ones."""

import contextlib
from dataclasses import astuple, replace

from orbit_lsp.core import folders
from orbit_lsp.models.host.calibration import calibrated, fingerprint, stored_calibration
from orbit_lsp.models.host.decoder import Decoder
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.memory import Memory
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.host.pacing import Lessons, Pacer
from orbit_lsp.models.host.shelf import Shelf


class Resident:
    def __init__(self, options: LoadOptions) -> None:
        self.options = options
        """As they were asked for. Those of `llama` are as it runs."""
        calibration = stored_calibration(options)
        with contextlib.ExitStack() as on_failure:
            self.llama = llama = on_failure.enter_context(Llama(calibrated(options, calibration)))
            key = fingerprint(options.path, astuple(replace(llama.options, prompt_cache_mb=0)))
            self._lessons_file = folders.cache() / "pacing" / f"{key}.json"
            lessons = Lessons()
            with contextlib.suppress(OSError, ValueError):
                lessons = Lessons.model_validate_json(self._lessons_file.read_bytes())
            lessons.costs |= calibration.batch_seconds if calibration else {}
            self.pacer = Pacer(llama.is_recurrent, lessons)
            self.memory = Memory(llama, Shelf(llama, key, options.prompt_cache_mb << 20))
            self.decoder = Decoder(llama, self.pacer, self.memory)
            on_failure.pop_all()

    def settle(self) -> None:
        """For the first idle moment: what the next request would otherwise have to do."""
        with contextlib.suppress(OSError):
            self._lessons_file.parent.mkdir(mode=0o700, exist_ok=True)
            self._lessons_file.write_text(self.pacer.lessons().model_dump_json())
        self.memory.settle()

    def put_away(self) -> None:
        self.settle()
        self.memory.shelve()
