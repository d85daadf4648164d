"""Adds what is new in the build to the lists in promised/, unless it breaks a promise."""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

import built  # noqa: E402
import headers  # noqa: E402

PROMISED = Path(__file__).resolve().parent / "promised"
COMMAND = "/usr/bin/python3 -B tests/contract/record.py"


def present():
    """For each list, a value under each name."""
    declared, layouts = headers.facts()
    return {"headers": declared, "layouts": layouts, "messages": dict(built.message_facts()),
            "metrics": dict(built.metric_facts()), "operation": dict(built.operation_facts()),
            "symbols": dict(built.symbol_facts())}


def read(name):
    lines = (PROMISED / f"{name}.txt").read_text().splitlines()
    return dict(line.partition(" = ")[::2] for line in lines if not line.startswith("#"))


def write(name, facts):
    # Fields keep their struct's order.
    keys = sorted(facts, key=lambda key: key.split(".")[0] if name == "layouts" else key)
    lines = [f"# Written by {COMMAND}. See docs/compatibility.md.",
             *(f"{key} = {facts[key]}" if facts[key] else key for key in keys)]
    (PROMISED / f"{name}.txt").write_text("\n".join(lines) + "\n")


def span(field):
    offset, size = map(int, field.split()[:2])
    return range(offset, offset + size)


def struct_breaks(name, old, new):
    """How the struct `name` has changed in a way that old programs would notice."""
    def spans(facts):
        return {key: span(value) for key, value in facts.items() if key.startswith(f"{name}.")}

    old_size, new_size = (int(facts[name].split()[0]) for facts in (old, new))
    before, after = spans(old), spans(new)
    spare = before.get(f"{name}.reserved", range(0))
    if new_size < old_size or (new_size > old_size and "grows" not in old[name]):
        yield f"{name} had {old_size} bytes, and has {new_size}"
    elif new_size > old_size and max(place.stop for place in after.values()) < new_size:
        yield f"{name} now ends in padding, which older libraries would take for a field"
    for key, place in after.items():
        is_in_union = list(before.values()).count(place) > 1
        is_spare = place.start in spare and place.stop <= spare.stop
        if key not in before and not (place.start >= old_size or is_spare or is_in_union):
            yield f"{key} lies where old programs have padding, or another field"


def breaks(name, old, new):
    for key, value in old.items():
        if name == "layouts" and "." not in key and key in new:
            yield from struct_breaks(key, old, new)
        elif name == "layouts" and key.endswith(".reserved"):
            continue
        elif key not in new:
            yield f"{key} is gone"
        elif new[key] != value:
            yield f"{key} was {value}, and is {new[key]}"


def complaint(name, old, new):
    """What to tell whoever made the list `name` differ, or None if it does not."""
    if broken := list(breaks(name, old, new)):
        return "\n  ".join(["This breaks what users were promised. Put it back, and add something "
                            "new beside it (see docs/compatibility.md):", *broken])
    if added := [key for key in old | new if old.get(key) != new.get(key)]:
        return "\n  ".join([f"These are not in promised/{name}.txt. Hide what users do not need. "
                            f"To keep the rest for good, run {COMMAND}", *added])
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--break", dest="may_break", action="store_true",
                        help="also record removals and changes, of what was never released")
    may_break = parser.parse_args().may_break
    lists = present()
    for name, facts in lists.items():
        if not may_break and any(breaks(name, read(name), facts)):
            sys.exit(complaint(name, read(name), facts))
    for name, facts in lists.items():
        write(name, facts)


if __name__ == "__main__":
    main()
