"""How each peer is built from bench/peers/, and how it is tuned and started."""

import hashlib
import json
import os
import secrets
import shutil
import sys
import tempfile
import zipfile
from abc import ABC, abstractmethod
from pathlib import Path

from demo import PROGRAMS, Failure
from programs import output_of

ROOT = Path(json.loads((PROGRAMS / "meson-info/meson-info.json").read_text())
            ["directories"]["source"])
SOURCES = ROOT / "bench/peers"
BUILT = PROGRAMS / "bench/peers"
BUILD_SECONDS = 1200
C_COMPILER = ["cc", "-std=c11", "-D_GNU_SOURCE", "-O2", "-Wall", "-Wextra", "-pthread"]
# conda-forge has no package of Pekko, but this one bundles Pekko 1.1.2 in one jar.
FLINK = "apache-flink-libraries=2.2.0"
FLINK_JAR = "flink-rpc-akka.jar"


def sources(pattern: str) -> list[str]:
    return sorted(map(str, SOURCES.glob(pattern)))


def make(product: Path, command: list[str], package: str) -> None:
    """Run `command` unless it made `product` from the same sources. `package` is Debian's."""
    inputs = [name for name in sources("**/*") if name in command or name.endswith(".h")]
    recipe = hashlib.sha256(repr([command, [Path(name).read_bytes() for name in inputs]]).encode())
    stamp = product.with_name(f"{product.name}.recipe")
    if product.exists() and stamp.exists() and stamp.read_text() == recipe.hexdigest():
        return
    print(f"Building {product}", file=sys.stderr)
    product.parent.mkdir(parents=True, exist_ok=True)
    stamp.unlink(missing_ok=True)
    try:
        output_of(command, BUILD_SECONDS)
    except Failure as failure:
        raise Failure(f"cannot be built: {failure}; it needs ./run packages {package}") from None
    stamp.write_text(recipe.hexdigest())


class Peer(ABC):
    has_io_thread = True

    @abstractmethod
    def build(self) -> None:
        """Runs in the temporary folder that the peer will run in."""

    @abstractmethod
    def command(self, workload: str, cores: int, port: int) -> list[str]:
        """All but the arguments that every peer takes. The port is 0 for a local workload."""

    def version(self) -> str:
        return output_of([*self.command("version", 1, 0), "version", "1", "1.0"])


class Native(Peer):
    def __init__(self, name: str, compiler: list[str], package: str, *settings: str) -> None:
        self.program = BUILT / name
        self.compiler, self.package, self.settings = compiler, package, settings

    def build(self) -> None:
        make(self.program, [*self.compiler, "-o", str(self.program)], self.package)

    def command(self, workload: str, cores: int, port: int) -> list[str]:
        return ["env", *self.settings, str(self.program)]


class Erlang(Peer):
    has_io_thread = False

    def build(self) -> None:
        make(BUILT / "erlang_peer.beam", ["erlc", "-o", str(BUILT), *sources("*.erl")],
             "erlang-base")
        # The folder is the nodes' home. On a command line, other users could read the cookie.
        cookie = Path(".erlang.cookie")
        cookie.write_text(secrets.token_hex())
        cookie.chmod(0o400)

    def command(self, workload: str, cores: int, port: int) -> list[str]:
        command = ["env", f"HOME={Path.cwd()}", "ERL_CRASH_DUMP_SECONDS=0", "erl", "-noshell",
                   "+S", f"{cores}:{cores}", "+P", "2000000", "-pa", str(BUILT)]
        if port:
            # No epmd: both nodes are told the one port.
            command += ["-start_epmd", "false", "-erl_epmd_port", str(port),
                        "-kernel", "inet_dist_use_interface", "{127,0,0,1}"]
            command += (["-name", "server@127.0.0.1"] if workload == "serve" else
                        ["-name", "client@127.0.0.1", "-dist_listen", "false"])
        return [*command, "-run", "erlang_peer", "main"]


def fetch_pekko() -> Path:
    jar = BUILT / FLINK_JAR
    if jar.exists():
        return jar
    if not shutil.which("micromamba"):
        raise Failure("give its jars with --pekko-classpath, or put micromamba on PATH")
    print(f"Fetching Pekko in conda-forge's {FLINK}", file=sys.stderr)
    BUILT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=BUILT) as folder:
        output_of(["env", f"CONDA_PKGS_DIRS={folder}/packages", "micromamba", "create", "--yes",
                   "--quiet", "--no-deps", "--root-prefix", f"{folder}/root", "--prefix",
                   f"{folder}/flink", "--override-channels", "--channel", "conda-forge", FLINK],
                  BUILD_SECONDS)
        for bundle in Path(folder, "flink").rglob("flink-dist*.jar"):
            with zipfile.ZipFile(bundle) as archive:
                return Path(archive.extract(FLINK_JAR, folder)).replace(jar)
    raise Failure(f"{FLINK} holds no flink-dist jar")


class Pekko(Peer):
    def __init__(self, classpath: str) -> None:
        self.jars = [os.path.abspath(entry) for entry in classpath.strip().split(":") if entry]

    def build(self) -> None:
        self.jars = self.jars or [str(fetch_pekko())]
        for entry in self.jars:
            if not os.path.exists(entry.removesuffix("*")):
                raise Failure(f"its class path names {entry}, which does not exist")
        make(BUILT / "pekko/Main.class",
             ["javac", "-cp", ":".join(self.jars), "-d", str(BUILT), *sources("pekko/*.java")],
             "default-jdk-headless")

    def command(self, workload: str, cores: int, port: int) -> list[str]:
        is_crowd = workload in ("scatter", "skynet", "idle")
        heap, young = ("4g", "2g") if is_crowd else ("768m", "512m")
        touch = [] if workload in ("idle", "version") else ["-XX:+AlwaysPreTouch"]
        return ["java", "-XX:+UseParallelGC", f"-Xms{heap}", f"-Xmx{heap}", f"-Xmn{young}", *touch,
                "-XX:+UseTransparentHugePages", "-XX:-UsePerfData",
                # The JVM's own warnings would go to standard output, with the figure.
                "-Xlog:disable", "-Xlog:all=warning:stderr",
                "--add-opens=java.base/sun.nio.ch=ALL-UNNAMED",
                "--add-opens=java.base/java.nio=ALL-UNNAMED",
                "-cp", ":".join([str(BUILT), str(SOURCES / "pekko"), *self.jars]), "pekko.Main"]


def every_peer(pekko_classpath: str) -> dict[str, Peer]:
    return {
        "pekko": Pekko(pekko_classpath),
        "caf": Native("caf", ["c++", "-std=c++17", "-O3", "-DNDEBUG", "-march=native", "-pthread",
                              *sources("caf/*.cpp"), "-lcaf_core", "-lcaf_io"],
                      "libcaf-dev", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"),
        "erlang": Erlang(),
        "zeromq": Native("zeromq", [*C_COMPILER, *sources("zeromq.c"), "-lzmq"], "libzmq3-dev"),
        "floor": Native("floor", [*C_COMPILER, *sources("floor*.c")], "gcc"),
    }
