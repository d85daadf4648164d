/* Questions to every node, on a bad network and with bad datagrams. */
#include "dataplane/random.h"
#include "mgmt/canvass/state.h"
#include "remoting/wire/bytes.h"
#include "tests/mgmt/sim/fleet.h"

static struct canvass *ask_from(unsigned node)
{
	struct canvass *canvass = NULL;

	REQUIRE(canvass_start(fleet_node(node), brant_sim_ctx(fleet.nodes[node].machine),
			      &(struct canvass_plan){ .topic = "ledger" }, &canvass) == 0);
	return canvass;
}

/* @return A letter for each node that has answered, and '-' for each other. */
static const char *finish(struct canvass *canvass)
{
	static char letters[8];
	json_t *rows, *row;
	size_t i;

	for (unsigned step = 0; !canvass_is_done(canvass); step++) {
		REQUIRE(step < 1000);
		fleet_run(BRANT_MS(10));
	}
	rows = canvass_finish(canvass);
	json_array_foreach(rows, i, row)
		letters[i] =
			json_object_get(json_object_get(row, "answer"), "handled")
				? (char)('A' + json_string_value(json_object_get(row, "node"))[1] -
					 '0')
				: '-';
	letters[json_array_size(rows)] = '\0';
	json_decref(rows);
	return letters;
}

TEST(every_member_answers_through_loss_and_one_that_is_gone_is_given_up)
{
	for (uint64_t seed = 1; seed <= 5; seed++) {
		fleet_begin(seed, 1, "");
		fleet_form(3);
		brant_sim_set_link(fleet.sim, NULL, NULL,
				   &(brant_sim_link){ .delay_ns = BRANT_MS(1),
						      .jitter_ns = BRANT_MS(5),
						      .loss = 0.2 },
				   NULL);
		CU_ASSERT_STRING_EQUAL(finish(ask_from(B)), "BAC");
		fleet_crash(C);
		CU_ASSERT_STRING_EQUAL(finish(ask_from(A)), "AB-");
		fleet_end();
	}
}

static void put_question(uint64_t ticket)
{
	static const char question[] = "{\"topic\":\"ledger\"}";
	uint8_t datagram[NOTE_HEAD_BYTES + sizeof(question) - 1] = { NOTE_QUESTION };

	store64(datagram + 8, 77);
	store64(datagram + 16, ticket);
	memcpy(datagram + NOTE_HEAD_BYTES, question, sizeof(question) - 1);
	canvassing_receive(fleet_node(A), fleet_address(B), datagram, sizeof(datagram),
			   brant_sim_now(fleet.sim));
	node_wake(fleet_node(A));
	fleet_run(BRANT_MS(1));
}

TEST(a_question_that_is_replayed_later_is_not_answered)
{
	const struct shelf *shelf;
	uint64_t ticket;

	fleet_begin(1, 1, "");
	fleet_form(2);
	put_question(0);
	shelf = fleet_node(A)->canvassing->shelves;
	ticket = shelf->ticket;
	CU_ASSERT(ticket && !shelf->answer);
	put_question(ticket);
	CU_ASSERT(shelf->answer != NULL);
	fleet_run(BRANT_SECONDS(6));
	put_question(ticket);
	CU_ASSERT(shelf->id == 77 && shelf->ticket != ticket && !shelf->answer);
	fleet_end();
}

TEST(random_datagrams_do_not_spoil_a_canvass)
{
	uint8_t datagram[NOTE_HEAD_BYTES + PIECE_BYTES];
	struct canvass *canvass;
	uint64_t state = 1;

	fleet_begin(1, 1, "");
	fleet_form(2);
	canvass = ask_from(A);
	for (unsigned i = 0; i < 2000; i++) {
		size_t size = random_next(&state) % sizeof(datagram);

		for (size_t at = 0; at < size; at++)
			datagram[at] = random_next(&state);
		store32(datagram, i % 5);
		canvassing_receive(fleet_node(i % 2), fleet_address(!(i % 2)), datagram, size,
				   brant_sim_now(fleet.sim));
	}
	CU_ASSERT_STRING_EQUAL(finish(canvass), "AB");
	fleet_end();
}
