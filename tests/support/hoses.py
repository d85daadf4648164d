"""Streams between connectors, each in a process of its own, and a broker for them."""

import contextlib
import getpass
import os
import shutil
import socket
import subprocess

import pytest

from support.nodes import BUILD, PATIENCE_S, wait_for

HOST = "127.0.0.1"
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/local/sbin:/usr/sbin")
needs_mosquitto = pytest.mark.skipif(not MOSQUITTO, reason="mosquitto is not installed")


def end(kind, **options):
    """A source or a sink, as tests/remoting/connectors/hose.c takes it."""
    return [kind, *(f"{key}={int(value) if value is True else value}"
                    for key, value in options.items())]


PRINT = end("print")


def lines_of(site, lines, **options):
    """A source of these lines."""
    path = site.folder / f"lines-{len(site.clients)}"
    path.write_text("".join(f"{line}\n" for line in lines))
    return end("file", path=path, lines=True, **options)


class Hose:
    def __init__(self, site, source, sink=PRINT, wrapper=()):
        self.output = site.folder / f"hose-{len(site.clients)}.out"
        self.log_path = self.output.with_suffix(".log")
        with self.output.open("w") as output, self.log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*wrapper, BUILD / "tests/remoting/connectors/hose", *source, "--", *sink],
                stdout=output, stderr=log, cwd=site.folder, env=site.environment)
        site.clients.append(self.process)

    def log(self):
        return self.log_path.read_text()

    def lines(self):
        return self.output.read_text().split("\n")[:-1]

    def until(self, condition):
        wait_for(lambda: self.process.poll() is not None or condition())
        assert condition(), self.log()
        return self

    def await_log(self, text, count=1):
        return self.until(lambda: self.log().count(text) >= count)

    def await_lines(self, count):
        return self.until(lambda: len(self.lines()) >= count).lines()

    def finish(self):
        assert self.process.wait(PATIENCE_S) == 0, self.log()
        return self.lines()

    def failure(self):
        """The errno's name and the text."""
        assert self.process.wait(PATIENCE_S) == 1, self.log()
        last = self.log().splitlines()[-1]
        assert last.startswith("failed with "), self.log()
        return last.removeprefix("failed with ")

    def kill(self):
        assert self.process.poll() is None, self.log()
        self.process.kill()
        self.process.wait()


class Broker:
    """A mosquitto on loopback, which keeps its sessions across a stop."""

    def __init__(self, site, *settings):
        self.site = site
        self.port = site.reserve_ports()
        self.config = site.folder / f"mosquitto-{self.port}.conf"
        self.log_path = self.config.with_suffix(".log")
        self.config.write_text("\n".join([
            f"user {getpass.getuser()}", f"listener {self.port} {HOST}", "set_tcp_nodelay true",
            "persistence true", f"persistence_location {site.folder}/", "max_queued_messages 0",
            f"log_dest file {self.log_path}", "log_dest stderr",
            *(settings or ["allow_anonymous true"]), ""]))
        self.start()

    def start(self):
        self.process = subprocess.Popen([MOSQUITTO, "-c", self.config])
        self.site.clients.append(self.process)
        wait_for(self.is_listening)

    def is_listening(self):
        assert self.process.poll() is None
        with contextlib.suppress(ConnectionError), socket.create_connection((HOST, self.port)):
            return True

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0

    def end(self, **options):
        return end("mqtt", **{"host": HOST, "port": self.port, **options})

    def publish(self, topic, lines, **options):
        Hose(self.site, lines_of(self.site, lines), self.end(topic=topic, **options)).finish()

    def subscribe(self, topic, sink=PRINT, **options):
        source = self.end(topic=topic, client_id="reader", **options)
        return Hose(self.site, source, sink).await_log("subscribed")
