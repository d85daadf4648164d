"""push.example=chat, with two pages in headless Chromium."""

import contextlib
import itertools
import json
import os
import select
import shutil
import socket
import subprocess

import pytest

from support.nodes import PATIENCE_S, wait_for
from support.stock import MODULES, needs_npm, push_arguments

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--no-proxy-server",
         "--disable-extensions", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
         "--remote-debugging-pipe", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
LINES = "[...document.querySelectorAll('#lines p')].map(p => [...p.children].map(e => e.innerText))"


class Browser(contextlib.AbstractContextManager):
    """Chromium, which takes DevTools commands on descriptor 3 and answers on 4."""

    def __init__(self, site):
        self.pipe, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec "$@" 3<&0 4<&0 </dev/null', "sh", "chromium", *FLAGS,
                 f"--user-data-dir={site.folder}/profile"], stdin=theirs,
                env=site.environment | {"HOME": str(site.folder)})
        site.clients.append(self.process)
        self.numbers = itertools.count(1)
        self.unread = b""

    def call(self, method, page=None, **parameters):
        request = {"id": next(self.numbers), "method": method, "params": parameters}
        self.pipe.sendall(json.dumps(request | (page or {})).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                assert select.select([self.pipe], [], [], PATIENCE_S)[0], "Chromium is silent"
                self.unread += self.pipe.recv(65536) or pytest.fail("Chromium has ended")
            text, self.unread = self.unread.split(b"\0", 1)
            if (answer := json.loads(text)).get("id") == request["id"]:
                return answer.get("result", answer)

    def value(self, page, expression):
        answer = self.call("Runtime.evaluate", page, expression=expression, returnByValue=True)
        return answer.get("result", {}).get("value")

    def open(self, url):
        target = self.call("Target.createTarget", url=url)
        page = self.call("Target.attachToTarget", flatten=True, **target)
        wait_for(lambda: self.value(page, "document.querySelector('#status')?.innerText")
                 == "Connected")
        return page

    def type(self, page, field, text):
        self.value(page, f"document.getElementById('{field}').select()")
        self.call("Input.insertText", page, text=text)

    def __exit__(self, *exception):
        self.pipe.close()  # It ends with its pipe.
        self.process.wait(PATIENCE_S)


@needs_npm
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
@pytest.mark.lasts(5)
def test_two_pages_hear_each_other_and_markup_stays_text(site):
    port = site.reserve_ports()
    site.node().start(*push_arguments(
        port, example="chat", client_file=MODULES / "socket.io-client/dist/socket.io.min.js"))
    lines = [["Ann", "Grüß dich 🙂"], ["<i>Bob</i>", '<img src=x onerror="alert(1)"> &amp; \\"']]
    with Browser(site) as browser:
        pages = [browser.open(f"http://127.0.0.1:{port}/") for _ in lines]
        for count, (page, (name, text)) in enumerate(zip(pages, lines), 1):
            browser.type(page, "name", name)
            browser.type(page, "text", text)
            browser.value(page, "document.querySelector('button').click()")
            wait_for(lambda: all(len(browser.value(each, LINES)) == count for each in pages))
        for page in pages:
            assert browser.value(page, LINES) == lines
            assert browser.value(page, "document.querySelectorAll('img, i').length") == 0


def test_it_needs_the_clients_file(site):
    for settings, advice in ({}, "socket.io.min.js"), ({"client_file": "/absent"}, "No such file"):
        arguments = push_arguments(site.reserve_ports(), example="chat", **settings)
        result = site.run(*site.node().command(*arguments))
        assert result.returncode == 1 and advice in result.stderr
