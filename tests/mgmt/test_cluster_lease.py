"""Two brantd processes whose ties a real PostgreSQL settles, with the default settings."""

import signal

import pytest

from support.clusters import Cluster, assert_untroubled, await_members, incarnation, leader
from support.databases import Database, Server, needs_postgresql
from support.nodes import wait_for

LEASE = ["--set", "membership.strategy=lease"]


def form(site, database):
    cluster = Cluster(site, "ab", *LEASE, "--journal", database.url)
    first = leader(cluster.form())
    return cluster, first, *cluster.without(first)


@needs_postgresql
@pytest.mark.lasts(15)
def test_either_node_outlives_the_other_and_comes_back_alone(site, database):
    cluster, first, second = form(site, database)
    for dead, survivor in (first, second), (second, first):
        await_members(cluster.nodes)
        leader(cluster.nodes)
        before = incarnation(survivor)
        dead.stop(signal.SIGKILL)
        await_members([survivor])
        assert incarnation(survivor) == before
        if dead is first:
            cluster.start(dead)
    first.stop(signal.SIGKILL)
    cluster.start(first)
    await_members([first])


@needs_postgresql
@pytest.mark.lasts(10)
def test_a_frozen_survivor_yields_to_the_node_that_founded_anew(site, database):
    cluster, first, second = form(site, database)
    first.pause()
    await_members([second])
    frozen = incarnation(second)
    second.pause()
    first.process.send_signal(signal.SIGCONT)
    await_members([first])
    founder = incarnation(first)
    second.process.send_signal(signal.SIGCONT)
    await_members(cluster.nodes)
    assert incarnation(first) == founder and incarnation(second) != frozen


@needs_postgresql
@pytest.mark.lasts(15)
def test_without_the_database_two_go_on_and_one_waits_for_it(site):
    with Server() as server:
        cluster, first, second = form(site, Database(server))
        server.stop()
        await_members(cluster.nodes)
        assert_untroubled(cluster.nodes)
        second.stop(signal.SIGKILL)
        wait_for(lambda: "stops serving" in first.log())
        wait_for(lambda: "lease cannot be used" in first.ctl("ready", timeout=0.5).stderr)
        server.start()
        await_members([first])


@pytest.mark.parametrize("journal", [[], ["--journal", "memory:"]])
def test_the_strategy_is_refused_without_a_shared_journal(site, journal):
    assert "set journal to the same postgresql:// URL" in site.node().refusal(*LEASE, *journal)


@needs_postgresql
def test_a_lease_of_an_unknown_format_is_reported_and_left_alone(site, database):
    cluster = Cluster(site, "a", *LEASE, "--journal", database.url)
    node, = cluster.form()
    node.stop(signal.SIGKILL)
    database.sql("UPDATE brant_leases SET value = set_byte(value, 0, 2), stamp = 7")
    cluster.start(node)
    wait_for(lambda: "a newer Brant's" in node.ctl("ready", timeout=0.5).stderr)
    assert database.sql("SELECT stamp FROM brant_leases") == "7"
