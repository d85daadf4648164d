"""An installed Brant, used from outside the source tree. `.ci/package` tests the package."""

import re
import shlex
from pathlib import Path

from support.installs import build_and_load, succeed
from support.nodes import BUILD, ROOT, SANITIZER

SAMPLE = ROOT / "mgmt/packaging/brant.conf"


def test_a_program_finds_the_shipped_modules_in_the_build_tree(site):
    assert succeed(site, BUILD / "tests/mgmt/embedder") == "[1]\n"


def test_a_module_and_a_program_build_against_the_installed_files(site):
    root = site.folder / "root"
    succeed(site, "meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
    package = next(root.rglob("brant.pc"))
    site.programs = next(root.rglob("bin/brantd")).parent
    flags = shlex.split(succeed(
        site, "pkg-config", f"--define-variable=prefix={site.programs.parent}",
        "--cflags", "--libs", package))
    if SANITIZER:
        flags.append(f"-fsanitize={SANITIZER}")
    node = build_and_load(site, shlex.join([*flags, f"-Wl,-rpath,{package.parent.parent}"]))
    assert str(BUILD) + "/" not in Path(f"/proc/{node.process.pid}/maps").read_text()


def test_the_sample_config_runs_as_it_stands(site):
    node = site.node().start("--config", SAMPLE, "--data-dir", "data")
    assert node.query("ask", "/user/echo", "json", "[1]") == [1]


def test_the_examples_in_the_sample_config_are_real_keys_with_valid_values(site):
    text, count = re.subn(r"^#(?=\S)", "", SAMPLE.read_text(), flags=re.MULTILINE)
    assert count > 10
    (site.folder / "all.conf").write_text(text)
    succeed(site, BUILD / "brantd", "--check", "--config", "all.conf", "--data-dir", "data",
            "--key-file", site.key(), "--module", "echo", "--set", "cpus=none")
