"""The `orbit` command. Each front is imported only when it is the one asked for."""

import sys

from orbit_lsp.cli.arguments import orbit_options, parser


def main() -> None:
    arguments = parser().parse_args()
    if arguments.command == "lsp":
        from orbit_lsp.server.main import serve

        serve(orbit_options(arguments))
    else:
        from orbit_lsp.cli.main import run

        sys.exit(run(arguments))


if __name__ == "__main__":
    main()
