from __future__ import annotations

import argparse
import json
import subprocess
from pathlib import Path
from random import Random
from typing import Any

from . import faulty, healthy, real_logs
from .recording import Scene, record

SHORT_WATCH_SECONDS = 10


def findings_of(program: str, text: str, *source: str) -> list[dict[str, Any]]:
    command = [program, "doctor", "--json", "--replay", *(source or "-")]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    return list(json.loads(done.stdout)["findings"])


def warned(findings: list[dict[str, Any]]) -> set[str]:
    return {finding["rule"] for finding in findings if finding["severity"] != "info"}


def score_faulty(program: str, seeds: range) -> dict[str, list[int]]:
    """For each kind: the jobs, and those found. `underfilled` never warns, so a note counts."""
    scores = {}
    for kind, rule in faulty.KINDS.items():
        found = 0
        for seed in seeds:
            scene = Scene(Random(f"{kind.__name__} {seed}"))
            findings = findings_of(program, record(scene, kind(scene), 0, scene.seconds))
            noted = rule == "underfilled" and any(finding["rule"] == rule for finding in findings)
            found += noted or rule in warned(findings)
        scores[kind.__name__] = [len(seeds), found]
    return scores


def score_healthy(program: str, seeds: range) -> dict[str, list[int]]:
    """Each job is watched whole, up to a random moment, and for 10 s from one."""
    scores = {}
    for kind in healthy.KINDS:
        alarms = 0
        for seed in seeds:
            scene = Scene(Random(f"{kind.__name__} {seed}"))
            cut = scene.chance.uniform(SHORT_WATCH_SECONDS, scene.seconds)
            for since, until in ((0, scene.seconds), (0, cut), (cut - SHORT_WATCH_SECONDS, cut)):
                scene.interval = 1 if since else scene.interval
                alarms += bool(
                    warned(findings_of(program, record(scene, kind(scene), since, until)))
                )
        scores[kind.__name__] = [3 * len(seeds), alarms]
    return scores


def score_logs(program: str, folder: Path) -> dict[str, dict[str, list[int]]]:
    plain, leaking = {}, {}
    for path, options in real_logs.logs(folder):
        findings = findings_of(program, "", str(path), *options)
        plain[path.name] = [
            1,
            bool(warned(findings)) or any(finding["rule"] == "memory-leak" for finding in findings),
        ]
        texts = [
            text
            for stretch in real_logs.stretches(program, path, options)
            for text in real_logs.with_leaks(stretch)
        ]
        if texts:
            leaking[path.name] = [
                len(texts),
                sum("memory-leak" in warned(findings_of(program, text)) for text in texts),
            ]
    return {"real logs with a warning or a leak": plain, "leaks added to real logs, found": leaking}


def main() -> None:
    parser = argparse.ArgumentParser(description="Scores the rules of `gpuwhy doctor`.")
    parser.add_argument("--program", default="build/gpuwhy")
    parser.add_argument("--logs", type=Path, help="a folder of nvidia-smi logs, with an index.json")
    parser.add_argument(
        "--first-seed", type=int, default=1000, help="those below 1000 are for tuning"
    )
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    tables = {
        "simulated faults, found": score_faulty(arguments.program, seeds),
        "simulated healthy watches with a warning": score_healthy(arguments.program, seeds),
        **(score_logs(arguments.program, arguments.logs) if arguments.logs else {}),
    }
    if arguments.json:
        print(json.dumps(tables))
        return
    for title, scores in tables.items():
        cases, hits = (sum(score[i] for score in scores.values()) for i in range(2))
        print(f"\n{title}: {hits} of {cases}, {100 * hits / max(1, cases):.1f}%")
        for name, (cases, hits) in scores.items():
            print(f"  {name:<36}{hits:>5} of {cases}")


main()
