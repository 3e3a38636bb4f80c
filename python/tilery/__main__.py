"""The `tilery` command."""

import signal
import sys

from tilery import _native


def main() -> int:
    # Python's own handler would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["tilery", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
