"""Types with codecs, through brantctl and between nodes."""

import base64
import json
import re
import shlex
import shutil

import pytest

from support.installs import succeed
from support.nodes import BUILD, ROOT, SANITIZER

OLD, NEW = "brant://old/user/depot", "brant://new/user/depot"
ORDER = {"customer": "Zoë", "lines": [{"item": "tea", "count": 2}, {"item": "jam", "count": 1}]}
INVOICE = {"customer": "Zoë", "total_cents": "500", "unknown_items": ["jam"]}


@pytest.fixture
def depots(site):
    old, new = site.node("old"), site.node("new")
    shared = ["--peer", old.address, "--key-file", site.key()]
    old.start(*shared, "--module", BUILD / "tests/mgmt/depot_old.so")
    new.start(*shared, "--module", BUILD / "tests/mgmt/depot_new.so",
              "--module", BUILD / "docs/examples/shop.so")
    old.await_peer(new)
    new.await_peer(old)
    return old, new


def test_each_version_of_a_schema_keeps_the_fields_of_the_other(depots):
    old, new = depots
    added = {"notes": ["fragile", "x" * 100_000], "inner": {"label": "gift"}}
    assert new.ask(OLD, "parcel", label="a", hops=1, **added) == {
        "label": "a", "hops": "2", **added}
    assert old.ask(NEW, "parcel", label="b", weight_oz=9) == {
        "label": "b", "hops": 1, "weight_oz": 9}


def test_what_a_node_cannot_read_fails_the_ask_with_the_reason(depots):
    old, new = depots
    cut_short = json.dumps({"bytes": base64.b64encode(b"\x0a\x05ab").decode()})
    assert new.failure("ask", "/user/depot", "smuggle", cut_short) == "malformed"
    assert new.failure("ask", OLD, "order", "{}") == "unknown_type"
    assert old.failure("ask", "brant://new/user/shop", "json",
                       '{"price":{"of":"tea"}}') == "unknown_type"
    assert new.ask(OLD, "parcel") == {"hops": "1"}
    dead_letters = old.settled_ledger()["dead_letters"]
    assert (dead_letters["malformed"], dead_letters["unknown_type"]) == (1, 2)


def test_the_shop_builds_against_the_installed_files(site):
    root = site.folder / "root"
    succeed(site, "meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    site.environment["PKG_CONFIG_PATH"] = str(next(root.rglob("brant.pc")).parent)
    prefix = next(root.rglob("brantd")).parent.parent
    flags = shlex.split(succeed(site, "pkg-config", f"--define-variable=prefix={prefix}",
                                "--cflags", "--libs", "brant-protobuf"))
    if SANITIZER:
        flags.append(f"-fsanitize={SANITIZER}")
    for name in ("shop.c", "shop.proto"):
        shutil.copy(ROOT / "docs/examples" / name, site.folder)
    succeed(site, "protoc-c", "--c_out=.", "shop.proto")
    succeed(site, "cc", "-shared", "-fPIC", "-o", "shop.so", "shop.c", "shop.pb-c.c", *flags)

    node = site.node().start("--module", "shop.so")
    assert node.ask("/user/shop", "order", **ORDER) == INVOICE
    assert node.ask("/user/shop", "json", price={"of": "cake"}) == {"is_sold": True, "cents": 400}
    assert node.failure("ask", "/user/shop", "order", '{"custmer":""}') == "bad_json"


def test_libbrant_does_not_need_protobuf(site):
    assert "protobuf" not in succeed(site, "readelf", "--dynamic", BUILD / "libbrant.so")


def test_the_snippets_of_the_guide_compile(site):
    snippets = re.findall(r"^```c\n(.*?)^```", (ROOT / "docs/messages.md").read_text(), re.M | re.S)
    assert snippets
    succeed(site, "protoc-c", "--c_out=.", f"--proto_path={ROOT / 'docs/examples'}", "shop.proto")
    succeed(site, "cc", "-std=c11", "-Wall", "-Werror", "-Wno-unused", "-fsyntax-only", "-xc", "-",
            "-I.", *(f"-I{folder}" for folder in ROOT.glob("*/include")),
            input="".join(snippets).encode())
