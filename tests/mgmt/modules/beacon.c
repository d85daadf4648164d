/* Remembered entities at /sharded/beacon/ID and a singleton, which all log their starts. */
#include <brant/sharding.h>
#include <brant/singleton.h>

struct shine {
	bool is_last;
};
BRANT_MESSAGE(shine, 0x75a0, BRANT_FIELDS(BRANT_FIELD(shine, is_last)));

static int beacon_start(brant_ctx *ctx, void *state)
{
	(void)state;
	brant_log(ctx, BRANT_INFO, "%s is lit", brant_entity_id(ctx, NULL));
	return 0;
}

static void beacon_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct shine *shine = BRANT_AS(msg, shine);

	(void)state;
	BRANT_REPLY(ctx, shine, shine->is_last);
	if (shine->is_last)
		brant_passivate(ctx);
}

static const brant_actor_type beacon = { .name = "beacon",
					 .receive = beacon_receive,
					 .pre_start = beacon_start };
static const brant_actor_type keeper = { .name = "keeper",
					 .receive = beacon_receive,
					 .pre_start = beacon_start };

static int coast_start(brant_ctx *ctx)
{
	static const brant_entity_type beacons = { .actor = &beacon, .is_remembered = true };
	static const brant_singleton the_keeper = { .actor = &keeper };

	return brant_shard(ctx, &beacons) ?: brant_declare_singleton(ctx, &the_keeper);
}

BRANT_MODULE(beacon, coast_start);
