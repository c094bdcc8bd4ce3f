"""The files that the command is asked to read, and its options about them."""

import sys
from argparse import Namespace

from fastgd._cli.files.paths import expand
from fastgd._cli.files.request import Request
from fastgd._cli.report import printable


def find_inputs(options: Namespace) -> tuple[list[str], Request]:
    """The files and the request. A line on stderr tells of any files that are no tables."""
    if "-" in options.files and sys.stdin is None:
        raise ValueError("standard input is closed. Name a file instead of -.")
    if options.thousands and options.thousands == options.decimal:
        raise ValueError("--thousands and --decimal must be different marks.")
    files, skipped = expand(options.files)
    if skipped:
        more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
        print(f"fastgd: skipped {printable(skipped[0])}{more}: no table.", file=sys.stderr)
    given = {name: value for name, value in vars(options).items() if name in Request._fields}
    return files, Request(**given)
