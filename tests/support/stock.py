"""The push service, and npm's stock client for it."""

import json
import subprocess

import pytest

from support.nodes import BUILD, ROOT

MODULES = BUILD / "npm/node_modules"
SCRIPTS = ROOT / "tests/remoting/push"
CONCIERGE = ["--module", BUILD / "tests/remoting/push/concierge.so"]
needs_npm = pytest.mark.skipif(not MODULES.is_dir(), reason="needs ./run npm")


def push_arguments(port, **settings):
    settings["listen"] = f"127.0.0.1:{port}"
    return ["--module", "push", *(f"--set=push.{key}={value}" for key, value in settings.items())]


def script(name, *arguments):
    return ["env", f"NODE_PATH={MODULES}", "node", SCRIPTS / name, *map(str, arguments)]


class Crowd:
    """Clients of /desk that are all in the room `all`. See crowd.js."""

    def __init__(self, site, count, *ports):
        self.process = subprocess.Popen(script("crowd.js", count, *ports),
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        site.clients.append(self.process)
        self.ids = self.answer()

    def answer(self):
        line = self.process.stdout.readline()
        assert line, "a client failed"
        return json.loads(line)

    def await_pushes(self, count):
        self.process.stdin.write(b"%d\n" % count)
        return self.answer()
