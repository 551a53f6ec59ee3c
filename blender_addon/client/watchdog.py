"""Run as a script: kills a process and its children when standard input closes.

The system closes that pipe however Blender ends, and this works even when the process is stuck.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__":
    sys.stdin.buffer.read()
    with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of zombies
        os.killpg(int(sys.argv[1]), signal.SIGKILL)
