"""Recordings of a made-up past, to fill a history with."""

import json
import time
from datetime import datetime, timezone

from rig import GIB

MINUTE, HOUR, DAY = 60, 3600, 86400
# A midnight in UTC, long ago.
START = 1_767_225_600


def stamp(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).isoformat(timespec="milliseconds")


def process(pid, user, gib, load=90, **more):
    row = {"pid": pid, "user": user, "name": "python", "state": "running", "kinds": ["compute"]}
    return {**row, "gpu_memory_bytes": int(gib * GIB), "utilization_percent": load, **more}


def gpu(*processes, index=0, unlisted=0, **more):
    load = min(100, sum(process["utilization_percent"] or 0 for process in processes))
    row = {"index": index, "uuid": f"GPU-{index}", "name": "H100", "state": "ok"}
    row.update(process_count=len(processes), processes=processes, utilization_percent=load)
    row.update(memory_total_bytes=80 * GIB, memory_unattributed_bytes=unlisted * GIB)
    row.update(memory_used_bytes=sum(p["gpu_memory_bytes"] for p in processes) + unlisted * GIB)
    row.update(power_watts=100 + 5 * load, power_limit_watts=700, clock_event_reasons=[])
    return {**row, "memory_busy_percent": load // 2, **more}


def recording(moment, seconds, step=60, start=START, stated=True, **host):
    """`moment` gives the GPUs at each second from the start, or None for no sample."""
    lines = ['{"format":1,"recording":"gpuwhy"}']
    for now in range(step, seconds + 1, step):
        if (gpus := moment(now)) is not None:
            sample = {"full": now, "time": stamp(start + now), "host": "node", "simulated": True}
            sample.update({"interval_seconds": step} if stated else {}, gpus=gpus, **host)
            lines.append(json.dumps(sample))
    return "\n".join(lines) + "\n"


def remember(machine, moment, seconds, *options, status=0, **more):
    text = recording(moment, seconds, **more)
    return machine.run("history", "add", "--replay", "-", *options, stdin=text, status=status)


def remember_until_now(machine, moment, seconds, *options, **more):
    more = {"start": time.time() - seconds, "host": machine.snapshot()["host"], **more}
    remember(machine, moment, seconds, *options, **more)
