"""What brantd tells a service manager."""

import re
import select
import socket
import time

import pytest

from support.nodes import BUILD, PATIENCE_S

WATCHDOG_S = 0.2


class Manager:
    """The far end of NOTIFY_SOCKET."""

    def __init__(self, listener):
        self.listener = listener

    def notices(self, seconds=PATIENCE_S):
        deadline = time.monotonic() + seconds
        while select.select([self.listener], [], [], max(deadline - time.monotonic(), 0))[0]:
            yield dict(line.split("=", 1) for line in self.listener.recv(4096).decode().split("\n"))

    def await_notice(self, name, pattern=""):
        return next(notice for notice in self.notices()
                    if name in notice and re.match(pattern, notice[name]))


@pytest.fixture
def manager(site):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        site.environment["NOTIFY_SOCKET"] = str(site.folder / "notify")
        listener.bind(site.environment["NOTIFY_SOCKET"])
        yield Manager(listener)


def test_it_is_started_before_its_cluster_forms_and_asks_for_time_to_stop(site, manager):
    node, absent = site.node(), site.node("absent")
    node.spawn(node.command("--seed", absent.address, "--set", "shutdown.timeout=1min"))
    assert next(manager.notices()) == {"READY": "1"}
    assert node.query("status")["node"]["name"] == node.name
    manager.await_notice("STATUS", "Not ready: .*found no cluster")
    node.process.terminate()
    assert int(manager.await_notice("STOPPING")["EXTEND_TIMEOUT_USEC"]) > 10 * 60e6
    assert node.process.wait(PATIENCE_S) == 0


def test_a_stuck_handler_stops_the_pings_until_it_returns(site, manager):
    site.environment["WATCHDOG_USEC"] = str(int(WATCHDOG_S * 1e6))
    node = site.node()
    node.spawn(node.command("--module", BUILD / "tests/mgmt/desk.so", "--set",
                            "watchdog.threshold=200ms", "--set", "watchdog.live_timeout=800ms"))
    manager.await_notice("WATCHDOG")
    node.pipe("ask", "/user/stall", "json", "1")
    manager.await_notice("STATUS", "Stuck: lcore 0 ")
    assert not any("WATCHDOG" in notice for notice in manager.notices(3 * WATCHDOG_S))
    (site.folder / "go").touch()
    manager.await_notice("STATUS", "Serving")
    manager.await_notice("WATCHDOG")
    manager.listener.close()
    assert node.stop() == 0


def test_why_it_cannot_start_is_one_status_line(site, manager):
    site.node().refusal("--module", "./lost\nREADY=1\n\u00e9\udcff.so")
    notice = next(manager.notices())
    assert list(notice) == ["STATUS"] and notice["STATUS"].startswith("Cannot start: ")
    assert "lost?READY=1?\u00e9?.so" in notice["STATUS"]
