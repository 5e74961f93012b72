"""For what shows only in a new process."""

import os
import subprocess
import sys

from tests.paths import ROOT


def python(code, folder=ROOT, **environment):
    """The lines that the code prints. It has to succeed."""
    command = [sys.executable, "-c", code]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()
