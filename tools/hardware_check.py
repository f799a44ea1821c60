"""Checks gpuwhy on a real GPU: runs a known load, compares every field with nvidia-smi's, times
each driver call, saves a recording, and has doctor judge loads with known faults. It changes no
setting, and loads only free GPUs.

It needs only Python's standard library and the programs in the build folder.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

MIB = 1 << 20
LOAD_MIB = 1024
LARGEST_CONTEXT_MIB = 1024
TIMED_RUNS = 20

# How far a figure may be outside our two readings, which are taken before and after nvidia-smi's.
TOLERANCES = {"_bytes": 2 * MIB, "_percent": 10, "_celsius": 2, "_watts": 25, "clock_mhz": 60}
SCALES = {"_bytes": MIB}

# For each load: the rule that must find it, the seconds to watch, and the steps of gpuload.
WORKLOADS = {
    "leaking": ("memory-leak", 34, "alloc=1024 busy=1 ready repeat=200 alloc=20 busy=0.5"),
    "ghost": ("ghost-memory", 5, "alloc=1024 busy=1 orphan idle=1 ready wait"),
    "idle": ("idle-holder", 10, "alloc=1024 busy=1 idle=2 ready wait"),
    "input-bound": ("input-bound", 14, "alloc=1024 ready repeat=100 cpu=2 busy=0.7"),
    "spinning": ("suspected-hang", 10, "alloc=1024 spin=2 ready spin=600"),
    "healthy": ("", 10, "alloc=1024 busy=2 ready busy=600"),
}


class Check:
    def __init__(self, build: Path, out: Path) -> None:
        self.build = build
        self.out = out
        self.results: list[dict[str, Any]] = []
        listing = self.gpuwhy("fields", "--json")["fields"]
        self.fields = [f for f in listing if f["scope"] == "gpu" and f["nvidia_smi"]]

    def gpuwhy(self, *arguments: str) -> Any:
        done = subprocess.run([self.build / "gpuwhy", *arguments], stdout=subprocess.PIPE)
        if done.returncode not in (0, 3):
            sys.exit("hardware-check: gpuwhy cannot read a GPU here")
        return json.loads(done.stdout)

    def gpu(self, index: int, *more: str) -> Any:
        return self.gpuwhy("--json", "--id", str(index), *more)["gpus"][0]

    def expect(self, what: str, holds: bool, detail: object) -> None:
        self.results.append({"check": what, "passed": holds, "detail": str(detail)})
        print(f"{'ok  ' if holds else 'FAIL'}  {what}: {detail}")


def by_suffix(table: dict[str, int], name: str, fallback: int) -> int:
    return next((value for suffix, value in table.items() if name.endswith(suffix)), fallback)


def in_our_terms(field: dict[str, Any], text: str) -> Any:
    """One value of nvidia-smi's CSV, as gpuwhy's JSON would have it."""
    if text.startswith("[") or text == "N/A":
        return None
    if field["type"] == "number":
        return float(text.lstrip("P").split()[0]) * by_suffix(SCALES, field["name"], 1)
    if field["type"] == "boolean":
        return text == "Enabled"
    if field["type"] == "flags":
        return [name for bit, name in enumerate(field["values"]) if int(text, 16) >> bit & 1]
    return text.lower() if field["type"] == "choice" else text


def agrees(name: str, theirs: Any, ours: list[Any]) -> bool:
    if not isinstance(theirs, float) or None in ours:
        return theirs in ours
    slack = by_suffix(TOLERANCES, name, 0)
    return bool(min(ours) - slack <= theirs <= max(ours) + slack)


def ask_smi(index: int, query: str) -> list[list[str]] | None:
    command = ["nvidia-smi", "-i", str(index), query, "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True)
    return None if done.returncode else [line.split(", ") for line in done.stdout.splitlines()]


def compare_fields(check: Check, index: int, phase: str) -> None:
    before = check.gpu(index, "--all-fields")
    answers = [ask_smi(index, f"--query-gpu={field['nvidia_smi']}") for field in check.fields]
    after = check.gpu(index, "--all-fields")
    for field, rows in zip(check.fields, answers):
        name = field["name"]
        ours = [before[name], after[name]]
        if rows is None:
            print(f"skip  {phase} {name}: this nvidia-smi lacks {field['nvidia_smi']}")
            continue
        theirs = in_our_terms(field, rows[0][0])
        if theirs is None and None not in ours:
            print(f"skip  {phase} {name}: gpuwhy {ours[0]}, and nvidia-smi has no figure")
            continue
        holds = agrees(name, theirs, ours)
        check.expect(f"{phase} {name}", holds, f"gpuwhy {ours[0]}, nvidia-smi {rows[0][0]}")


def check_known_load(check: Check, index: int, pid: int, idle_bytes: int) -> None:
    gpu = check.gpu(index, "--all-fields")
    (check.out / "load.json").write_text(json.dumps(gpu, indent=2))
    grown = (gpu["memory_used_bytes"] - idle_bytes) / MIB
    fits = LOAD_MIB <= grown <= LOAD_MIB + LARGEST_CONTEXT_MIB
    check.expect(f"memory grows by {LOAD_MIB} MiB and a context", fits, f"{grown:.0f} MiB")
    busy = gpu["utilization_percent"]
    check.expect("a busy kernel is over 90% utilisation", (busy or 0) > 90, busy)
    check.expect("the GPU is no longer free", gpu["availability"] == "busy", gpu["availability"])
    ours = sorted(p["gpu_memory_bytes"] // MIB for p in gpu["processes"] if "compute" in p["kinds"])
    rows = ask_smi(index, "--query-compute-apps=used_gpu_memory") or []
    theirs = sorted(int(row[0].split()[0]) for row in rows)
    check.expect("process memory is nvidia-smi's", ours == theirs, f"{ours} and {theirs}")
    named = [p for p in gpu["processes"] if p["state"] == "running" and p["name"] == "gpuload"]
    if not named and check.gpuwhy("--json")["in_container"]:
        print("skip  the load's own row: this container cannot see the driver's PIDs")
        return
    check.expect("the load is listed under its pid", [p["pid"] for p in named] == [pid], pid)
    share = named[0]["utilization_percent"] if named else None
    check.expect("its own utilisation is over 80% or unknown", share is None or share > 80, share)


def time_calls(check: Check, index: int) -> Any:
    calls = json.loads(subprocess.check_output([check.build / "tools/nvml_times", str(index)]))
    print(f"\n{'driver call':<44}{'median ms':>10}{'max ms':>10}")
    for call in calls:
        remark = "" if call["outcome"] == "present" else f"  {call['outcome']}"
        print(f"{call['call']:<44}{call['median_ms']:>10.3f}{call['max_ms']:>10.3f}{remark}")
    return calls


def median_ms(*command: str | Path) -> float:
    times = []
    for _ in range(TIMED_RUNS):
        start = time.perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL)
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def under_load(check: Check, index: int, idle_bytes: int, visible: str) -> dict[str, Any]:
    steps = [f"alloc={LOAD_MIB}", "busy=2", "ready", "busy=600"]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": visible}
    command: list[str | Path] = [check.build / "tools/gpuload", *steps]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as load:
        try:
            if load.stdout is None or not load.stdout.readline():
                sys.exit("hardware-check: the CUDA load did not start")
            check_known_load(check, index, load.pid, idle_bytes)
            compare_fields(check, index, "load")
            calls = time_calls(check, index)
            one_shot = {
                "gpuwhy": median_ms(check.build / "gpuwhy"),
                "nvidia-smi": median_ms("nvidia-smi"),
            }
        finally:
            load.kill()
    print("\none shot, median:", ", ".join(f"{name} {ms:.1f} ms" for name, ms in one_shot.items()))
    return {"calls": calls, "one_shot_ms": one_shot}


def diagnose_workload(check: Check, gpu: Any, visible: str, name: str) -> None:
    rule, seconds, steps = WORKLOADS[name]
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": visible}
    # Under a shell of its own: the children of one program would count as ranks of one job.
    command = ["sh", "-c", '"$@"; exit', "sh", str(check.build / "tools/gpuload"), *steps.split()]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as load:
        try:
            if load.stdout is None or not load.stdout.readline():
                sys.exit("hardware-check: the CUDA load did not start")
            answer = check.gpuwhy(
                "doctor", "--json", f"--id={gpu['index']}", f"--duration={seconds}"
            )
        finally:
            os.killpg(load.pid, signal.SIGKILL)
    (check.out / f"doctor-{name}.json").write_text(json.dumps(answer, indent=2))
    findings = [finding for finding in answer["findings"] if finding["gpu"] is not None]
    rules = sorted(finding["rule"] for finding in findings)
    stray = [f for f in findings if f["severity"] != "info" and f["rule"] != rule]
    check.expect(
        f"doctor on the {name} load finds {rule or 'no fault'}",
        not stray and rule in (*rules, ""),
        rules,
    )
    time.sleep(1)


def diagnose_workloads(check: Check, free: list[Any], simulated: bool) -> None:
    """Side by side, if there are several free GPUs."""

    def in_turn(position: int) -> None:
        gpu = free[position]
        for name in list(WORKLOADS)[position :: len(free)]:
            diagnose_workload(check, gpu, str(gpu["index"]) if simulated else gpu["uuid"], name)

    with ThreadPoolExecutor(len(free)) as pool:
        list(pool.map(in_turn, range(len(free))))


def main() -> int:
    os.environ["GPUWHY_NVIDIA_ONLY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--out", type=Path, default=Path("build/hardware-check"))
    parser.add_argument("--no-doctor", action="store_true", help="skip the loads for doctor")
    arguments = parser.parse_args()
    check = Check(arguments.build, arguments.out)
    snapshot = check.gpuwhy("--json", "--wake")
    free = [gpu for gpu in snapshot["gpus"] if gpu["availability"] == "free"]
    if not free or shutil.which("nvidia-smi") is None:
        sys.exit("hardware-check: it needs nvidia-smi and a free GPU without MIG")
    gpu = free[0]
    simulated = snapshot["simulated"]
    label = "SIMULATED, not a hardware result: " if simulated else ""
    print(f"{label}GPU {gpu['index']}, {gpu['name']}, driver {snapshot['driver_version']}")

    check.out.mkdir(parents=True, exist_ok=True)
    recording = check.out / "recording.jsonl"
    record = ["record", "--force", "--all-fields", "--interval=0.25", f"--id={gpu['index']}"]
    with subprocess.Popen([check.build / "gpuwhy", *record, recording]) as recorder:
        try:
            time.sleep(1)  # a GPU that was just woken scrubs its memory
            compare_fields(check, gpu["index"], "idle")
            visible = str(gpu["index"]) if simulated else gpu["uuid"]
            timings = under_load(check, gpu["index"], gpu["memory_used_bytes"], visible)
            time.sleep(2)
        finally:
            recorder.terminate()
    after = check.gpuwhy("--json", "--replay", str(recording))["gpus"][0]["availability"]
    check.expect("the recording ends with the GPU free again", after == "free", after)
    if not arguments.no_doctor:
        diagnose_workloads(check, free, simulated)

    report = {"simulated": simulated, "driver": snapshot["driver_version"], "gpu": gpu["name"]}
    report.update(timings, checks=check.results)
    (check.out / "report.json").write_text(json.dumps(report, indent=2))
    failed = sum(not result["passed"] for result in check.results)
    print(f"{label}{len(check.results)} checks, {failed} failed; see {check.out}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
