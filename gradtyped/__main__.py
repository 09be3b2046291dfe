"""The `gradtyped` program, also as `python -m gradtyped`."""

import gc
import sys


def run() -> int:
    # Modules and syntax trees stay alive to the end, so scanning them for garbage is wasted.
    gc.set_threshold(200_000, 30, 30)
    from gradtyped.cli.main import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    sys.exit(run())
