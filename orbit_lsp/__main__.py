"""The `orbit` command. Each front is imported only when it is the one asked for."""

import atexit
import gc
import sys

from orbit_lsp.cli.arguments import orbit_options, parser


def main() -> None:
    # Looking for cycles among all that was imported, also at exit, takes a fifth of a command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    arguments = parser().parse_args()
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


if __name__ == "__main__":
    main()
