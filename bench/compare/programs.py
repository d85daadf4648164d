"""Runs a program to its end, and words its failure."""

import subprocess

import interrupts
from demo import Failure, running

PATIENCE_SECONDS = 120


def last_words(text: str) -> str:
    return " ".join(text.split())[-300:]


def attempt(command: list[str], seconds: float) -> subprocess.CompletedProcess[str]:
    with running(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                 stderr=subprocess.PIPE) as process:
        try:
            with interrupts.waiting():
                output, errors = process.communicate(timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Failure(f"no result in {seconds:g} s") from None
        return subprocess.CompletedProcess(command, process.returncode, output, errors)


def failure_of(ended: subprocess.CompletedProcess[str]) -> Failure:
    return Failure(last_words(ended.stderr or ended.stdout) or f"exit status {ended.returncode}")


def output_of(command: list[str], seconds: float = PATIENCE_SECONDS) -> str:
    ended = attempt(command, seconds)
    if ended.returncode:
        raise failure_of(ended)
    return ended.stdout.strip()
