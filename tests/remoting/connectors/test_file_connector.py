"""Files as sources and sinks, and what all connectors share."""

import os
import random
import resource

from support.hoses import Hose, end, lines_of
from support.nodes import wait_for

NUMBERS = [str(number) for number in range(3000)]


def test_bytes_are_copied_from_an_offset_over_what_was_there(site):
    data = random.Random(1).randbytes(6 << 20)
    (site.folder / "in").write_bytes(data)
    (site.folder / "out").write_bytes(data + data)
    Hose(site, end("file", path="in", offset=5), end("file", path="out")).finish()
    assert (site.folder / "out").read_bytes() == data[5:]


def test_lines_are_appended_clear_of_a_torn_one(site):
    long = "x" * 200_000
    (site.folder / "in").write_text(f"a\n\n{long}\nlast")
    (site.folder / "out").write_text("old\nto")
    Hose(site, end("file", path="in", lines=True),
         end("file", path="out", lines=True, appends=True)).finish()
    assert (site.folder / "out").read_text() == f"old\nto\na\n\n{long}\nlast\n"


def test_the_offset_covers_only_what_was_handled(site):
    source = lines_of(site, NUMBERS, offset_path="offset", window=64)
    hose = Hose(site, source, end("print", stall=1000)).await_log("stalled with 64")
    hose.kill()
    assert hose.lines() == NUMBERS[:1000]
    assert Hose(site, source + ["take=500"]).finish() == NUMBERS[1000:1500]
    assert Hose(site, source).finish() == NUMBERS[1500:]
    assert Hose(site, source).finish() == []


def test_a_file_is_followed_as_it_appears_grows_and_is_replaced(site):
    path = site.folder / "log"
    source = end("file", path=path, lines=True, follows=True, offset_path="offset")
    hose = Hose(site, source)
    wait_for((site.folder / "offset").exists)
    with path.open("w", buffering=1) as log:
        log.write("one\ntw")
        assert hose.await_lines(1) == ["one"]
        path.rename(site.folder / "log.1")
        log.write("o\n")
    path.write_text("three and more\n")
    hose.await_lines(3)
    path.write_text("four\n")
    assert hose.await_lines(4) == ["one", "two", "three and more", "four"]
    hose.kill()
    (site.folder / "new").write_text("another file\n")
    (site.folder / "new").rename(path)
    assert Hose(site, source + ["take=1"]).finish() == ["another file"]


def test_a_long_line_fails_the_stream_after_those_before_it(site):
    source = lines_of(site, ["12345678", "123456789", "c"], element_max_bytes=8, offset_path="at")
    hose = Hose(site, source)
    assert hose.failure().startswith("EMSGSIZE")
    assert hose.lines() == ["12345678"]
    assert (site.folder / "at").read_text().split()[0] == "9"
    hose = Hose(site, lines_of(site, ["a", "bcd"]), end("print", element_max_bytes=2))
    assert hose.failure() == "EMSGSIZE: the printer: an element of 3 bytes is over the limit of 2"
    assert hose.lines() == ["a"]


def test_mistakes_are_named(site):
    os.mkfifo(site.folder / "fifo")
    (site.folder / "two").write_text("a\nb\n")
    two, out = end("file", path="two"), end("file", path="out", lines=True)
    for source, sink, failure in [
        (end("file", path="none"), out, "ENOENT: none: No such file or directory"),
        (end("file", path="fifo"), out, "EINVAL: fifo: it is not a regular file"),
        (two + ["offset=5"], out, "EINVAL: two: the offset 5 is past its end"),
        (two + ["offset_path=two"], out, "EBADMSG: two: two does not hold an offset"),
        (two, out, "EINVAL: out: an element holds a line's end"),
        (two, end("file"), "EINVAL: a file sink needs a path"),
    ]:
        assert Hose(site, source, sink).failure() == failure


def test_a_users_own_sink_is_offered_the_rest_again_and_keeps_its_secret(site):
    hose = Hose(site, lines_of(site, NUMBERS), end("print", hiccup=1500, secret="sesame"))
    assert hose.finish() == NUMBERS
    assert "the printer: a hiccup with ***; trying again" in hose.log()


def test_lines_from_windows_are_the_same_lines_and_keep_their_offsets(site):
    (site.folder / "in").write_bytes("\ufeffone\r\n\r\n\ufeff\r\nt\ro\r\n".encode())
    source = end("file", path="in", lines=True, offset_path="offset", element_max_bytes=3)
    for part in (source + ["take=2"], source):
        Hose(site, part, end("file", path="out", lines=True, appends=True)).finish()
    assert (site.folder / "out").read_bytes() == "one\n\n\ufeff\nt\ro\n".encode()
    (site.folder / "wide").write_text("one\n", "utf-16")
    assert Hose(site, end("file", path="wide", lines=True)).failure() == (
        "EILSEQ: wide: the text is in UTF-16; convert it to UTF-8")


def test_a_write_that_runs_out_of_room_leaves_whole_lines_and_loses_none(site):
    source = end("file", path="in", lines=True, follows=True, offset_path="offset")
    sink = end("file", path="out", lines=True, appends=True)
    hose = Hose(site, source, sink, ["env", "--ignore-signal=XFSZ"])
    wait_for((site.folder / "out").exists)
    resource.prlimit(hose.process.pid, resource.RLIMIT_FSIZE, (5002, 5002))
    (site.folder / "in").write_text("".join(f"{number}\n" for number in NUMBERS))
    assert hose.failure().startswith("EFBIG")
    assert (site.folder / "out").read_text().split() == NUMBERS[:1222]
    Hose(site, end("file", path="in", lines=True, offset_path="offset"), sink).finish()
    assert list(dict.fromkeys((site.folder / "out").read_text().split())) == NUMBERS


def test_an_aborted_stream_does_not_wait_for_a_stalled_sink(site):
    source = lines_of(site, "abc", follows=True, offset_path="offset", abort="switch")
    hose = Hose(site, source, end("print", stall=1, connect_timeout_ns=50_000_000))
    hose.await_log("stalled with 2")
    (site.folder / "switch").write_text("now")
    assert hose.failure() == "EINTR: aborted"
    assert (site.folder / "offset").read_text().split()[:1] in ([], ["2"])
