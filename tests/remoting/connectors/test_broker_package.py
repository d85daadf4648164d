"""How `run` installs the tests' broker, with stand-ins for the system's programs."""

import shutil
import subprocess

import pytest

from support.nodes import PATIENCE_S, ROOT

pytestmark = pytest.mark.skipif(shutil.which("mosquitto", path="/usr/bin:/usr/local/sbin"),
                                reason="this mosquitto cannot be hidden")

RETIRED = ["update-rc.d mosquitto disable", "service mosquitto stop"]


@pytest.mark.parametrize("changes, calls", [
    ({}, ["install", *RETIRED]),
    ({"apt-get": '[ "$2" = update ] || exit 1'}, RETIRED),
    ({"apt-get": '[ "$2" = update ] || kill $PPID'}, RETIRED),
    ({"dpkg-query": "echo =installed"}, []),
    ({"mosquitto": ""}, []),
    ({"systemctl": '[ "$1" = cat ]'}, []),
], ids=["fresh", "failed", "interrupted", "installed", "own program", "own service"])
def test_no_broker_is_left_running_and_none_that_was_there_is_touched(tmp_path, changes, calls):
    note = 'echo "${0##*/} $*" >>calls'
    programs = {
        "dpkg-query": 'case $* in *" mosquitto") ;; *) echo =installed ;; esac',
        "apt-get": '[ "$2" = update ] || echo install >>calls',
        "sudo": '[ "$1" = env ] && exec "$@"',
        "systemctl": "exit 1", "service": note, "update-rc.d": note, **changes,
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    (tmp_path / "calls").touch()
    subprocess.run([ROOT / "run", "packages", "mosquitto"], cwd=tmp_path, timeout=PATIENCE_S,
                   env={"PATH": f"{tmp_path}:/usr/bin"})
    assert (tmp_path / "calls").read_text().splitlines() == calls
