"""How fast a freed GPU is handed on, and what a long queue costs."""

from __future__ import annotations

import os
import select
import statistics
import subprocess
import time
from pathlib import Path

from .rig import GPUWHY, count_calls, cpu_seconds, server, verdict

WAITERS = 100
GPUS = 8
SECONDS = 10
HAND_OVERS = 40


def start(environment: dict[str, str]) -> subprocess.Popen[bytes]:
    """The job says when it starts, and ends when its input does. Its own sampling is made rare."""
    command = [str(GPUWHY), "run", "-q", "-n", "60", "--gpus", "1", "sh", "-c", "echo; exec cat"]
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def next_to_start(waiting: list[subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    by_pipe = {job.stdout.fileno(): job for job in waiting if job.stdout}
    pipe = select.select(list(by_pipe), [], [])[0][0]
    os.read(pipe, 1)
    waiting.remove(by_pipe[pipe])
    return by_pipe[pipe]


def cost_of_waiting(title: str, waiting: list[subprocess.Popen[bytes]], log: Path) -> None:
    time.sleep(3)
    cpu_before = sum(cpu_seconds(job.pid) for job in waiting)
    started, calls_before = time.monotonic(), count_calls(log)
    time.sleep(SECONDS)
    calls = (count_calls(log) - calls_before) / (time.monotonic() - started)
    cpu = sum(cpu_seconds(job.pid) for job in waiting) - cpu_before
    share = 100 * cpu / (time.monotonic() - started)
    print(f"  {title}: {calls:.0f} driver calls a second and {share:.1f}% of a core, all together")


def measure(title: str, strangers: int) -> None:
    with server(GPUS, strangers) as environment:
        log = Path(environment["HOME"], "calls")
        environment["GPUWHY_SIM_LOG"] = str(log)
        scenario = Path(environment["GPUWHY_SIM"])
        waiting = [start(environment) for _ in range(WAITERS + GPUS - strangers)]
        everyone = list(waiting)
        running = [next_to_start(waiting) for _ in range(GPUS - strangers)]
        cost_of_waiting(title, waiting, log)
        delays = []
        for turn in range(strangers or HAND_OVERS):
            time.sleep(0.31)
            freed_at = time.monotonic()
            if strangers:
                fresh = scenario.with_suffix(".new")
                fresh.write_text(scenario.read_text().replace("\nprocess", "\n# process", 1))
                fresh.replace(scenario)
            elif pipe := running[turn].stdin:
                pipe.close()
            running.append(next_to_start(waiting))
            delays.append(1000 * (time.monotonic() - freed_at))
        print(
            f"    handed on in {statistics.median(delays):.0f} ms, at most {max(delays):.0f}"
            f" of {len(delays)}; goal under 500, {verdict(max(delays) < 500)}"
        )
        for job in everyone:
            job.terminate()
        for job in everyone:
            job.wait()


def run() -> None:
    print(f"\n{WAITERS} waiters for {GPUS} GPUs")
    measure("held by `gpuwhy run`", 0)
    measure("held by other programs", GPUS)
