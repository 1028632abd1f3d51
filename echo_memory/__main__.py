"""Where the `echo-memory` command starts."""

import os
import sys


def main() -> None:
    # The ranker's matrices are small: threads would only spin on the cores that the database and the model need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # A hook goes around the parser, which takes time to load and answers wrong usage with status 2.
    if sys.argv[1:2] == ["hook"] and sys.argv[2:] not in (["--help"], ["-h"]):
        from echo_memory.clients import hooks

        hooks.run(sys.argv[2:])
    from echo_memory import cli

    cli.main()


if __name__ == "__main__":
    main()
