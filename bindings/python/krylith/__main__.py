"""The `krylith` program, which the wheels hold."""

import os
import signal
import sys

from . import _core


def main() -> int:
    if not hasattr(_core, "run_program"):
        sys.exit("krylith: only the wheels hold the program; in a checkout, use scripts/run")
    # The program cleans up after a signal only where it finds no handler.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _core.run_program([b"krylith", *map(os.fsencode, sys.argv[1:])])


if __name__ == "__main__":
    sys.exit(main())
