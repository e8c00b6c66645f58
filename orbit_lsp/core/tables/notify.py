"""`[notify]`: where news of runs goes."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from orbit_lsp.core.keys import key_named

Occasion = Literal["progress", "completion", "failure", "approval"]


class NotifySettings(BaseModel, extra="forbid", frozen=True):
    urls: list[str] = Field(default=[], repr=False)
    urls_env: str = "ORBIT_NOTIFY_URLS"
    on: list[Occasion] = ["progress", "completion", "failure", "approval"]
    after: float = Field(default=30, ge=0)
    """A run that ends sooner, and has asked nothing, sends nothing."""
    progress_every: float = Field(default=300, gt=0)
    code: bool = False
    tunnel: str | None = Field(default=None, pattern=r"^https?://[\w.-]+(:\d+)?/?$")
    link_minutes: float = Field(default=30, gt=0, le=24 * 60)

    @property
    def services(self) -> list[str]:
        """A comma inside one URL, such as between its recipients, does not end it."""
        given = re.split(r"[\s,]+(?=\w+://)", (key_named(self.urls_env) or "").strip())
        return list(dict.fromkeys(filter(None, [*self.urls, *given])))
