"""The `igmc` command, which is also `python -m igmc`."""

import sys

from . import _lib


def main() -> None:
    """Runs the command on this process's arguments, and exits with its status."""
    sys.exit(_lib.command(["igmc", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
