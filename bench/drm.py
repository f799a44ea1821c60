"""A refresh of AMD's and Intel's GPUs, on a machine with thousands of real processes."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from datetime import datetime
from pathlib import Path

from .rig import GPUWHY, cpu_seconds, server, verdict

PROCESSES = 5000
DESCRIPTORS = 20
JOBS = 32
REFRESHES = 100
GIB = 1 << 30
AMD_FILES = {
    "gpu_busy_percent": 90,
    "mem_busy_percent": 40,
    "mem_info_vram_total": 64 * GIB,
    "mem_info_vram_used": 8 * GIB,
    "hwmon/hwmon0/temp1_input": 60000,
    "hwmon/hwmon0/power1_average": 250_000_000,
}


def write(path: Path, text: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def add_cards(root: Path, driver: str, count: int, pids: list[int]) -> None:
    """sysfs is made up. /proc is the real one, so no process there has a DRM descriptor."""
    for card in range(count):
        device = root / f"sys/class/drm/card{card}/device"
        write(device / "uevent", f"DRIVER={driver}\nPCI_SLOT_NAME=0000:{card + 1:02x}:00.0")
        write(device / f"drm/renderD{128 + card}/dev", "")
        write(root / f"dev/dri/renderD{128 + card}", "")
        if driver != "amdgpu":
            continue
        for name, value in AMD_FILES.items():
            write(device / name, value)
        kfd = root / "sys/class/kfd/kfd"
        write(kfd / f"topology/nodes/{card}/gpu_id", card + 1)
        write(kfd / f"topology/nodes/{card}/properties", f"drm_render_minor {128 + card}")
        for number, pid in enumerate(pids):
            write(kfd / f"proc/{pid}/vram_{card + 1}", 2 * GIB if number % count == card else 4096)
            write(kfd / f"proc/{pid}/queues/0/gpuid", number % count + 1)


def measure(title: str, environment: dict[str, str]) -> None:
    """From the start of a sample until its JSON has arrived."""
    command = [str(GPUWHY), "record", "-", "--interval", "0.2"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as gpuwhy:
        assert gpuwhy.stdout
        gpuwhy.stdout.readline()
        delays, before = [], 0.0
        for refresh in range(REFRESHES + 1):
            line, now = gpuwhy.stdout.readline(), time.time()
            began = datetime.strptime(json.loads(line)["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
            delays.append(1000 * (now - began.timestamp()))
            before = cpu_seconds(gpuwhy.pid) if refresh == 0 else before
        cpu = 1000 * (cpu_seconds(gpuwhy.pid) - before) / REFRESHES
        gpuwhy.terminate()
    first, later = delays[0], sorted(delays[1:])
    median, slow = statistics.median(later), later[int(0.95 * REFRESHES)]
    print(f"  {title}: first {first:.0f} ms; then median {median:.1f}, p95 {slow:.1f},", end=" ")
    print(f"CPU {cpu:.1f}; under 10: {verdict(slow < 10)}")


def run() -> None:
    files = [os.open(os.devnull, os.O_RDONLY) for _ in range(DESCRIPTORS)]
    sleepers = [subprocess.Popen(["sleep", "600"], pass_fds=files) for _ in range(PROCESSES)]
    try:
        print(f"\nA refresh beside {PROCESSES} processes with {DESCRIPTORS} descriptors each")
        with server(8, JOBS) as environment:
            measure(f"8 NVIDIA GPUs, {JOBS} jobs", environment)
            del environment["LD_LIBRARY_PATH"]
            for title, driver, count in [
                ("1 Intel GPU", "xe", 1),
                (f"1 AMD GPU, {JOBS // 8} jobs", "amdgpu", 1),
                (f"8 AMD GPUs, {JOBS} jobs", "amdgpu", 8),
            ]:
                root = Path(environment["HOME"], f"{driver}-{count}")
                add_cards(root, driver, count, [p.pid for p in sleepers[: JOBS * count // 8]])
                (root / "proc").symlink_to("/proc")
                measure(title, {**environment, "GPUWHY_SYSROOT": str(root)})
    finally:
        for sleeper in sleepers:
            sleeper.kill()
        for sleeper in sleepers:
            sleeper.wait()
