"""Measures a part of a program, as `gpuwhy run` does a whole one."""

from __future__ import annotations

import html
import json
import os
import sys
import tempfile
import time
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from ._program import Companion, Error, id_option, read_from
from ._records import Sample, Summary

SHORTEST_INTERVAL_SECONDS = 0.01
LONGEST_INTERVAL_SECONDS = 86400
LONGEST_PHASE_NAME = 100


def excuse(reason: str, seconds: float) -> dict[str, Any]:
    """The result of a monitor that gave none."""
    note = f"Nothing was measured: {reason}"
    summary = {"duration_seconds": seconds, "simulated": False, "gpus": [], "findings": []}
    return {"summary": {**summary, "notes": [note]}, "text": note, "html": html.escape(note)}


class Monitor:
    """Samples the GPUs of this process and its descendants, between start() and stop().

    Trouble with the driver is a warning and a note in the summary, and never an exception.
    `ids` limits the GPUs. `record` names a file for the samples, for `gpuwhy top --replay`.
    """

    def __init__(
        self,
        interval: float = 1,
        *,
        ids: int | str | Iterable[int | str] | None = None,
        record: str | os.PathLike[str] | None = None,
    ) -> None:
        if not SHORTEST_INTERVAL_SECONDS <= interval <= LONGEST_INTERVAL_SECONDS:
            raise ValueError(f"interval takes 0.01 to 86400 seconds, not {interval!r}")
        self._options = [f"--interval={interval:.3f}", *id_option(ids)]
        if record is not None:
            self._options.append(f"--record={os.fspath(record)}")
        self._companion: Companion | None = None
        self._summary: Summary | None = None
        self._samples_file: IO[bytes] | None = None
        self._samples: list[Sample] = []
        self._samples_offset = 0
        self._started_at = 0.0
        self._trouble = ""

    def start(self) -> Monitor:
        """Returns at once. After stop(), it starts a new measurement."""
        if self._companion is not None and self._companion.is_ours:
            raise Error("this Monitor is running already")
        self._companion, self._summary, self._samples_file = None, None, None
        self._samples, self._samples_offset = [], 0
        self._started_at = time.time()
        title = os.path.basename(sys.argv[0]) if sys.argv else ""
        title = "python" if title in ("", "-c", "ipykernel_launcher.py") else title
        operands = ["--", str(os.getpid()), f"{self._started_at:.3f}", title]
        try:
            self._samples_file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._samples_file.close)
            arguments = ["python-monitor", *self._options, *operands]
            self._companion = Companion(arguments, self._samples_file)
        except OSError as error:
            self._trouble = f"gpuwhy could not be started: {error}"
        return self

    def stop(self) -> Summary:
        """Takes a last sample, which is waited for 2.2 s at most. It may be called again."""
        if self._started_at == 0:
            raise Error("this Monitor has not been started")
        if self._summary is not None:
            return self._summary
        companion, self._companion = self._companion, None
        result, said = companion.close() if companion is not None else (b"", self._trouble)
        if result.endswith(b"\n"):
            self._summary = Summary(json.loads(result))
        elif companion is not None and not companion.is_ours:
            self._summary = Summary(excuse("this is a fork of the process that measures", 0))
        else:
            said = said or "gpuwhy was killed or stopped"
            self._summary = Summary(excuse(said, time.time() - self._started_at))
        if said:
            warnings.warn(said.strip(), RuntimeWarning, stacklevel=2)
        return self._summary

    def __enter__(self) -> Monitor:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Gives this block a summary of its own, in `summary.phases[name]`.

        Blocks of one name are added up. They may be nested, and used from any thread.
        """
        label = " ".join(str(name)[:LONGEST_PHASE_NAME].replace("\0", " ").splitlines())
        companion = self._companion
        if companion is not None:
            companion.send(f"+{time.time():.6f} {label}")
        try:
            yield
        finally:
            if companion is not None:
                companion.send(f"-{time.time():.6f} {label}")

    @property
    def summary(self) -> Summary:
        if self._summary is None:
            raise Error("there is a summary after stop(), or after the with block")
        return self._summary

    @property
    def samples(self) -> list[Sample]:
        """Those so far. They are read when asked for, and take no memory here until then."""
        if self._samples_file is not None:
            text = read_from(self._samples_file, self._samples_offset)
            whole = text[: text.rfind(b"\n") + 1]
            self._samples_offset += len(whole)
            self._samples += [Sample(json.loads(line)) for line in whole.splitlines()]
        return list(self._samples)

    def __getstate__(self) -> dict[str, Any]:
        """A copy for a worker, or in a checkpoint, has the summary and measures nothing."""
        return {**vars(self), "_companion": None, "_samples_file": None}
