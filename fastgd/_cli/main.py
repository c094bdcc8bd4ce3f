"""Parse the command line, and turn whatever goes wrong into a line on stderr."""

import argparse
import codecs
import gc
import importlib
import logging
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from fastgd import __version__
from fastgd._api.errors import DivergenceError, suggested_rate
from fastgd._cli import demo, interrupt
from fastgd._cli.report import printable


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"fastgd: {message}. See {self.prog} --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:  # the process is ours
        gc.freeze()  # spares the collector all that Numba imported
        logging.disable()  # the reader of spreadsheets logs whatever it passes over
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own reserves 1 GB
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (for the rest of the process)
    options = _parser().parse_args(arguments)
    if sys.stdout is None:
        print("fastgd: standard output is closed, so there is nowhere to report.", file=sys.stderr)
        return 1
    try:
        if options.files:
            importlib.import_module("fastgd._cli.files.read")  # which says what to install
        module = "predict" if options.command == "predict" else "fit"
        importlib.import_module(f"fastgd._cli.{module}").run(options)
        sys.stdout.flush()
        return 0
    except DivergenceError as error:
        message = _divergence(error, options)
    except BrokenPipeError:  # whoever was reading has had enough
        _discard_output()
        return 1
    except OSError as error:
        if arguments is None:
            _discard_output()
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
    except (ValueError, ImportError, MemoryError) as error:
        message = str(error) or "out of memory."
    except KeyboardInterrupt:
        return interrupt.STATUS
    print(f"fastgd: {printable(message)}", file=sys.stderr)
    return 1


def _divergence(error: DivergenceError, options: argparse.Namespace) -> str:
    cause = f"above {error.limit:.4g}, the largest stable rate"
    if options.batch_size:
        cause = f"too large for batches of {options.batch_size:,}"
    return (
        f"the cost rose at step {error.result.n_iter}: --alpha {np.max(options.alpha):g} is "
        f"{cause}. Try --alpha {suggested_rate(error.limit, error.result):.2g}, "
        f"{'' if options.standardize else 'add --standardize, '}or leave --alpha out."
    )


def _discard_output() -> None:
    """Keep Python from trying again, at exit, to write what could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("fastgd", description="Linear regression by gradient descent.")
    parser.add_argument("--version", action="version", version=f"fastgd {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    example = commands.add_parser("demo", help="fit a built-in table of made-up salaries")
    example.set_defaults(files=[], **demo.OPTIONS)

    fit = commands.add_parser("fit", help="fit a table in one file or many")
    predict = commands.add_parser("predict", help="add a saved model's predictions to a table")
    predict.add_argument("model", metavar="MODEL", help="a file from fastgd fit --save")
    predict.add_argument("--output", metavar="OUT.csv", help="default: standard output")
    add = fit.add_argument_group("the columns, by name or by number from 1").add_argument
    add("--target", metavar="COL", help="default: the last column of numbers")
    add("--features", metavar="A,B", help="default: all other numbers, booleans and categories")
    add("--exclude", metavar="A,B", help="columns not to use")
    add("--categorical", metavar="A,B", help="columns to fit as categories, whatever they hold")
    add("--weights", metavar="COL", help="the column with each row's weight")
    add = fit.add_argument_group(
        "the fit, which is the solution unless it has --alpha"
    ).add_argument
    add("--no-intercept", dest="intercept", action="store_false", help="fit through the origin")
    add("--alpha", type=_rates, metavar="A", help="the learning rate, or A,B,... for each step")
    add("--iters", type=float, metavar="N", help="steps to take (default: until converged)")
    add("--standardize", action="store_true", help="take the steps on z-scored columns")
    add("--momentum", type=float, default=0.0, metavar="M", help="such as 0.9")
    add("--nesterov", action="store_true", help="use Nesterov's kind of momentum")
    add("--batch-size", type=_count, metavar="B", help="take each step on B rows")
    add(
        "--seed",
        type=_count,
        default=0,
        metavar="S",
        help="for shuffling batches, and dealing folds",
    )
    add("--huber", type=_threshold, metavar="D", help="Huber's loss beyond D, or 'auto'")
    add("--l2", type=_penalty, metavar="L", help="the ridge penalty; with --cv, also 'auto' or A,B")
    add("--l1", type=_penalty, metavar="L", help="the lasso penalty, likewise")
    add("--scale-penalty", action="store_true", help="penalise the slopes of z-scored columns")
    add(
        "--cv", type=_count, nargs="?", const=5, metavar="K", help="choose a penalty on K folds (5)"
    )
    add("--summary", action="store_true", help="give standard errors, tests and intervals")
    add("--errors", choices=["classical", "hc1", "hc3"], help="their kind; implies --summary")
    add(
        "--predict",
        action="append",
        default=[],
        metavar="VALUES",
        help="such as 1650,3; repeatable",
    )
    for command in (fit, predict):
        _add_file_options(command)
    for command in (example, fit):
        add = command.add_argument_group("output").add_argument
        add("--plot", metavar="OUT.png", help="draw an overview, as PNG, SVG or PDF")
        add("--animate", metavar="OUT.gif", help="animate the descent")
        add("--save", metavar="MODEL", help="save the model, for fastgd predict")
        add("--json", action="store_true", help="print one JSON object")
    return parser


def _add_file_options(command: argparse.ArgumentParser) -> None:
    files = "delimited text, Parquet or a spreadsheet; a folder, a pattern, or - for standard input"
    command.add_argument("files", nargs="+", metavar="FILE", help=files)
    add = command.add_argument_group("the file").add_argument
    add("--delimiter", type=_delimiter, metavar="C", help="a character, 'tab' or 'space'")
    add("--decimal", choices=[*".,"], metavar="C", help="the decimal mark: . or ,")
    add("--thousands", choices=[*".,' "], metavar="C", help="the mark between groups of digits")
    add("--na", action="append", default=[], metavar="TEXT", help="a mark for a gap; repeatable")
    add("--encoding", type=_encoding, metavar="NAME", help="default: Unicode")
    add("--sheet", metavar="NAME", help="of a spreadsheet, or its number (default: the first)")
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row is names")
    add("--skip", type=_count, default=0, metavar="N", help="lines to skip at the top")
    add("--skip-footer", type=_count, metavar="N", help="rows to skip at the bottom")
    add("--drop-missing", action="store_true", help="pass over rows that lack a value")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def _penalty(text: str) -> float | list[float] | str:
    try:
        values = [] if text == "auto" else [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, a list or 'auto'") from None
    return values[0] if len(values) == 1 else values or text


def _rates(text: str) -> float | list[float]:
    try:
        rates = [float(part) for part in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number, or a list of them") from None
    if len(rates) == 2 and re.fullmatch(r"\d+,\d+", text):
        raise argparse.ArgumentTypeError(f"write {text!r} with a decimal point")
    return rates[0] if len(rates) == 1 else rates


def _threshold(text: str) -> float | str:
    try:
        return text if text == "auto" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number or 'auto'") from None


def _delimiter(text: str) -> str:
    character = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one character, 'tab' or 'space'")
    return character


def _encoding(text: str) -> str:
    try:
        "".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is not an encoding, as cp1252 is") from None
    return codecs.lookup(text).name
