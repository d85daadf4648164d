/*
 * Two whole nodes meet and talk. The input is a list of changes to their datagrams, which the
 * clear cipher lets through, so it reaches the state of the handshake and of the channels.
 */
#include "actors/ref.h"
#include "tests/fuzz/fuzz.h"
#include "tests/remoting/lab.h"
#include "tests/support/rig.h"

#define CHANGES_MAX 32
#define DATAGRAMS_MAX 20000 /* An echo can be told that it is its own sender's sender. */

enum deed {
	DEED_OVERWRITE,
	DEED_DROP,
	DEED_REPEAT,
	DEED_CUT,
	DEED_COUNT
};

struct change {
	uint8_t datagram;
	uint8_t deed;
	uint16_t offset;
	struct fuzz_input bytes;
};

static struct change changes[CHANGES_MAX];
static unsigned change_count;
static unsigned datagrams;

static bool apply(struct lab *lab, const struct change *change, struct flight *flight)
{
	size_t offset = flight->size ? change->offset % flight->size : 0;

	if (change->deed == DEED_OVERWRITE)
		memcpy(flight->bytes + offset, change->bytes.data,
		       MIN(change->bytes.size, flight->size - offset));
	else if (change->deed == DEED_REPEAT)
		lab_inject(lab, flight);
	else if (change->deed == DEED_CUT)
		flight->size = offset;
	return change->deed != DEED_DROP;
}

static bool tap(struct lab *lab, struct flight *flight)
{
	bool passes = datagrams < DATAGRAMS_MAX;

	for (unsigned i = 0; i < change_count; i++)
		if (changes[i].datagram == datagrams)
			passes &= apply(lab, &changes[i], flight);
	datagrams++;
	return passes;
}

/* Answers only other nodes, so that no change can make it spin with the clock standing still. */
RECEIVE(mirror_receive)
{
	if (place_incarnation(msg->sender.place) == place_incarnation(brant_self(ctx).place))
		return;
	brant_watch(ctx, msg->sender);
	if (msg->type == BRANT_JSON)
		brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
}

static void talk(struct lab *lab)
{
	static const brant_actor_type mirror = { .name = "mirror", .receive = mirror_receive };
	static const size_t sizes[] = { 1, 24, 1024, 6000, 3 };
	static char text[6000];
	brant_ref mirror_ref;

	memset(text, '1', sizeof(text));
	brant_spawn(lab->nodes[B].guest, &mirror, &(brant_spawn_options){ .name = "mirror" },
		    &mirror_ref);
	for (unsigned i = 0; i < 2 * ARRAY_COUNT(sizes); i++) {
		brant_send(lab->nodes[A].guest,
			   &(brant_letter){ .to = mirror_ref,
					    .path = i % 2 ? "brant://b/user/mirror" : NULL,
					    .type = BRANT_JSON,
					    .data = text,
					    .size = sizes[i / 2] });
		lab_run(lab, BRANT_US(200));
	}
	lab_run(lab, BRANT_MS(1500));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input input = { data, size };
	struct lab *lab = lab_create(1);
	brant_ledger ledger;

	for (change_count = 0; input.size && change_count < CHANGES_MAX; change_count++) {
		struct change *change = &changes[change_count];

		change->datagram = fuzz_number(&input, 1) % 64;
		change->deed = fuzz_number(&input, 1) % DEED_COUNT;
		change->offset = fuzz_number(&input, 1);
		change->bytes = fuzz_take(&input, 1 + fuzz_number(&input, 1) % 16);
	}
	datagrams = 0;
	lab->tap = tap;
	lab_start(lab, A, DEFAULTS);
	lab_start(lab, B, (struct node_plan){ .seeds = LAB_SEED(A), .lcores = 2 });
	lab_run(lab, BRANT_MS(1));
	talk(lab);
	for (unsigned node = A; node <= B; node++) {
		brant_ledger_read(lab->nodes[node].system, &ledger);
		FUZZ_CHECK(brant_ledger_balances(&ledger));
	}
	lab_destroy(lab);
	return 0;
}
