"""The tables of the settings file that each belong to one feature."""

from typing import Annotated

from pydantic import Field

Url = Annotated[str, Field(pattern=r"^https?://[^\s/]+\S*$")]
