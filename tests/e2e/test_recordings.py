"""`gpuwhy record` and `--replay`."""

import json
import random

import pytest
from rig import GPUWHY, ROOT, eventually


@pytest.fixture
def lines(machine):
    """A recording of ten samples of the demo, in the file `demo`."""
    machine.run("record", "demo", "--demo", "--count", 10, "--speed", "max")
    return (machine.directory / "demo").read_bytes().splitlines(keepends=True)


def replay(machine, contents, **more):
    (machine.directory / "edited").write_bytes(contents)
    done = machine.run("--json", "--watch", "--replay", "edited", **more)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def test_a_replay_shows_what_the_machine_showed(machine, root):
    root.process(11)
    machine.simulate(
        "gpu util=55 energy=N/A",
        "process pid=11 memory=900 util=50",
        "gpu",
        "fault gpu=1 status=15",
    )
    machine.run("record", "saved", "--count", 1, "--command-lines", status=3)
    live, replayed = machine.gpus(status=3), machine.gpus("--replay", "saved", status=3)
    for gpus in (live, replayed):
        del gpus[0]["processes"][0]["start_time"], gpus[0]["processes"][0]["age_seconds"]
    # A recording also keeps what doctor needs, which the status view does not ask for.
    ours, theirs = replayed[0]["processes"][0], live[0]["processes"][0]
    for key, reason in theirs["missing"].items():
        if reason == "not_asked":
            ours[key], ours["missing"][key] = None, reason
    assert replayed == live
    heading = machine.text("--replay", "saved", status=3).splitlines()[0]
    assert "replay" in heading and "SIMULATED" in heading


def test_command_lines_are_saved_only_on_request(machine, root):
    root.process(11, command=b"python\0--token=secret\0")
    machine.simulate("gpu", "process pid=11 memory=900")
    machine.run("record", "plain", "--count", 1)
    (machine.directory / "whole").touch(0o644)
    machine.run("record", "whole", "--count", 1, "--command-lines")
    machine.run("record", "copy", "--replay", "whole")
    saved = {name: machine.directory / name for name in ("plain", "whole", "copy")}
    assert [name for name, path in saved.items() if "secret" in path.read_text()] == ["whole"]
    assert saved["whole"].stat().st_mode & 0o077 == 0
    assert machine.text("-p", "--replay", "plain").endswith("python\n")


def test_what_does_not_change_is_written_once(lines):
    assert len(lines) == 11 and b"".join(lines).count(b"GPU-de300003") == 1


def test_one_shot_shows_the_last_sample_of_a_long_file_or_a_pipe(machine):
    machine.run("record", "long", "--demo", "--count", 1300, "--speed", "max", "--id", 2)
    text = (machine.directory / "long").read_text()
    last = json.loads(text.splitlines()[-1])["time"]
    assert text.count('{"full"') == 3
    assert machine.snapshot("--replay", "long")["time"] == last
    assert machine.snapshot("--replay", "-", stdin=text)["time"] == last


def test_a_file_cut_anywhere_opens_up_to_the_cut(machine, lines):
    whole = b"".join(lines)
    expected, _ = replay(machine, whole)
    for cut in random.Random(1).sample(range(len(lines[0] + lines[1]), len(whole) - 1), 12):
        samples, _ = replay(machine, whole[:cut])
        assert samples == expected[: whole[: cut + 1].count(b"\n") - 1]


def test_a_damaged_line_costs_only_itself_and_is_counted(machine, lines):
    expected, _ = replay(machine, b"".join(lines))
    lines[4] = b"\0" * 300 + lines[4][300:]
    lines[6] = b"[" * 100_000 + b"\n"
    samples, warning = replay(machine, b"".join(lines))
    assert samples == expected[:3] + expected[4:5] + expected[6:]
    assert "skipped 2 damaged" in warning


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", "\n \n").rstrip()).encode(),
        lambda text: text.replace('"gpus":[{', '"future":[1],"gpus":[{"future":{},').encode(),
    ],
    ids=["crlf", "bom", "utf-16", "blank-lines", "unknown-fields"],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(machine, lines, resave):
    whole = b"".join(lines)
    assert replay(machine, resave(whole.decode())) == replay(machine, whole)


def test_joined_recordings_play_one_after_the_other(machine, lines):
    samples, warning = replay(machine, b"".join(lines + lines))
    assert len(samples) == 20 and warning == ""


@pytest.mark.parametrize(
    "contents, words",
    [
        (b"", "is empty"),
        (b"timestamp, name\n", "not a gpuwhy recording"),
        (b'{"format":2,"recording":"gpuwhy"}\n', "Use a newer gpuwhy"),
        (b'{"format":1,"recording":"gpuwhy"}\n{"full":1,"ti', "no whole sample"),
    ],
)
def test_what_is_no_recording_is_refused_with_the_cause(machine, contents, words):
    assert words in replay(machine, contents, status=1)[1]


def test_endless_or_unreadable_input_is_refused(machine):
    assert "not a gpuwhy recording" in machine.run("--replay", "/dev/zero", status=1).stderr
    assert "Is a directory" in machine.run("--replay", ".", status=1).stderr


def test_a_file_is_replaced_only_on_request_and_only_by_a_sample(machine, lines):
    path = machine.directory / "demo"
    assert "--force" in machine.run("record", "demo", status=1).stderr
    machine.run("record", "demo", "--force", "--replay", "./demo", status=2)
    machine.simulate("fault call=Init status=9")
    machine.run("record", "demo", "--force", status=1)
    assert path.read_bytes() == b"".join(lines)
    machine.run("record", "demo", "--force", "--demo", "--count", 1)
    assert path.read_text().count("\n") == 2


def test_a_place_that_cannot_be_written_is_named(machine):
    assert "No space left" in machine.run("record", "/dev/full", status=1).stderr
    assert "no/such: No such file" in machine.run("record", "no/such", status=1).stderr


def test_a_killed_recorder_loses_nothing(machine):
    path = machine.directory / "saved"
    process = machine.start(GPUWHY, "record", path, "--interval", "0.02")
    eventually(lambda: path.exists() and path.read_text().count("\n") > 5)
    process.kill()
    process.wait()
    assert len(machine.samples("--watch", "--replay", path)) >= 5


def test_duration_counts_the_samples_own_time(machine):
    machine.run(
        "record", "hour", "--demo", "--speed", "max", "--interval", "10m", "--duration", "1h"
    )
    assert len(machine.samples("--watch", "--replay", "hour")) == 7
    assert len(machine.samples("--replay", "hour", "--duration", "20m")) == 3


def test_format_1_still_opens_whole(machine):
    path = ROOT / "tests/fixtures/recording-format-1.jsonl"
    samples = machine.samples("--watch", "--replay", path, status=3)
    expected = path.with_suffix(".expected.json").read_text().splitlines()
    assert len(samples) == len(expected) == 4
    for sample, line in zip(samples, expected):
        assert_contains(sample, json.loads(line))


def assert_contains(actual, expected):
    """Later releases may add fields."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_contains(actual[name], value)
    elif isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_contains(*pair)
    else:
        assert actual == expected
