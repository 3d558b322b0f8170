"""Runs the `orchestrator` program."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from threading import Thread

_BAD_INPUT = 2
_ERROR_LINES = 40


class OrchestratorError(Exception):
    """There is no result, as when the controller is away or the experiment was cancelled. A regression is no error."""


class BadInput(OrchestratorError):
    """The plan, an id or an argument is wrong."""


def run(
    command: Sequence[str], *, accept: Collection[int] = (0,), progress: bool = False, timeout: float | None = None
) -> str:
    """Return the standard output of a command that exits with one of the accepted codes."""
    last_lines: deque[str] = deque(maxlen=_ERROR_LINES)

    def read(lines: Iterable[str]) -> None:
        for line in lines:
            last_lines.append(line)
            if progress:
                # A notebook shows what goes through sys.stderr, and not what a child process writes.
                sys.stderr.write(line)

    with tempfile.TemporaryFile() as output:
        with _start(command, output.fileno()) as process:
            reader = Thread(target=read, args=[process.stderr], daemon=True)
            reader.start()
            try:
                process.wait(timeout)
            except subprocess.TimeoutExpired:
                raise TimeoutError(f"no result after {timeout} s") from None
            finally:
                # After Ctrl-C too, the program gets the time to stop its servers and keep its rows.
                process.terminate()
                process.wait()
                reader.join()
        if process.returncode not in accept:
            error = BadInput if process.returncode == _BAD_INPUT else OrchestratorError
            raise error(f"orchestrator {command[1]} exited with {process.returncode}:\n{''.join(last_lines).rstrip()}")
        output.seek(0)
        return output.read().decode()


def _start(command: Sequence[str], output: int) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE, encoding="utf-8", errors="replace"
        )
    except OSError as failure:
        raise OrchestratorError(
            f"cannot run {command[0]}: {failure.strerror}; put the program on PATH, or give Client(binary=...)"
        ) from None
