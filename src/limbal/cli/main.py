"""Running the command line, so that however a command ends it gives at most one line and the right exit status."""

import errno
import gc
import logging
import os
import signal
import sys
import threading
from _thread import interrupt_main
from contextlib import suppress
from io import TextIOWrapper
from types import FrameType
from typing import Any

from limbal.errors import LimbalError, is_out_of_memory

FAILED, INTERRUPTED, PIPE_CLOSED = 1, 130, 141  # the last two as a shell reports SIGINT and SIGPIPE


def main(arguments: list[str] | None = None) -> None:
    """Run `arguments`, or without them this process's own, and exit."""
    if arguments is None:
        gc.set_threshold(700, 10, 100)  # Full collections only slow the import of PyTorch.
    before, ctrl_c = (signal.getsignal(signal.SIGINT), sys.unraisablehook), _CtrlC()
    try:
        ctrl_c.listen()
        status = _run(arguments)
    except BaseException as error:
        # Compiled libraries turn an interrupt into errors of their own.
        if not (ctrl_c.pressed or isinstance(error, KeyboardInterrupt)):
            raise
        status = INTERRUPTED
    finally:
        # Python takes a moment to exit, and would answer Ctrl-C with a traceback then.
        signal.signal(signal.SIGINT, signal.SIG_DFL if arguments is None else before[0])
        sys.unraisablehook = before[1]
    if arguments is None:
        gc.freeze()  # Python would collect PyTorch's objects one by one as it exits.
    sys.exit(status)


def _run(arguments: list[str] | None) -> int | str | None:
    from limbal.cli.commands import app  # here, where Ctrl-C is handled

    if isinstance(sys.stdout, TextIOWrapper):  # No terminal can show every name, and some not even "°".
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("limbal").addHandler(_WARNINGS)
    try:
        return app(arguments, prog_name="limbal")
    except SystemExit as stop:
        return PIPE_CLOSED if isinstance(stop.__context__, BrokenPipeError) else stop.code
    except Exception as error:
        if not (cause := _cause(error)):
            raise
        with suppress(OSError):
            _complain(cause)
        return FAILED
    finally:
        logging.getLogger("limbal").removeHandler(_WARNINGS)
        _drop_unwritable_output()


def _complain(message: str) -> None:
    from limbal.cli.common import complain

    complain(message)


def _cause(error: Exception) -> str | None:
    """The line for a fault of the input or of the machine. A fault of Limbal's has none, and keeps its traceback."""
    if isinstance(error, LimbalError):
        return str(error)
    if is_out_of_memory(error):
        return "out of memory"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot go on'}: {error.strerror.lower()}"
    if isinstance(cause := error.__context__, OSError) and cause.errno == errno.ELOOP:  # from `Path.resolve`
        return _cause(cause)
    return None


def _drop_unwritable_output() -> None:
    """Python would try it again as it exits, and report that."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


class _CtrlC:
    """Raises `KeyboardInterrupt` where it can be handled. Pressed again after that, it ends the process at once."""

    pressed = False

    def listen(self) -> None:
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as it is for a shell's background job
            signal.signal(signal.SIGINT, self._on_signal)
            sys.unraisablehook = self._on_lost_error

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self.pressed = True
        if _is_importing(frame):  # PyTorch aborts if it is interrupted then, and others catch the error.
            self._try_again()
        else:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            raise KeyboardInterrupt

    def _on_lost_error(self, lost: Any) -> None:
        """An error in a finaliser, or in a callback from C, is only printed."""
        if isinstance(lost.exc_value, KeyboardInterrupt):
            self.listen()
            self._try_again()
        elif not self.pressed:
            sys.__unraisablehook__(lost)

    def _try_again(self) -> None:
        threading.Timer(0.02, interrupt_main).start()


def _is_importing(frame: FrameType | None) -> bool:
    while frame and frame.f_code is not main.__code__:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            return True
        frame = frame.f_back
    return False


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _complain(record.getMessage())


_WARNINGS = _Warnings()
