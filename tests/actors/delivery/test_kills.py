"""Exactly-once delivery between two processes on LevelDB, while either is killed."""

import random
import signal

import pytest

from support.nodes import BUILD, SANITIZER, Site, wait_for

ROUNDS = 4 if SANITIZER else 12
PAYEE = "brant://b/user/payee"


def start(node, other):
    node.start("--module", BUILD / "tests/actors/delivery/transfer.so", "--peer", other.address,
               "--data-dir", node.site.folder / node.name, "--set", "delivery.retry=20ms",
               "--set", "delivery.guarantee=exactly-once")


@pytest.mark.lasts(5)
def test_every_payment_counts_once_and_in_order_while_either_side_is_killed(tmp_path):
    dice = random.Random(6)
    with Site(tmp_path) as site:
        a, b = site.node("a"), site.node("b")
        start(a, b)
        start(b, a)
        acknowledged = 0
        for number in range(ROUNDS):
            a.tell("/user/payer", "pay", path=PAYEE)
            goal = acknowledged + dice.randrange(300, 3000)
            acknowledged = wait_for(
                lambda: (count := b.ask("/user/payee", "audit")["count"]) >= goal and count)
            victims = [[(a, b)], [(b, a)], [(a, b), (b, a)]][number % 3]
            for node, _ in victims:
                node.stop(signal.SIGKILL)
            for node, other in victims:
                start(node, other)
            assert b.ask("/user/payee", "audit")["count"] >= acknowledged
        a.tell("/user/payer", "pay", path="")
        paid = wait_for(
            lambda: not (books := a.ask("/user/payer", "audit"))["unconfirmed"] and books)
        assert paid["count"] >= acknowledged and not paid["out_of_turn"]
        assert b.ask("/user/payee", "audit") == paid
