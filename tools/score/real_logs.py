"""Real nvidia-smi logs as they are, and with leaks added."""

from __future__ import annotations

import csv
import io
import itertools
import json
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from .recording import EPOCH, MIB

MIB_PER_MINUTE = (20, 50, 100, 200, 500, 1000, 2000)
STAIRS = (0, 12)
SHORTEST_SECONDS = 180


def logs(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each with the options that it needs."""
    for entry in json.loads((folder / "index.json").read_text())["files"]:
        yield (
            folder / entry["file"],
            [] if entry["header_lines"] else ["--columns", ",".join(entry["columns"])],
        )


def stretches(
    program: str, path: Path, options: list[str]
) -> Iterator[list[tuple[float, float, str]]]:
    """(seconds, MiB, utilisation) of each GPU's longest time above 1 GiB. An untimed row is 1 s."""
    text = subprocess.run(
        [program, "report", "--csv", path, *options], capture_output=True, text=True
    ).stdout
    rows = [row for row in csv.DictReader(io.StringIO(text)) if row["memory_used_bytes"]]
    for index in sorted({row["index"] for row in rows}):
        own = enumerate(row for row in rows if row["index"] == index)
        samples = [
            (
                float(row["elapsed_seconds"] or n),
                int(row["memory_used_bytes"]) / MIB,
                row["utilization_percent"],
            )
            for n, row in own
        ]
        runs = [
            list(run)
            for held, run in itertools.groupby(samples, lambda sample: sample[1] > 1024)
            if held
        ]
        longest = max(runs, key=len, default=[])
        if longest and longest[-1][0] - longest[0][0] >= SHORTEST_SECONDS:
            yield longest


def with_leaks(stretch: list[tuple[float, float, str]]) -> Iterator[str]:
    start, span = stretch[0][0], stretch[-1][0] - stretch[0][0]
    for rate, stairs in itertools.product(MIB_PER_MINUTE, STAIRS):
        lines = ["timestamp, index, utilization.gpu [%], memory.used [MiB]"]
        for now, mib, load in stretch:
            leaking = (now - start) // (span / stairs) * (span / stairs) if stairs else now - start
            when = (
                time.strftime("%Y/%m/%d %H:%M:%S", time.gmtime(EPOCH + now))
                + f".{int(now % 1 * 1000):03}"
            )
            lines.append(f"{when}, 0, {load} %, {mib + rate * leaking / 60:.0f} MiB")
        yield "\n".join(lines) + "\n"
