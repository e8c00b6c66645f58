"""pygls's protocol, less its leak."""

from typing import Any

from pygls.protocol import LanguageServerProtocol


class ForgetfulProtocol(LanguageServerProtocol):
    """pygls keeps the future of each notification and command for ever: some KB for each key."""

    def _execute_handler(self, msg_id: int | str, *arguments: Any, **options: Any) -> None:
        super()._execute_handler(msg_id, *arguments, **options)

        def forget(future: object) -> None:
            if self._request_futures.get(msg_id) is future:
                del self._request_futures[msg_id]

        if future := self._request_futures.get(msg_id):
            future.add_done_callback(forget)
