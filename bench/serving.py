"""Scrapes of `gpuwhy serve`, and --hosts with many machines."""

from __future__ import annotations

import re
import subprocess
import time
import urllib.request
from pathlib import Path

from .rig import GPUWHY, cpu_seconds, resident_mib, server, verdict

ROUNDS = 6
SECONDS = 10
HOSTS = 100


def scrape_rate(url: str, *options: str) -> float:
    command = ["wrk", "--threads=1", "--connections=10", f"--duration={SECONDS}", *options, url]
    output = subprocess.check_output(command, text=True)
    assert "Non-2xx" not in output and "errors" not in output, output
    return float(re.findall(r"Requests/sec:\s*([\d.]+)", output)[0])


def scrapes() -> None:
    with server(8, 32) as environment:
        command = [str(GPUWHY), "serve", "--listen", "127.0.0.1:0"]
        serve = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
        try:
            assert serve.stderr
            url = serve.stderr.readline().split()[-1] + "metrics"
            before = cpu_seconds(serve.pid)
            time.sleep(3 * SECONDS)
            share = 100 * (cpu_seconds(serve.pid) - before) / (3 * SECONDS)
            size = len(urllib.request.urlopen(url).read()) / 1000
            print(f"\nserve with its history, 8 GPUs and 32 processes; /metrics has {size:.0f} kB")
            print(f"  with no client: {share:.2f}% of a core")
            rounds = [(scrape_rate(url), resident_mib(serve.pid)) for _ in range(ROUNDS)]
            rates, sizes = zip(*rounds)
            print(f"  {min(rates):.0f} to {max(rates):.0f} scrapes a second, in {ROUNDS} rounds")
            fresh = scrape_rate(url, "--header", "Connection: close")
            print(f"  {fresh:.0f} with a connection for each; 2,000: {verdict(fresh > 2000)}")
            print("  MiB with the helper, after each round:", *(f"{mib:.1f}" for mib in sizes))
            print(f"  under 15: {verdict(max(sizes) < 15)}")
        finally:
            serve.terminate()
            serve.wait()


def hosts() -> None:
    """With a stand-in for ssh, so this leaves out the logins."""
    with server(8, 32) as environment:
        folder = Path(environment["HOME"])
        (folder / "ssh").write_text('#!/bin/sh\nfor last; do :; done\nexec sh -c "$last"\n')
        (folder / "ssh").chmod(0o755)
        environment["PATH"] = f"{folder}:{GPUWHY.parent}:{environment['PATH']}"
        command = [str(GPUWHY), "--hosts", ",".join(f"node{n}" for n in range(HOSTS))]
        start = time.perf_counter()
        subprocess.run(command, env=environment, check=True, capture_output=True)
        print(f"\n--hosts, {HOSTS} machines of 8 GPUs and 32 processes, all running on this one")
        print(f"  the status view: {time.perf_counter() - start:.1f} s")
        watch = subprocess.Popen([*command, "--watch"], env=environment, stdout=subprocess.DEVNULL)
        time.sleep(SECONDS)
        before = time.clock_gettime(~watch.pid << 3 | 2)
        time.sleep(SECONDS)
        share = 100 * (time.clock_gettime(~watch.pid << 3 | 2) - before) / SECONDS
        status = Path(f"/proc/{watch.pid}/status").read_text()
        mib = int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024
        print(f"  --watch, the asking side alone: {share:.0f}% of a core, {mib:.0f} MiB")
        watch.terminate()
        watch.wait()
