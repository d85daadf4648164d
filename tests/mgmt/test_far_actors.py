"""Watch, receipts, spawning and the two permissions, between brantd processes."""

import errno
import signal

from support.nodes import BUILD, wait_for

HAND = "brant://far/user/hand"


def test_watch_receipts_spawning_and_permissions(site):
    home, far = site.node("home"), site.node("far")
    shared = ["--set", f"peers={home.address},{far.address}", "--key-file", site.key(),
              "--module", BUILD / "tests/mgmt/scout.so", "--set", "cpus=none"]

    def errand(deed, **fields):
        return home.ask("/user/scout", "errand", deed=deed, node="far", **fields)

    def crew():
        return home.ask("/user/crew", "brant_get_routee_paths")["paths"]

    def far_hand():
        return home.ask(HAND, "brant_identify")["actor"]

    far.start(*shared, "--set", "lcores=2", "--set", "remoting.allow_stop=true")
    home.start(*shared, "--set", "/user/crew.router=round-robin",
               "--set", "/user/crew.pool_size=2", "--set", "/user/crew.pool_nodes=home, far")
    home.await_peer(far)
    assert errand("receipt", text=HAND)["reason"] == ""
    assert errand("spawn", text="hand")["error"] == -errno.EACCES
    assert "brant://far/" not in crew()
    assert errand("stop", actor=far_hand())["reason"] == ""
    assert errand("receipt", text=HAND)["reason"] == "no_such_path"

    far_scout = home.ask("brant://far/user/scout", "brant_identify")["actor"]
    assert errand("watch", actor=far_scout)["error"] == 0
    far.stop(signal.SIGKILL)
    far.start(*shared, "--set", "remoting.allow_spawn=hand, foot")
    wait_for(lambda: "terminated: stale_incarnation" in home.log())
    home.await_peer(far)

    assert errand("stop", actor=far_hand())["reason"] == "not_permitted"
    assert errand("spawn", text="foot")["error"] == -errno.ENOENT
    spawned = errand("spawn", text="hand")
    assert spawned["error"] == 0
    assert errand("stop", actor=spawned["actor"])["reason"] == ""
    assert errand("tour", text="hand")["error"] == 0
    wait_for(lambda: "brant://far/" in crew())
    answers = {home.query("ask", "/user/crew", "json", "1") for _ in range(2)}
    assert answers == set(crew().split())

    actors = far.query("status")["node"]["actors"]
    assert home.log().count("terminated:") == 1
    assert home.stop() == 0
    wait_for(lambda: far.query("status")["node"]["actors"] == actors - 1)
