"""From a request to its command, and from an error to the protocol's."""

from typing import Any

from pydantic import ValidationError
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams

from orbit_lsp.core.errors import OrbitError
from orbit_lsp.core.validation import describe
from orbit_lsp.server.arguments import Argument
from orbit_lsp.server.commands import direct, starting, stored
from orbit_lsp.server.session import Session

_REQUEST_FAILED = -32803


async def execute(session: Session, name: str, arguments: tuple[Any, ...]) -> Any:
    module = next(module for module in (starting, stored, direct) if hasattr(module, name))
    try:
        # Lua cannot tell an empty object from an empty list.
        argument = Argument.model_validate(next(iter(arguments), None) or {})
        if module is starting:
            session.background.stop_completing()
        return await getattr(module, name)(session, argument)
    except ValidationError as error:
        raise JsonRpcInvalidParams(f"orbit.{name} takes one object; {describe(error)}") from None
    except OrbitError as error:
        raise JsonRpcException(str(error), _REQUEST_FAILED) from None
