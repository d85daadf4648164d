/* The replicator on its own thread, with callers on others. */
#include <pthread.h>
#include <stdatomic.h>

#include "remoting/cluster/data/operator.h"
#include "tests/support/rig.h"
#include "tests/support/sizes.h"

#define THREADS 3U
#define ROUNDS BY_BUILD(300U, 300U, 150U)

static struct rig rig;
static atomic_uint faults;

static int add(brant_ctx *ctx, uint64_t element)
{
	return BRANT_DATA_UPDATE(ctx, "set", BRANT_ORSET,
				 { BRANT_DATA_ADD, .value = { &element, sizeof(element) } });
}

/* It walks an old value while the replicator changes the set that shares its trees. */
static void *write_and_read(void *index)
{
	const struct brant_data_reply *reply = NULL;
	brant_data_request get = { "set", .reply = &reply };
	brant_value old = { 0 };
	brant_ctx *ctx = NULL;

	faults += brant_attach(rig.system, &ctx) != 0;
	for (uint64_t round = 0; round < ROUNDS && !faults; round++) {
		uint64_t element = round * THREADS + *(unsigned *)index;
		size_t count = 0;
		brant_value now;

		faults += add(ctx, element) != 0;
		for (brant_bytes at = { 0 }; brant_value_next(&old, &at);)
			count++;
		faults += count != brant_value_count(&old) || brant_data_get(ctx, &get);
		if (faults)
			break;
		now = brant_data_value(reply);
		faults += !brant_value_contains(&now, (brant_bytes){ &element, sizeof(element) });
		brant_value_release(&old);
		old = brant_value_keep(&now);
	}
	brant_value_release(&old);
	brant_detach(ctx);
	return NULL;
}

static unsigned notices;
static size_t noticed_count;

RECEIVE(subscriber_receive)
{
	const struct brant_data_reply *notice = BRANT_AS(msg, brant_data_reply);

	if (!notice) {
		brant_data_subscribe(ctx, &(brant_data_request){ .key = "set" });
		return;
	}
	notices++;
	noticed_count = brant_value_count((brant_value[]){ brant_data_value(notice) });
}

TEST(threads_read_their_own_writes_and_a_stalled_subscriber_has_no_backlog)
{
	static const brant_actor_type type = { .name = "subscriber",
					       .receive = subscriber_receive };
	pthread_t threads[THREADS];
	unsigned indices[THREADS];
	struct data_status status;
	brant_ref subscriber;

	rig_open_threads(&rig, (struct system_config){ .data.gossip_ns = BRANT_US(100) });
	REQUIRE(brant_spawn(rig.ctx, &type, &(brant_spawn_options){ .placement = BRANT_PLACE_HERE },
			    &subscriber) == 0);
	BRANT_TELL(rig.ctx, subscriber, go, 0);
	brant_poll(rig.ctx, BRANT_SECONDS(1));
	for (unsigned i = 0; i < THREADS; i++) {
		indices[i] = i;
		REQUIRE(pthread_create(&threads[i], NULL, write_and_read, &indices[i]) == 0);
	}
	for (unsigned i = 0; i < THREADS; i++) {
		data_read_status(rig.system, &status);
		pthread_join(threads[i], NULL);
	}
	CHECK_EQUAL(faults, 0);
	for (unsigned i = 0; i < 300 && noticed_count < (size_t)THREADS * ROUNDS; i++)
		brant_poll(rig.ctx, BRANT_MS(100));
	CHECK_EQUAL(noticed_count, THREADS * ROUNDS);
	CU_ASSERT(notices <= 2);
	rig_close(&rig);
}
