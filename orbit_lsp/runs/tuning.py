"""Has the host calibrate the embedded model, and puts a calibration into words."""

import time
from dataclasses import asdict

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.events import Emit, Progress
from orbit_lsp.core.settings import Settings
from orbit_lsp.models.choice import model_file
from orbit_lsp.models.host.calibration import Calibration, Choices, calibrated, stored_calibration
from orbit_lsp.models.host.client import host_service, load_options

INVITATION = "Run `orbit tune` to fit the model to this machine. It takes a minute or two."
_SHOWN = ((1, "a new one"), (32, "a draft of 32"))


async def tune(settings: Settings, emit: Emit) -> Calibration:
    if settings.base_url:
        raise UsageError(
            "The model is a server's, and only one that Orbit runs itself can be tuned. "
            "Choose a profile that has no base_url."
        )
    if not (file := model_file(settings)):
        raise UsageError("There is no model to tune yet. Run `orbit model pull`.")
    params = {"options": asdict(load_options(file, settings))}
    await host_service().call("tune", params, lambda step: emit(Progress(*step)))
    if not (calibration := calibration_in_use(settings)):
        raise UsageError(
            "The model host was started with other processors or another build of llama.cpp than "
            "this command has. Run `orbit stop`, and tune again."
        )
    return calibration


def calibration_in_use(settings: Settings) -> Calibration | None:
    """With the user's settings in place of the choices that they outrank."""
    if settings.base_url or not (file := model_file(settings)):
        return None
    options = load_options(file, settings)
    if not (calibration := stored_calibration(options)):
        return None
    choices = Choices(**asdict(calibrated(options, calibration)))
    return calibration.model_copy(update={"choices": choices})


def summary_of(calibration: Calibration) -> list[str]:
    choices, costs = calibration.choices, calibration.batch_seconds
    chosen = [f"{name} {str(value).lower()}" for name, value in choices if value is not None]
    day = time.strftime("%Y-%m-%d", time.localtime(calibration.measured))
    speed = f"{calibration.prompt_token_seconds * 1000:.3g} ms a prompt token"
    speed += "".join(
        f", {costs[size] * 1000:.3g} ms {what}" for size, what in _SHOWN if size in costs
    )
    return [", ".join(chosen), f"{speed} (measured on {day})"]
