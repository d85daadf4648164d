/* Nodes that must not join, gossip that must not count, and nodes of a later version. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/cluster/state.h"
#include "mgmt/config/key_file.h"
#include "remoting/wire/control.h"
#include "tests/mgmt/sim/fleet.h"

#define CAPTURES_MAX 4096

/* D knocks at a cluster of three, whose leader is A. */
static void check_refusal(const char *settings, const char *at_leader, const char *at_newcomer)
{
	uint64_t epoch;
	brant_error why;

	fleet_begin(1, 3, "");
	fleet_form(3);
	epoch = fleet.nodes[A].machine->recollection.rank.epoch;
	fleet_start(D, settings);
	fleet_run(BRANT_SECONDS(12));
	CHECK_TEXT(fleet_serving(), "ABC");
	CHECK_EQUAL(fleet.nodes[A].machine->recollection.rank.epoch, epoch);
	for (unsigned node = A; node <= D; node++)
		CHECK_EQUAL(fleet.nodes[node].starts, 1);
	CU_ASSERT(fleet_logged("n0", at_leader));
	CU_ASSERT(fleet_logged("this node is not up", at_newcomer));
	cluster_explain(fleet_cluster(D), &why);
	if (!strstr(why.text, at_newcomer))
		CHECK_TEXT(why.text, at_newcomer);
	fleet_crash(D);
	fleet_start(D, "");
	CU_ASSERT(fleet_converge(BRANT_SECONDS(1)) != TIME_NEVER);
	fleet_end();
}

TEST(a_wrong_key_is_named_at_both_ends)
{
	char folder[] = "/tmp/brant-key-XXXXXX";
	char setting[64];
	const char *path = setting + strlen("key_file=");

	REQUIRE(mkdtemp(folder));
	sprintf(setting, "key_file=%s/key", folder);
	REQUIRE(key_file_create(path, NULL) == 0);
	check_refusal(setting, "127.0.0.4:7000: wrong_key", "wrong_key");
	unlink(path);
	rmdir(folder);
}

TEST(a_wrong_cluster_name_is_named_at_both_ends)
{
	check_refusal("cluster=other", "127.0.0.4:7000: wrong_cluster", "wrong_cluster");
}

TEST(a_duplicate_name_is_named_at_both_ends)
{
	static const char text[] = "duplicate_name: a member is already called n1";

	check_refusal("name=n1", text, text);
}

TEST(every_setting_that_differs_is_named_at_both_ends)
{
	check_refusal("membership.strategy=keep-oldest",
		      "other_settings: that node has membership.strategy = keep-oldest;",
		      "other_settings: that node has membership.strategy = keep-majority;");
	check_refusal("membership.strategy=static-quorum membership.quorum_size=2 "
		      "membership.heartbeat=100ms membership.pause=2s",
		      "membership.strategy = static-quorum, membership.quorum_size = 2, "
		      "membership.heartbeat = 100ms, membership.pause = 2s;",
		      "membership.strategy = keep-majority, membership.quorum_size = 0, "
		      "membership.heartbeat = 200ms, membership.pause = 1300ms;");
}

typedef void sender(brant_node *node, struct net_address to, const void *data, size_t size);

static sender *plain_send;
static struct flight *captures[CAPTURES_MAX];
static unsigned capture_count;

static void start_tapped(unsigned node, const char *settings, sender *tap)
{
	fleet_start(node, settings);
	plain_send = fleet.nodes[node].machine->platform.send;
	fleet.nodes[node].machine->platform.send = tap;
}

static void capture(brant_node *node, struct net_address to, const void *data, size_t size)
{
	plain_send(node, to, data, size);
	if (capture_count == CAPTURES_MAX)
		return;
	captures[capture_count] = flight_create(cluster_address(node->cluster), to, size);
	memcpy(captures[capture_count++]->bytes, data, size);
}

/* In the order of their sending, and slowly enough for the receivers' sockets. */
static void replay(unsigned count)
{
	for (unsigned i = 0; i < count; i++) {
		network_send(&fleet.sim->network, &(struct wire){ 0 }, flight_copy(captures[i]),
			     brant_sim_now(fleet.sim));
		fleet_run(BRANT_US(100));
	}
}

static void end_captures(void)
{
	while (capture_count)
		free(captures[--capture_count]);
	fleet_end();
}

static void check_replay_changes_nothing(unsigned count)
{
	const struct recollection *stored = &fleet.nodes[A].machine->recollection;
	uint64_t epoch = stored->rank.epoch;
	uint64_t reported = cluster_read_complaint(fleet_cluster(B), PROBLEM_STALE).count;

	replay(count);
	CU_ASSERT(fleet_has_converged());
	fleet_run(BRANT_SECONDS(5));
	CU_ASSERT(fleet_has_converged());
	CHECK_EQUAL(stored->rank.epoch, epoch);
	CU_ASSERT(cluster_read_complaint(fleet_cluster(B), PROBLEM_STALE).count > reported);
}

