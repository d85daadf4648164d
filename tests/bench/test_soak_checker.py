"""The soak's checker, on a small sound history and on damaged copies of it."""

import struct
import sys

import pytest
from support.nodes import BUILD

sys.path.append(str(BUILD / "bench/soak"))

import faults  # noqa: E402
import history  # noqa: E402
import verdicts  # noqa: E402

ACCOUNT, AUDIT = "account/1", "audit/0"
LEDGER = {"sent": 5, "received": 4, "handled": 3, "transmitted": 2, "unconfirmed": 1,
          "in_flight": 0, "dead_letters": {"timeout": 1, "gated": 2}}


class Run:
    """Writers 0 and 1 take turns at one account. Their writes numbered 0 go on to an audit."""

    def __init__(self):
        self.slots = {0: [], 1: []}
        self.journal = {ACCOUNT: [], AUDIT: []}
        self.lengths = {}
        for writer in (0, 1) * 3:
            self.slots[writer].append(self.store(ACCOUNT, writer, len(self.slots[writer])))
        self.store(AUDIT, 0, 0)
        self.store(AUDIT, 1, 0)

    def store(self, name, writer, number):
        """Return the slot that acknowledges it."""
        events = self.journal[name]
        running = history.chained(events[-1][-1] if events else 0, writer, number)
        events.append((len(events) + 1, writer, number, running))
        return history.Slot(len(events), running, 1, b"", 0)

    def send(self, writer, failure):
        self.slots[writer].append(history.Slot(0, 0, 1, failure, 0))
        return writer, len(self.slots[writer]) - 1

    def failures(self, folder):
        (folder / "writes").mkdir()
        for writer, slots in self.slots.items():
            (folder / f"writes/{writer}").write_bytes(
                b"".join(history.SLOT.pack(*slot) for slot in slots))
        (folder / "journal.tsv").write_text("".join(
            f"{name}\t{self.lengths.get(name, events[-1][0])}\t{sequence}\t"
            f"{struct.pack('<8xBB22xIIQ', 1, 1, *event).hex()}\n"
            for name, events in self.journal.items() for sequence, *event in events))
        checks, self.outcomes = history.check(folder)
        return {name for name, verdict in checks.items() if verdict.violations}


def lose_the_last(run):
    run.journal[ACCOUNT].pop()


def lose_one_between(run):
    del run.journal[ACCOUNT][2]


def lose_an_unacknowledged_end(run):
    run.lengths[ACCOUNT] = 7


def acknowledge_one_place_twice(run):
    run.journal[ACCOUNT].pop()
    run.slots[0].append(run.store(ACCOUNT, 0, 3))


def acknowledge_another_place(run):
    run.slots[0][1] = run.slots[0][1]._replace(sequence=4)


def acknowledge_another_past(run):
    run.slots[0][1] = run.slots[0][1]._replace(hash=1)


def decide_from_an_old_state(run):
    write = run.send(0, b"timeout")
    run.journal[ACCOUNT].append((7, *write, history.chained(run.journal[ACCOUNT][2][-1], *write)))


def store_twice(run):
    write = run.send(0, b"timeout")
    run.store(ACCOUNT, *write)
    run.store(ACCOUNT, *write)


def store_what_nobody_sent(run):
    run.store(ACCOUNT, 0, 3)


def store_what_was_fenced(run):
    run.store(ACCOUNT, *run.send(0, b"superseded"))


def store_out_of_order(run):
    for write in reversed([run.send(0, b""), run.send(0, b"")]):
        run.store(ACCOUNT, *write)


def lose_a_delivery(run):
    run.journal[AUDIT].pop()


def deliver_twice(run):
    run.store(AUDIT, 0, 0)


@pytest.mark.parametrize("damage, failures", [
    (lose_the_last, {"lost"}), (lose_one_between, {"lost", "forked"}),
    (lose_an_unacknowledged_end, {"forked"}), (acknowledge_one_place_twice, {"lost"}),
    (acknowledge_another_place, {"forked"}), (acknowledge_another_past, {"forked"}),
    (decide_from_an_old_state, {"forked"}), (store_twice, {"twice"}),
    (store_what_nobody_sent, {"phantom"}), (store_what_was_fenced, {"phantom"}),
    (store_out_of_order, {"order"}), (lose_a_delivery, {"delivery"}), (deliver_twice, {"delivery"}),
])
def test_damage_fails_its_own_checks(tmp_path, damage, failures):
    run = Run()
    damage(run)
    assert run.failures(tmp_path) == failures


def test_a_write_of_unknown_outcome_may_be_stored_or_not(tmp_path):
    run = Run()
    run.store(ACCOUNT, *run.send(0, b"write_failed"))
    run.send(0, b"write_failed")
    run.send(1, b"")
    assert run.failures(tmp_path) == set()
    assert run.outcomes == {"acknowledged": 6, "stored": 7, "write_failed": 2, "unanswered": 1}


def test_a_ledger_must_balance_and_at_rest_have_nothing_in_flight():
    busy, short = LEDGER | {"sent": 6, "in_flight": 1}, LEDGER | {"sent": 6}
    assert verdicts.judge_ledgers([LEDGER], [LEDGER, busy]).violations == 0
    assert verdicts.judge_ledgers([busy, short], [short]).violations == 3


@pytest.mark.parametrize("key, at_age, violations", [
    ("resident_kib", lambda age: 100 * min(age, 600), 0),
    ("resident_kib", lambda age: 90_000 * (1500 < age < 1600), 0),
    ("resident_kib", lambda age: 4 * age, 1),
    ("descriptors", lambda age: age // 60, 1),
    ("threads", lambda age: age // 60, 1),
])
def test_growth_fails_but_warm_up_and_a_burst_do_not(key, at_age, violations):
    life = verdicts.Life("e", {age: dict.fromkeys(verdicts.GROWTH_MAX, 9) | {key: at_age(age)}
                               for age in range(0, 1800, 2)})
    verdict = verdicts.judge_memory([life])
    assert (verdict.checked, verdict.violations) == (1, violations)


def test_a_seed_deals_the_same_faults_whether_or_not_the_elder_is_spared():
    kinds = list(faults.KINDS)
    deals = zip(range(90), faults.deal(1, kinds, lambda: False),
                faults.deal(1, kinds, lambda: True))
    struck = set()
    for _, fault, sparing in deals:
        assert (fault.kind, fault.seconds) == (sparing.kind, sparing.seconds)
        assert faults.ELDER not in sparing.victims
        struck |= {fault.kind} if faults.ELDER in fault.victims else set()
    assert struck and not struck & {"kill", "rolling-restart"}


def test_the_elder_is_killed_only_if_nobody_is_spared():
    def victims(has_elder):
        deal = faults.deal(1, ["kill"], lambda: True, has_elder)
        return {victim for _, fault in zip(range(50), deal) for victim in fault.victims}

    assert victims(False) - victims(True) == {faults.ELDER}
