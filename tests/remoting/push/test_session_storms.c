/* Numbered emits to devices and to a room, while nodes of both tiers come and go. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/remoting/push/stand_in.h"
#include "tests/support/seeds.h"

#define HOSTS 3
#define STRIKES 6

static unsigned emitted;

static uint64_t roll(uint64_t sides)
{
	return brant_sim_random(fleet.sim) % sides;
}

static void seat_all(brant_ctx *ctx)
{
	for (unsigned i = 0; i < PHONES; i++)
		brant_push_join(ctx, town.phones[i].sid, "hall", 0);
}

static void emit_next(brant_ctx *ctx)
{
	char json[16];
	int rc;

	sprintf(json, "[%u]", ++emitted);
	rc = brant_push_emit(ctx, .room = "hall", .name = "all", .json = json, .tag = TAG_COUNTED);
	for (unsigned i = 0; rc == 0 && i < PHONES; i++)
		rc = brant_push_emit(ctx, .device = town.phones[i].sid, .name = "own", .json = json,
				     .tag = TAG_COUNTED);
	if (rc < 0)
		fleet_condemn("an emit is refused: %s", strerror(-rc));
}

static void begin(uint64_t seed, const char *settings)
{
	town_begin(seed, HOSTS, settings);
	emitted = 0;
	for (unsigned i = 0; i < PHONES; i++)
		phone_dial(&town.phones[i], i % GATEWAYS, PUSH_BIND_NEW);
	as_handler(A, seat_all);
}

/* It ends with emits under way, for the next strike to hit. */
static void emit_for(unsigned rounds)
{
	for (unsigned i = 0; i < rounds; i++) {
		fleet_run(roll(BRANT_MS(800)));
		as_handler(A, emit_next);
	}
	handler_begin(A, emit_next);
	handler_begin(A, emit_next);
	fleet_run(roll(BRANT_US(1500)));
}

static void check_all_arrived(bool in_the_room)
{
	for (unsigned i = 0; i < 30 && town.confirmed < emitted * (PHONES + 1); i++)
		fleet_run(BRANT_SECONDS(1));
	fleet_run(BRANT_SECONDS(10));
	CHECK_EQUAL(town.confirmed, emitted * (PHONES + 1));
	for (const struct phone *phone = town.phones; phone < town.phones + PHONES; phone++) {
		CHECK_EQUAL(phone->own, emitted);
		CHECK_EQUAL(in_the_room ? phone->all : emitted, emitted);
		CHECK_EQUAL(phone->error ?: (int)phone->cause, 0);
	}
	CHECK_TEXT(town.told, "");
	fleet_end();
}

/* Its clients stop hearing a little before it dies, as when packets die in its buffers. */
static void kill_a_gateway(void)
{
	for (unsigned i = 0; i < PHONES; i++)
		town.phones[i].is_deaf = town.phones[i].node == B;
	emit_for(1);
	fleet_crash(B);
	emit_for(roll(12));
	for (unsigned i = 0; i < PHONES; i++)
		if (town.phones[i].node == B)
			phone_dial(&town.phones[i], A, PUSH_BIND_RESUME);
	emit_for(12);
	fleet_start(B, "push.gateway=2");
	emit_for(4);
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
	for (unsigned i = 1; i < PHONES; i += 2)
		phone_dial(&town.phones[i], B, PUSH_BIND_RESUME);
}

static void upset_the_journal(unsigned host)
{
	brant_sim_node *machine = fleet.nodes[host].machine;

	brant_sim_set_journal(
		machine, &(brant_sim_journal){ .failure = 0.1, .failure_after_commit = 0.1 }, NULL);
	emit_for(6);
	brant_sim_set_journal(machine, NULL, NULL);
}

/* A long cut has the node removed. That would end the emitter, so only a host suffers one. */
static void cut_the_data_of(unsigned node)
{
	brant_sim_node *machine = fleet.nodes[node].machine;

	brant_sim_set_link(fleet.sim, machine, NULL, &(brant_sim_link){ .data_loss = 1 }, NULL);
	emit_for(roll(node < GATEWAYS ? 3 : 40));
	brant_sim_set_link(fleet.sim, machine, NULL, NULL, NULL);
}

static void strike(unsigned kind)
{
	unsigned host = GATEWAYS + roll(HOSTS);

	if (kind == 0) {
		kill_a_gateway();
	} else if (kind == 1) {
		upset_the_journal(host);
	} else if (kind == 4) {
		cut_the_data_of(roll(GATEWAYS + HOSTS));
	} else if (kind == 5) {
		brant_sim_pause(fleet.nodes[host].machine, roll(BRANT_SECONDS(2)));
		emit_for(4);
	} else {
		if (kind == 2)
			fleet_crash(host);
		else
			fleet_stop(host);
		emit_for(kind == 2 ? 16 : 2);
		fleet_start(host, "");
	}
	emit_for(3);
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
	emit_for(0);
}

TEST(every_emit_arrives_once_and_in_order_through_any_storm)
{
	FOR_EACH_SEED(seed, .usual = 3, .sanitized = 1) {
		unsigned first;

		begin(seed, "");
		first = roll(STRIKES);
		emit_for(2);
		for (unsigned i = 0; i < STRIKES; i++)
			strike((first + i) % STRIKES);
		check_all_arrived(true);
	}
}

static void emit_to_each(brant_ctx *ctx)
{
	char json[16];

	sprintf(json, "[%u]", ++emitted);
	for (unsigned i = 0; i < PHONES; i++)
		brant_push_emit(ctx, .device = town.phones[i].sid, .name = "own", .json = json,
				.tag = TAG_COUNTED);
	town.confirmed++;
}

static void greet_the_hall(brant_ctx *ctx)
{
	brant_push_emit(ctx, .room = "hall", .name = "hello");
}

TEST(with_recovery_off_a_session_moves_with_its_rooms_and_loses_no_emit)
{
	begin(7, "push.recovery=off");
	for (unsigned i = 0; i < 200; i++)
		handler_begin(A, emit_to_each);
	fleet_stop(C);
	fleet_start(C, "");
	for (unsigned i = 0; i < 60; i++)
		as_handler(A, emit_to_each);
	as_handler(B, greet_the_hall);
	for (unsigned i = 0; i < PHONES; i++)
		CHECK_TEXT(town.phones[i].heard, "[\"hello\"]");
	check_all_arrived(false);
}
