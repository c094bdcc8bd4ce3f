"""Ctrl-C in the ``fastgd`` command, which should end it with no traceback.

A KeyboardInterrupt would not do: most of a short run is spent importing and compiling, where
libraries turn it into other errors, or print it and go on.
"""

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

STATUS = 130


def exit_quietly_if_command() -> None:
    """If this process is the command, make Ctrl-C end it at once. Otherwise do nothing."""
    program = (getattr(sys, "argv", None) or [""])[0]
    if program == "-m":  # Python is still importing the package of the module to run
        is_command = sys.orig_argv[-len(sys.argv)] in ("fastgd", "-mfastgd")
    else:
        is_command = os.path.basename(program).removesuffix(".exe") == "fastgd"
    if is_command and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        with contextlib.suppress(ValueError):  # not the main thread
            signal.signal(signal.SIGINT, _exit)


@contextlib.contextmanager
def raising() -> Iterator[None]:
    """Let Ctrl-C raise KeyboardInterrupt as usual, while there are files to clean up."""
    if signal.getsignal(signal.SIGINT) is not _exit:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, _exit)


def _exit(*_: object) -> None:
    os._exit(STATUS)
