"""The parts of a simulated recording."""

from __future__ import annotations

import json
import math
import time
from dataclasses import dataclass, field
from random import Random
from typing import Any, Callable, Dict

MIB = 1 << 20
EPOCH = 1_780_000_000
Row = Dict[str, Any]


def stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(EPOCH + seconds))


@dataclass
class Scene:
    """One machine and one healthy training job, which each kind of job then varies."""

    chance: Random
    seconds: float = 0
    interval: int = 1
    total: float = 0
    limit: float = 0
    level: float = 0
    warm_up: float = 0
    steps: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.seconds = self.spread(300, 2400)
        self.interval = 1 if self.seconds < 700 else self.chance.choice([2, 5])
        self.total, self.limit = self.chance.choice(
            [(16384, 250), (24564, 450), (46068, 350), (81559, 700)]
        )
        self.level = self.total * self.chance.uniform(0.25, 0.6)
        self.warm_up = self.chance.uniform(5, 60)
        self.steps = [
            self.chance.uniform(0, self.warm_up) for _ in range(self.chance.randint(1, 8))
        ]

    def spread(self, lowest: float, highest: float) -> float:
        return math.exp(self.chance.uniform(math.log(lowest), math.log(highest)))

    def memory(self, now: float) -> float:
        return 500 + self.level * sum(step <= now for step in self.steps) / len(self.steps)

    def load(self, now: float) -> float:
        return (
            self.chance.uniform(88, 100)
            if now > self.warm_up
            else self.chance.choice([0, 0, 0, 5, 60])
        )

    def process(self, pid: int, mib: float, load: float | None, **more: Any) -> Row:
        row = {"pid": pid, "uid": 1000, "user": "one", "name": "python", "state": "running"}
        row.update(kinds=["compute"], gpu_memory_bytes=int(mib / 2) * 2 * MIB, start_time=stamp(0))
        row.update(parent_pid=50, parent_name="bash", thread_count=40, blocked_thread_count=0)
        row.update(
            busiest_thread_percent=100 if load else 0, io_bytes_per_second=2e6 if load else 0
        )
        row.update(worker_count=8, busy_worker_count=self.chance.randint(0, 4))
        return {**row, "utilization_percent": load if load is None else round(load), **more}

    def gpu(self, processes: list[Row], index: int = 0, unlisted: float = 0, **more: Any) -> Row:
        load = min(100, sum(process["utilization_percent"] or 0 for process in processes))
        rest = int(unlisted + 8 * len(processes)) * MIB
        used = sum(process["gpu_memory_bytes"] for process in processes) + rest
        row: Row = {
            "index": index,
            "state": "ok",
            "process_count": len(processes),
            "processes": processes,
        }
        row.update(
            memory_total_bytes=self.total * MIB,
            memory_used_bytes=used,
            memory_unattributed_bytes=rest,
        )
        row.update(
            utilization_percent=load,
            memory_busy_percent=round(load * self.chance.uniform(0.07, 0.8)),
        )
        row.update(
            power_limit_watts=self.limit,
            power_watts=self.limit * (0.15 + load * self.chance.uniform(0.005, 0.008)),
        )
        return {**row, "clock_event_reasons": [], "pcie_width": 16, "pcie_width_max": 16, **more}

    def training(self, now: float, more_mib: float = 0, **more: Any) -> Row:
        return self.process(100, self.memory(now) + more_mib, self.load(now), **more)


Moment = Callable[[float], "list[Row]"]


def record(scene: Scene, moment: Moment, since: float, until: float) -> str:
    lines = ['{"format":1,"recording":"gpuwhy"}']
    for number, now in enumerate(range(int(since), int(until) + 1, scene.interval)):
        sample = {"full": number + 1, "time": stamp(now), "simulated": True, "gpus": moment(now)}
        lines.append(json.dumps(sample, separators=(",", ":")))
    return "\n".join(lines) + "\n"
