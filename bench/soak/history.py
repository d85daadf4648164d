"""Compares what the writers were told with what the journal holds.

Every write has a slot in a mapped file, at a place that follows from its identity. So one pass over
the journal and one over the slots do it all, and nothing on the heap grows with the writes.
"""

import collections
import itertools
import mmap
import shutil
import struct
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from verdicts import Verdict

# These follow soak.h, histories.c and writer.c.
TARGETS = 72
RIVAL = TARGETS
AUDITS = 4
AUDIT_EVERY = 7
MIX = 0x9e3779b97f4a7c15
SLOT = struct.Struct("<QQI27sB")  # The last byte is zero, and the checker's for its marks.
EVENT = struct.Struct("<9xB22xIIQ")  # A record's kind, and the payload of an `entered`.
KIND_EVENT = 1

STORED, AUDITED = 1, 2
# The failures which promise that nothing was written.
NOT_WRITTEN = {"refused", "rejected", "journal_unavailable", "superseded", "recovery_failed",
               "outbox_full", "buffer_full", "no_owner"}

# A line for each record of the soak's actors: the history's id and length, a number, the bytes.
EXPORT = """COPY (SELECT encode(id, 'escape'), last, sequence, encode(record, 'hex')
    FROM brant_histories JOIN brant_events ON history = number
    WHERE get_byte(id, 0) <> ascii('$') ORDER BY history, sequence) TO STDOUT"""

CLAIMS = {
    "lost": "no acknowledged write is lost",
    "twice": "no write is stored twice",
    "forked": "no history has a gap or a fork",
    "phantom": "nothing is stored that was not sent, or was refused",
    "order": "each writer's entries are stored in order",
    "delivery": "deliveries arrive exactly once",
}


class Slot(NamedTuple):
    sequence: int
    hash: int
    target: int
    padded_failure: bytes
    marks: int

    @property
    def outcome(self) -> str:
        failure = self.padded_failure.rstrip(b"\0").decode()
        return "acknowledged" if self.sequence else failure or "unanswered"


class Record(NamedTuple):
    history: str
    length: int
    sequence: int
    data: bytes


def chained(previous: int, writer: int, number: int) -> int:
    product = (previous ^ (writer << 32 | number)) * MIX % 2**64
    return product ^ product >> 32


def history_of(target: int) -> str:
    return {0: "registry/singleton", RIVAL: "account/1"}.get(target) or f"account/{target}"


def read_slots(path: Path, first: int = 0) -> Iterator[Slot]:
    with path.open("rb") as file:
        file.seek(first * SLOT.size)
        while len(data := file.read(SLOT.size)) == SLOT.size:
            yield Slot(*SLOT.unpack(data))


def read_records(lines: Iterable[str]) -> Iterator[Record]:
    for line in lines:
        history, length, sequence, data = line.split("\t")
        yield Record(history, int(length), int(sequence), bytes.fromhex(data))


