"""`[notify]`: where news of runs goes."""

from pydantic import BaseModel


class NotifySettings(BaseModel, extra="forbid", frozen=True):
    urls: list[str] = []

    @property
    def is_on(self) -> bool:
        return bool(self.urls)
