"""Where a run's time and tokens went."""

from orbit_lsp.core.events import Metrics


def timings(metrics: Metrics) -> str:
    skipped = f"; {metrics.skipped_lines} lines skipped" if metrics.skipped_lines else ""
    return (
        f"{metrics.seconds:.1f} s; {metrics.cached_tokens} of {metrics.prompt_tokens} prompt "
        f"tokens cached; {metrics.generated_tokens} generated; "
        f"{metrics.accepted} of {metrics.drafted} drafted tokens accepted{skipped}"
    )


def phases(metrics: Metrics) -> dict[str, float]:
    """Seconds that add up to the run's. Where two phases overlap, the one named first counts."""
    spent = {
        "loading": metrics.load_seconds,
        "reading": metrics.read_seconds,
        "writing": max(0, metrics.decode_seconds - metrics.read_seconds),
        "waiting": metrics.wait_seconds,
        "checks": metrics.check_seconds,
    }
    left = metrics.seconds
    for phase, seconds in spent.items():
        spent[phase] = round(min(seconds, left), 3)
        left = max(0, left - spent[phase])
    return spent | {"orbit": round(left, 3)}
