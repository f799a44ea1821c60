"""A year of history: its size, and the time that looking back takes."""

from __future__ import annotations

import json
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

from .rig import GPUWHY, server, verdict

DAY = 86400
MIB = 1 << 20
USERS = 20


def moments(now: float) -> Iterator[tuple[float, int]]:
    """Samples that will be rolled up are fed two to a bucket: the roll-up is as large as of 720."""
    for oldest, newest, step in ((365, 60, 1800), (60, 7, 300), (7, 1, 30), (1, 0, 5)):
        for back in range(oldest * DAY, newest * DAY, -step):
            yield now - back, step


def vary(sample: dict[str, Any], chance: Random, moment: float, life: float) -> None:
    sample["time"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment))
    for gpu in sample["gpus"]:
        gpu["utilization_mean_percent"] = round(chance.uniform(50, 100), 2)
        gpu["memory_busy_mean_percent"] = round(chance.uniform(20, 80), 2)
        gpu["power_watts"] = gpu["power_mean_watts"] = round(chance.uniform(300, 700), 3)
        gpu["energy_joules"] = round(500 * (moment - 1.6e9) + chance.random(), 3)
        for slot, process in enumerate(gpu["processes"]):
            number = int(moment / life) * 64 + gpu["index"] * 8 + slot
            process.update(pid=1000 + number % 4_000_000, start_ticks=number)
            process.update(user=f"user{(number + int(moment / DAY)) % USERS}")
            process.update(gpu_memory_bytes=chance.randrange(2000, 20000) * MIB)
            process.update(cpu_percent=round(chance.uniform(50, 400), 1))
            process.update(tree_cpu_percent=round(chance.uniform(100, 900), 1))
            process.update(utilization_percent=chance.randrange(25))


def fill(path: Path, template: dict[str, Any], life: float) -> None:
    command = [str(GPUWHY), "history", "add", "--db", str(path), "--replay", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as adding:
        assert adding.stdin
        adding.stdin.write('{"format":1,"recording":"gpuwhy"}\n')
        chance = Random(1)
        for moment, step in moments(time.time()):
            vary(template, chance, moment, life)
            adding.stdin.write(json.dumps({**template, "interval_seconds": step}) + "\n")
    assert adding.returncode == 0


def median_seconds(path: Path, *arguments: str) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        subprocess.run([GPUWHY, *arguments, "--db", path], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def real_sample() -> dict[str, Any]:
    """A late one, which has the fields that take two samples or a closer look."""
    with server(8, 32) as environment:
        recording = subprocess.check_output(
            [GPUWHY, "record", "-", "--interval", "0.5", "--count", "8"], env=environment
        )
        last = subprocess.check_output([GPUWHY, "--replay", "-", "--json"], input=recording)

    def known(row: Any) -> Any:
        if isinstance(row, list):
            return [known(item) for item in row]
        if not isinstance(row, dict):
            return row
        return {key: known(cell) for key, cell in row.items() if cell not in (None, "not_asked")}

    return {"full": 1, **known(json.loads(last))}


def run() -> None:
    template = real_sample()
    for life, name in ((DAY, "a day"), (600, "10 minutes")):
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "year.db")
            fill(path, template, life)
            size = path.stat().st_size / 1e6
            month = median_seconds(path, "usage", "--since", "30d")
            print(f"\nA year of 8 GPUs, {USERS} users and 32 processes that each live for {name}")
            print(f"  {size:.0f} MB; under 500: {verdict(size < 500)}")
            print(f"  usage --since 30d: {month:.3f} s; under 1: {verdict(month < 1)}")
            for command, since in (("usage", "365d"), ("history", "12h"), ("history", "365d")):
                seconds = median_seconds(path, command, "--since", since)
                print(f"  {command} --since {since}: {seconds:.2f} s")
