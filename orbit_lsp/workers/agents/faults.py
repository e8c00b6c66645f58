"""From how an agent failed to the cause, which decides who takes over, and the next step."""

import re

from orbit_lsp.core.errors import Cause, OrbitError, UsageError
from orbit_lsp.workers.agents.process import AgentProcess

_CODES: dict[int, Cause] = {
    -32000: "no access",
    -32003: "quota",
    -32004: "rate limit",
    429: "rate limit",
}
# Most agents pass on their provider's error as text, under one code for everything.
_WORDS: dict[Cause, str] = {
    "quota": r"quota.{0,20}(exceeded|exhausted)|(exceeded|exhausted|insufficient).{0,20}quota"
    r"|credit balance|usage limit",
    "rate limit": r"rate.?limit(ed|_error|.?exceeded| reached)|too many requests|overloaded",
    "overflow": r"context.(length|window|size)|prompt is too long",
    "no access": r"authentication.(required|failed|error)|not (logged|signed) in|unauthorized"
    r"|(invalid|incorrect|missing).{0,8}api.key|api.key.{0,8}(not valid|invalid|missing|expired)",
}
_CURES: dict[Cause, str] = {
    "quota": "Add credit, or list another worker.",
    "rate limit": "Try again later.",
    "overflow": "Give it a smaller task.",
    "stall": "If it needs longer, raise agents.{name}.stall_timeout. Its log is {log}.",
}
STOPS: dict[str, tuple[Cause, str]] = {
    "max_tokens": ("overflow", "ran out of tokens"),
    "max_turn_requests": ("overflow", "ran out of turns"),
    "refusal": ("bad output", "refused the task"),
    "cancelled": ("bad output", "gave up"),
}


def cause_in(text: str, code: int = 0) -> Cause | None:
    """Some agents also give the code for a sign-in to any error of their own, so words win."""
    found = (cause for cause, words in _WORDS.items() if re.search(words, text, re.I))
    return "quota" if code == -32003 else next(found, _CODES.get(code))


def fault(agent: AgentProcess, cause: Cause, what: str, said: str = "") -> OrbitError:
    """`what` completes "The agent ..."."""
    said = " ".join(agent.without_keys(said).split())[:300].rstrip(".")
    start = f"{agent.name} {what}{f': {said}' * bool(said)}."
    if cause == "no access":
        return UsageError(f"{start} {agent.settings.how_to_sign_in(agent.name)}", cause)
    cure = _CURES.get(cause, "Its log is {log}.").format(name=agent.name, log=agent.log)
    return OrbitError(f"{start} {cure}", cause)
