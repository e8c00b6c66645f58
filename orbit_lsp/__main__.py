"""The `orbit` command. Each front is imported only when it is the one asked for."""

import atexit
import gc
import os
import sys
import threading

from orbit_lsp.cli.arguments import orbit_options, parse

_START_SECONDS = 2


def main() -> None:
    arguments = parse(sys.argv[1:])
    _put_off_collecting()
    # pydantic would search every installed package for plugins, and show them all that it reads.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    if arguments.command == "lsp":
        from orbit_lsp.server.main import serve

        return serve(orbit_options(arguments))
    if arguments.command == "acp":
        from orbit_lsp.gateway.acp import serve_acp

        return serve_acp(orbit_options(arguments))
    from orbit_lsp.cli.main import run

    if arguments.command == "serve":
        from orbit_lsp.gateway.serving import serve_http

        sys.exit(run(arguments, lambda orbit, _, tty: serve_http(orbit, arguments.port, tty.note)))
    if arguments.command == "mcp" and arguments.action == "serve":
        from orbit_lsp.gateway.mcp import serve_mcp

        sys.exit(run(arguments, lambda orbit, *_: serve_mcp(orbit)))
    sys.exit(run(arguments))


def _put_off_collecting() -> None:
    """Looking for cycles among all that is imported, also at exit, takes a fifth of a command."""
    gc.disable()
    timer = threading.Timer(_START_SECONDS, gc.enable)
    timer.daemon = True
    timer.start()
    atexit.register(gc.freeze)


if __name__ == "__main__":
    main()
