"""`[notify]`: where news of runs goes."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from orbit_lsp.core.keys import key_named

Occasion = Literal["progress", "completion", "failure", "approval"]


class NotifySettings(BaseModel, extra="forbid", frozen=True):
    """Where [news of runs](notifications.md) goes."""

    urls: list[str] = Field(default=[], repr=False)
    """Services, beside those in the variable."""
    urls_env: str = "ORBIT_NOTIFY_URLS"
    """The variable or stored key that holds services, with spaces or commas between them."""
    on: list[Occasion] = ["progress", "completion", "failure", "approval"]
    """What to send. `approval` covers questions and proposals that are ready."""
    after: float = Field(default=30, ge=0)
    """A run that ends within this many seconds sends nothing, unless it has sent something already.
    Use 0 for scheduled jobs, so that you hear of one that fails at once."""
    progress_every: float = Field(default=300, gt=0)
    """The fewest seconds between reports of progress. None is sent if nothing has changed."""
    code: bool = False
    """Adds the request, and the question, error, diff or answer, up to 1,500 characters."""
    tunnel: str | None = Field(default=None, pattern=r"^https?://[\w.-]+(:\d+)?/?$")
    """The address of your own tunnel, such as `https://orbit.example.org`."""
    link_minutes: float = Field(default=30, gt=0, le=24 * 60)
    """How long an approval link lasts."""

    @property
    def services(self) -> list[str]:
        """A comma inside one URL, such as between its recipients, does not end it."""
        given = re.split(r"[\s,]+(?=\w+://)", (key_named(self.urls_env) or "").strip())
        return list(dict.fromkeys(filter(None, [*self.urls, *given])))
