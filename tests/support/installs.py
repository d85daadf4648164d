"""What a user does with an installed Brant."""

import shutil

from support.nodes import ROOT


def succeed(site, *command, **options):
    result = site.run(*command, **options)
    assert result.returncode == 0, result.stdout.decode() + result.stderr
    return result.stdout.decode()


def build_and_load(site, flags):
    """Build a module and a program with these shell words. Return the node that runs the module."""
    for source in ("modules/desk.c", "embedder.c"):
        shutil.copy(ROOT / "tests/mgmt" / source, site.folder)
    succeed(site, "sh", "-c", f"cc -shared -fPIC -o desk.so desk.c {flags}")
    succeed(site, "sh", "-c", f"cc -o embedder embedder.c {flags}")
    assert succeed(site, "./embedder") == "[1]\n"
    node = site.node().start("--module", "desk.so", "--module", "echo")
    assert node.query("ask", "/user/sum", "add", '{"amount":4}') == {"value": 4}
    return node
