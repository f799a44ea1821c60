"""`python -m gpuwhy`, for where pip's folder of commands is not in PATH."""

import os
import signal
import sys

from ._program import program

# Python ignores these, and a job under `run` would inherit that.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
os.execv(program(), ["gpuwhy", *sys.argv[1:]])
