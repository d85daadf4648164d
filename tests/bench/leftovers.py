"""Runs a program so that whatever it leaves behind can be found."""

import os
import subprocess
from pathlib import Path

from support.nodes import PATIENCE_S, wait_for


class Sandbox:
    """An empty working and temporary folder, whose name also marks every descendant process."""

    def __init__(self, folder):
        self.folder = folder / "sandbox"
        self.folder.mkdir()

    def start(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen(command, cwd=self.folder, text=True, start_new_session=True,
                                env={**os.environ, "TMPDIR": str(self.folder)}, **options)

    def finish(self, process):
        try:
            output, errors = process.communicate(timeout=2 * PATIENCE_S)
        finally:
            process.kill()
        assert self.processes() == []
        assert list(self.folder.iterdir()) == []
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def run(self, *command, **options):
        return self.finish(self.start(*command, **options))

    def processes(self):
        mark = f"TMPDIR={self.folder}".encode()
        return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/environ")
                if mark in environment(path)]

    def await_processes(self, count):
        wait_for(lambda: len(self.processes()) == count)


def environment(path):
    try:
        return path.read_bytes().split(b"\0")
    except OSError:
        return []