class Checker:
    def __init__(self, table: mmap.mmap, places: dict[int, range]) -> None:
        self.table = table
        self.places = places  # Where each writer's slots begin in the table.
        self.verdicts = {name: Verdict(claim) for name, claim in CLAIMS.items()}
        self.outcomes: collections.Counter[str] = collections.Counter()

    def mark(self, writer: int, number: int, mark: int) -> Slot | None:
        """Return the slot as it was, if that write was ever sent."""
        if number >= len(self.places.get(writer, ())):
            return None
        place = self.places[writer][number]
        slot = Slot(*SLOT.unpack_from(self.table, place))
        self.table[place + SLOT.size - 1] |= mark
        return slot

    def check_history(self, records: Iterable[Record]) -> None:
        forked = self.verdicts["forked"]
        sequence = running = 0
        latest: dict[int, int] = {}
        for record in records:
            where = f"{record.history} at {record.sequence}"
            forked.expect(record.sequence == sequence + 1, "{} follows {}", where, sequence)
            sequence = record.sequence
            if record.data[9] != KIND_EVENT:
                continue
            _, writer, number, stored_hash = EVENT.unpack(record.data)
            if stored_hash != chained(running, writer, number):
                forked.fail(f"{where} was decided from a state that is not its history's")
            running = stored_hash
            where = f"write {writer}:{number}, in {where},"
            if record.history.startswith("audit/"):
                self.check_delivery(record, where, number, self.mark(writer, number, AUDITED))
                continue
            slot = self.mark(writer, number, STORED)
            self.check_write(record, where, running, slot)
            if slot and slot.target != RIVAL:
                self.verdicts["order"].expect(number >= latest.get(writer, 0),
                                              "{} follows number {}", where, latest.get(writer))
                latest[writer] = number
        if sequence != record.length:
            forked.fail(f"{record.history} ends at {sequence}, and not at {record.length}")

    def check_write(self, record: Record, where: str, running: int, slot: Slot | None) -> None:
        is_sent = slot and history_of(slot.target) == record.history
        self.verdicts["phantom"].expect(is_sent, "{} was never sent there", where)
        if not slot:
            return
        if slot.outcome in NOT_WRITTEN:
            self.verdicts["phantom"].fail(f"{where} had failed as {slot.outcome}")
        self.verdicts["twice"].expect(not slot.marks & STORED, "{} is a repeat", where)
        # Of two acknowledgements for one place, at least one fails here or counts as lost.
        if slot.sequence and (slot.sequence, slot.hash) != (record.sequence, running):
            self.verdicts["forked"].fail(f"{where} with hash {running:x}, was acknowledged at "
                                         f"{slot.sequence} with hash {slot.hash:x}")

    def check_delivery(self, record: Record, where: str, number: int, slot: Slot | None) -> None:
        if not slot or record.history != f"audit/{number % AUDITS}":
            self.verdicts["delivery"].fail(f"{where} was never sent there")
        elif slot.marks & AUDITED:
            self.verdicts["delivery"].fail(f"{where} is a repeat")

    def check_writer(self, writer: int) -> None:
        for number, place in enumerate(self.places[writer]):
            slot = Slot(*SLOT.unpack_from(self.table, place))
            is_stored, is_audited = bool(slot.marks & STORED), bool(slot.marks & AUDITED)
            self.outcomes[slot.outcome] += 1
            self.outcomes["stored"] += is_stored
            if slot.sequence:
                self.verdicts["lost"].expect(is_stored, "write {}:{}, acknowledged by {} at {}",
                                             writer, number, history_of(slot.target), slot.sequence)
            is_due = is_stored and slot.target != 0 and number % AUDIT_EVERY == 0
            if is_due or is_audited:
                self.verdicts["delivery"].expect(
                    is_due == is_audited, "write {}:{} to {} {}", writer, number,
                    history_of(slot.target), "never arrived" if is_due else "was not to be audited")


def check(folder: Path) -> tuple[dict[str, Verdict], dict[str, int]]:
    """Judge a run's `writes` and `journal.tsv`. Also count the writes by their outcomes."""
    with tempfile.TemporaryFile(dir=folder) as copy, (folder / "journal.tsv").open() as journal:
        places = {}
        for path in (folder / "writes").iterdir():
            start = copy.tell()
            with path.open("rb") as file:
                shutil.copyfileobj(file, copy)
            places[int(path.name)] = range(start, copy.tell() - SLOT.size + 1, SLOT.size)
        copy.write(b"\0")  # An empty file cannot be mapped.
        copy.flush()
        with mmap.mmap(copy.fileno(), 0) as table:
            checker = Checker(table, places)
            for _, records in itertools.groupby(read_records(journal), lambda it: it.history):
                checker.check_history(records)
            for writer in places:
                checker.check_writer(writer)
    return checker.verdicts, dict(checker.outcomes.most_common())
