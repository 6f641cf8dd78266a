"""The `upcause` command. Heavy imports wait inside the commands, so that `--help` is quick."""

import gc
import math
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from threading import Timer

from cyclopts import App, CycloptsError, Parameter

from upcause.cli.commands import direction, discover, simulate
from upcause.cli.confined import continue_in_child, spare_address_space
from upcause.cli.questions import effect, export, report
from upcause.errors import InputError
from upcause.runtime.memory import address_limit, free_address_space, require_address_space, ulimit_remedy

FAILED, BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 1, 2, 130, 141
SECONDS_TO_TIDY = 1.5
# Address space, in bytes. An error with less than the second left is put down to the limit.
SPACE_TO_IMPORT, LITTLE_SPACE = 6e8, 2e8

app = App(
    name="upcause",
    help="Learn what causes what in a table, and how sure that is.",
    help_format="plaintext",
    version=lambda: version("upcause"),
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [discover, direction, effect, report, export, simulate]
for place, command in enumerate(COMMANDS):
    app.command(command, sort_key=place)


def run() -> None:
    """The program. Its process is its own, so it may tune the collector and leave without waiting for threads."""
    gc.set_threshold(200_000, 50)  # Importing and compiling make millions of objects that all stay.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    code = main() if address_limit() == math.inf else _main_under_ulimit()
    if code == INTERRUPTED:
        os._exit(code)
    gc.freeze()
    sys.exit(code)


def _main_under_ulimit() -> int:
    """The work goes to a child, so that someone is left to say why it ended."""
    spare_address_space()
    try:
        if sys.argv[1:] and {"-h", "--help", "--version"}.isdisjoint(sys.argv):
            require_address_space(SPACE_TO_IMPORT, "load the libraries")
        return main() if (code := continue_in_child()) is None else code
    except InputError as error:
        return _fail(error, BAD_INPUT)
    except Exception as error:  # A library that cannot be mapped, or a thread that cannot start.
        if not isinstance(error, MemoryError) and free_address_space() > LITTLE_SPACE:
            raise
        return _out_of_memory("The run was aborted, most likely since the memory ran out.")


def _interrupt(*_: object) -> None:
    """A callback of the compiler can swallow the exception, so a timer stands behind it."""
    signal.signal(signal.SIGINT, lambda *_: None)  # A child gets it from the terminal and from its parent.
    Timer(SECONDS_TO_TIDY, os._exit, [INTERRUPTED]).start()
    raise KeyboardInterrupt


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, exit_on_error=False)
        sys.stdout.flush()
    except CycloptsError:  # Already printed.
        return BAD_INPUT
    except InputError as error:
        return _fail(error, BAD_INPUT)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except MemoryError:
        return _out_of_memory("The memory ran out.")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python would flush again on exit.
        if isinstance(error, BrokenPipeError):  # As under `| head`.
            return CLOSED_PIPE
        return _fail(error, FAILED)
    return 0


def _out_of_memory(what: str) -> int:
    return _fail(f"{what} Exclude some columns, or pass fewer rows.{ulimit_remedy()}", FAILED)


def _fail(reason: object, code: int) -> int:
    print(f"Error: {reason}", file=sys.stderr)
    return code
