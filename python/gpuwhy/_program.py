"""Runs the gpuwhy program."""

from __future__ import annotations

import atexit
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from ._records import Snapshot

EXIT_USAGE, EXIT_TROUBLE, EXIT_NO_GPU = 2, 3, 75
# Its own deadlines end it well before this. Only one that has been stopped takes longer.
PARTING_SECONDS = 5.0


class Error(RuntimeError):
    """gpuwhy failed. The message has the cause, and what to do."""


class NoFreeGpuError(Error):
    """Too few GPUs were free in time. The message gives the reason for each one."""


class CudaInitializedError(Error):
    """It is too late to choose this process's GPUs."""


def program() -> str:
    path = os.environ.get("GPUWHY_PROGRAM") or str(Path(__file__).with_name("gpuwhy"))
    if not os.access(path, os.X_OK):
        raise Error(f"cannot run {path}: install gpuwhy with pip, or set GPUWHY_PROGRAM")
    return path


def id_option(ids: int | str | Iterable[int | str] | None) -> list[str]:
    if ids is None:
        return []
    return ["--id=" + (str(ids) if isinstance(ids, (int, str)) else ",".join(map(str, ids)))]


def failure(status: int, said: str) -> Exception:
    lines = [line for line in said.splitlines() if not line.startswith("  See `gpuwhy")]
    message = "\n".join(lines).replace("gpuwhy: ", "", 1) or f"gpuwhy ended with status {status}"
    return {EXIT_USAGE: ValueError, EXIT_NO_GPU: NoFreeGpuError}.get(status, Error)(message)


def snapshot(ids: int | str | Iterable[int | str] | None = None) -> Snapshot:
    """Each GPU and who is on it, as in `gpuwhy --json`. A GPU that cannot be read has a `state`."""
    done = subprocess.run(
        [program(), "--json", *id_option(ids)],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode not in (0, EXIT_TROUBLE):
        raise failure(done.returncode, done.stderr)
    return Snapshot(json.loads(done.stdout))


def read_from(file: IO[bytes], offset: int) -> bytes:
    """Without moving the position, which the writer shares."""
    return os.pread(file.fileno(), max(0, os.fstat(file.fileno()).st_size - offset), offset)


class Companion:
    """A gpuwhy that works for this process, until it is stopped or this process ends.

    It talks over a socket, and its other output goes to files, so nothing here has to keep reading.
    """

    def __init__(self, arguments: list[str], stdout: IO[bytes] | int = subprocess.DEVNULL) -> None:
        self._owner = os.getpid()
        self._messages = tempfile.TemporaryFile()  # noqa: SIM115
        self.socket, theirs = socket.socketpair()
        with theirs:
            # In a session of its own, Ctrl-C reaches only Python.
            self._process = subprocess.Popen(
                [program(), *arguments],
                stdin=theirs.fileno(),
                stdout=stdout,
                stderr=self._messages,
                start_new_session=True,
            )
        atexit.register(self.close)

    @property
    def is_ours(self) -> bool:
        """Not in a fork, which must leave its parent's alone."""
        return os.getpid() == self._owner

    def said(self) -> str:
        return read_from(self._messages, 0).decode()

    def send(self, line: str) -> None:
        """Never waits, and never fails: if it does not listen, the line is lost."""
        if self.is_ours:
            with suppress(OSError):
                flags = socket.MSG_DONTWAIT | socket.MSG_NOSIGNAL
                self.socket.send(line.encode(errors="replace") + b"\n", flags)

    def ask_to_stop(self) -> bytes:
        """Returns its last words on the socket."""
        words = b""
        with suppress(OSError):
            self.socket.settimeout(PARTING_SECONDS)
            self.socket.sendall(b"\nstop\n", socket.MSG_NOSIGNAL)
        with suppress(OSError):
            while chunk := self.socket.recv(1 << 20):
                words += chunk
        return words

    def wait(self) -> int:
        return self._process.wait(PARTING_SECONDS)

    def terminate(self) -> None:
        self._process.terminate()

    def close(self) -> tuple[bytes, str]:
        """Ends it. Returns its last words on the socket, and its messages."""
        atexit.unregister(self.close)
        if not self.is_ours or self._messages.closed:
            return b"", ""
        try:
            return self.ask_to_stop(), self.said()
        finally:
            # It has closed the socket by ending, or it is overdue.
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            self.socket.close()
            self._messages.close()
