"""An installed Brant, used from outside the source tree."""

import shlex
import shutil
from pathlib import Path

from support.nodes import BUILD, SANITIZER

HERE = Path(__file__).parent


def succeed(site, *command):
    result = site.run(*command)
    assert result.returncode == 0, result.stdout.decode() + result.stderr
    return result.stdout.decode()


def test_a_program_finds_the_shipped_modules_in_the_build_tree(site):
    assert succeed(site, BUILD / "tests/mgmt/embedder") == "[1]\n"


def test_a_module_and_a_program_build_against_the_installed_files(site):
    root = site.folder / "root"
    succeed(site, "meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    package = next(root.rglob("brant.pc"))
    site.programs = next(root.rglob("brantd")).parent
    flags = shlex.split(succeed(
        site, "pkg-config", f"--define-variable=prefix={site.programs.parent}",
        "--cflags", "--libs", package))
    if SANITIZER:
        flags.append(f"-fsanitize={SANITIZER}")
    for source in ("modules/desk.c", "embedder.c"):
        shutil.copy(HERE / source, site.folder)
    succeed(site, "cc", "-shared", "-fPIC", "-o", "desk.so", "desk.c", *flags)
    succeed(site, "cc", "-o", "embedder", "embedder.c", *flags,
            f"-Wl,-rpath,{package.parent.parent}")

    node = site.node().start("--module", "desk.so", "--module", "echo")
    assert node.query("ask", "/user/sum", "add", '{"amount":4}') == {"value": 4}
    assert str(BUILD) + "/" not in Path(f"/proc/{node.process.pid}/maps").read_text()
    assert succeed(site, "./embedder") == "[1]\n"