TEST(replayed_datagrams_change_nothing_and_keep_nobody_alive)
{
	unsigned count;

	fleet_begin(1, 3, "");
	for (unsigned node = A; node <= E; node++)
		start_tapped(node, "", capture);
	REQUIRE(fleet_converge(BRANT_SECONDS(2)) != TIME_NEVER);
	fleet_run(BRANT_MS(500));
	check_replay_changes_nothing(capture_count);
	CU_ASSERT(fleet_logged("n0", "stale_gossip") && fleet_logged("n1", "stale_gossip"));

	fleet_stop(E);
	count = capture_count;
	fleet_crash(D);
	for (uint64_t end_ns = brant_sim_now(fleet.sim) + BRANT_MS(4800);
	     brant_sim_now(fleet.sim) < end_ns;)
		replay(count);
	CU_ASSERT(fleet_has_converged());
	fleet_start(D, "");
	fleet_start(E, "");
	REQUIRE(fleet_converge(BRANT_SECONDS(2)) != TIME_NEVER);
	check_replay_changes_nothing(count);
	for (unsigned node = A; node <= E; node++)
		CHECK_EQUAL(fleet.nodes[node].starts, node < D ? 1 : 2);

	/* To nodes that are free, and then to the cluster that they found. */
	for (unsigned node = A; node <= E; node++)
		fleet_crash(node);
	for (unsigned node = A; node <= E; node++) {
		fleet_start(node, "");
		replay(count);
	}
	REQUIRE(fleet_converge(BRANT_SECONDS(6)) != TIME_NEVER);
	fleet_run(BRANT_SECONDS(1));
	check_replay_changes_nothing(count);
	end_captures();
}

static struct control_key open_key;

static void send_sealed(brant_node *node, struct net_address to, struct control head,
			const uint8_t *body, size_t size)
{
	uint8_t datagram[REMOTING_CONTROL_MAX_BYTES];

	plain_send(node, to, datagram, control_seal(&open_key, &head, body, size, datagram));
}

/* Its gossip has a field more, and beside each go a gossip kind and a control kind that are new. */
static void speak_as_newer(brant_node *node, struct net_address to, const void *data, size_t size)
{
	static const uint8_t new_field[] = { 200, 2, 0, 'h', 'i' };
	static const uint8_t new_kind[] = { 1, 1, 0, 200 };
	uint8_t body[CONTROL_FIELDS_MAX_BYTES];
	struct control head;

	control_read_head(data, size, &head);
	if (head.kind != CONTROL_GOSSIP) {
		plain_send(node, to, data, size);
		return;
	}
	CHECK_EQUAL(control_unseal(&open_key, data, &size, &head, body), ACCEPTED);
	memcpy(body + size, new_kind, sizeof(new_kind));
	send_sealed(node, to, head, body, size + sizeof(new_kind));
	memcpy(body + size, new_field, sizeof(new_field));
	send_sealed(node, to, head, body, size + sizeof(new_field));
	head.kind = 200;
	send_sealed(node, to, head, body, size);
}

TEST(a_newer_node_and_an_older_one_join_in_either_order)
{
	struct aead *aead = aead_create();

	REQUIRE(control_key_open(&open_key, aead, NULL));
	for (unsigned newer = A; newer <= B; newer++) {
		uint64_t counters[REMOTING_COUNTER_COUNT];

		fleet_begin(newer, 1, "");
		for (unsigned node = A; node <= B; node++) {
			if (node == newer) {
				start_tapped(node, "", speak_as_newer);
				sprintf(strchr(fleet_cluster(node)->terms, '\0'),
					"later.key = 1\n");
			} else {
				fleet_start(node, "");
			}
			CU_ASSERT(fleet_converge(BRANT_SECONDS(2)) != TIME_NEVER);
		}
		fleet_run(BRANT_SECONDS(10));
		CHECK_TEXT(fleet_serving(), "AB");
		CU_ASSERT(!strstr(brant_sim_log(fleet.sim), "warning"));
		remoting_read_counters(fleet_node(!newer)->remoting, counters);
		CHECK_EQUAL(counters[REMOTING_MALFORMED] + counters[REMOTING_UNAUTHENTIC], 0);
		for (unsigned problem = 0; problem < PROBLEM_COUNT; problem++)
			CHECK_EQUAL(cluster_read_complaint(fleet_cluster(!newer), problem).count,
				    0);
		fleet_end();
	}
	free(aead);
}
