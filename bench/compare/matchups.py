"""The cases that are compared: who runs what beside each, and its target."""

from dataclasses import dataclass, replace
from typing import NamedTuple

NAMES = {"brant": "Brant", "pekko": "Pekko", "caf": "CAF", "erlang": "Erlang", "zeromq": "ZeroMQ",
         "floor": "the floor"}
ACTOR_PEERS = ("pekko", "caf", "erlang")
PEERS = (*ACTOR_PEERS, "zeromq")
MEMIF = "shared memory standing in for a NIC"


class Trial(NamedTuple):
    """What one run measures. A peer's workload is `NAME/CORES`, and Brant's is its case."""

    runner: str
    workload: str


@dataclass(frozen=True)
class Unit:
    """Figures are stored as the peers print them, and shown times `scale`."""

    symbol: str
    scale: float
    counter: str  # In brant-bench's JSON, where it is the stored figure times `counter_scale`.
    counter_scale: float = 1
    more_is_better: bool = False

    def advantage(self, ours: float, theirs: float) -> float:
        return ours / theirs if self.more_is_better else theirs / ours

    def merit(self, figure: float) -> float:
        return self.advantage(figure, 1)


RATE = Unit("M msg/s", 1e-6, "items_per_second", more_is_better=True)
SECONDS = Unit("ms", 1e3, "real_time", counter_scale=1e3)
BYTES = Unit("bytes", 1, "bytes_per_actor")
MICROSECONDS = Unit("µs", 1, "p50_us")


@dataclass(frozen=True)
class Case:
    name: str
    unit: Unit
    workloads: tuple[str, ...]  # A peer's figure is the best of these.
    ratio: float = 0  # The targets. Zero is none.
    bound: float = 0
    floor: str = ""
    remark: str = ""
    peers: tuple[str, ...] = ACTOR_PEERS
    against: str = ""  # The ratio is to this peer, and otherwise to the best.
    needs_avx512: bool = False

    @property
    def label(self) -> str:
        return f"{self.name} ({self.remark})" if self.remark else self.name

    def peer_trials(self) -> list[Trial]:
        return [Trial(peer, workload) for peer in self.peers for workload in self.workloads]

    def trials(self) -> list[Trial]:
        floor = [Trial("floor", self.floor)] if self.floor else []
        return [Trial("brant", self.name), *floor, *self.peer_trials()]

    def on_machine(self, has_avx512: bool) -> "Case":
        if has_avx512 or not self.needs_avx512:
            return self
        return replace(self, ratio=self.ratio / 2, bound=self.bound / 2)


# Cases that share a workload are neighbours, so that its one run in a round lies between them.
CASES = {case.name: case for case in [
    Case("pairs/1", RATE, ("pairs/1",), 7, floor="pairs/1"),
    Case("pairs/2", RATE, ("pairs/2",), 7, floor="pairs/2"),
    Case("crosspairs/2", RATE, ("pairs/2",), 4, floor="crosspairs/2"),
    Case("pingpong/1", RATE, ("pingpong/1",), 9, floor="pingpong/1"),
    Case("ring/1", RATE, ("ring/1",), 9, floor="ring/1"),
    Case("fanin/2", RATE, ("fanin/1", "fanin/2"), 4),
    Case("scatter/1", RATE, ("scatter/1",), 30, floor="scatter/1"),
    Case("scatter_no_hook/1", RATE, ("scatter/1",), floor="scatter/1"),
    Case("spawn/2", SECONDS, ("skynet/2",), 20),
    Case("footprint", BYTES, ("idle/1",), bound=96),
    Case("remote/memif", RATE, ("stream/1",), 10, bound=50e6, remark=MEMIF, peers=PEERS,
         against="zeromq", needs_avx512=True),
    Case("remote/udp", RATE, ("stream/1",), 7, peers=PEERS, against="zeromq", needs_avx512=True),
    Case("rtt/memif", MICROSECONDS, ("rtt/1",), 30, remark=MEMIF, peers=PEERS),
    Case("rtt/udp", MICROSECONDS, ("rtt/1",), 5, floor="rtt/1", peers=PEERS),
]}
