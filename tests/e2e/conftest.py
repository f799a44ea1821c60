import tempfile
from pathlib import Path

import pytest
from rig import Machine
from terminal import Terminal


@pytest.fixture
def machine():
    # pytest's own folders have names too long for a socket.
    with tempfile.TemporaryDirectory(prefix="gpuwhy-") as directory:
        machine = Machine(Path(directory))
        yield machine
        machine.close()


@pytest.fixture
def root(machine):
    return machine.sysroot()


@pytest.fixture
def terminal(machine):
    terminal = Terminal(machine)
    yield terminal
    terminal.close()
