/* Gossip as it is behind the seal: read, written again, and given to the members of a cluster. */
#include "tests/fuzz/fuzz.h"
#include "tests/mgmt/membership/world.h"

#define NODES 4 /* The last is still free. */

static void check_round_trip(const struct gossip *gossip)
{
	uint8_t first[GOSSIP_MAX_BYTES];
	uint8_t second[GOSSIP_MAX_BYTES];
	size_t size = gossip_write(gossip, first);
	struct gossip again;

	FUZZ_CHECK(gossip_read(first, size, &again));
	FUZZ_CHECK(gossip_write(&again, second) == size && memcmp(first, second, size) == 0);
}

/* The input's fields follow a true head, and so replace only those that they name. */
static void feed(struct world *world, unsigned choice, struct fuzz_input fields)
{
	const struct peer *from = &world->peers[choice % NODES];
	unsigned to = choice / NODES % NODES;
	uint8_t bytes[GOSSIP_MAX_BYTES + UINT8_MAX];
	struct gossip gossip;
	size_t size;

	if (!from->membership)
		return;
	gossip = (struct gossip){ .kind = 1 + choice / (NODES * NODES) % GOSSIP_FAREWELL,
				  .from = world_address(choice % NODES),
				  .from_incarnation = from->incarnation,
				  .to_incarnation = world->peers[to].incarnation,
				  .cluster = membership_cluster(from->membership),
				  .epoch = membership_roster(from->membership)->epoch,
				  .sequence = world->now_ns };
	size = gossip_write(&gossip, bytes);
	memcpy(bytes + size, fields.data, fields.size);
	world_inject(world, to, bytes, size + fields.size);
	world_run(world, BRANT_MS(100));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct world *world = world_create(1, NODES, (struct policy){ size % 4, 2 });
	struct fuzz_input input = { data, size };
	struct gossip gossip;

	if (gossip_read(data, size, &gossip))
		check_round_trip(&gossip);
	/* A member that lies can split a cluster. It must not be able to crash a node. */
	world->skips_checks = true;
	for (unsigned i = 0; i < NODES - 1; i++)
		world_start(world, i);
	world_run(world, BRANT_MS(800));
	world_start(world, NODES - 1);
	for (unsigned i = 0; i < 8 && input.size; i++) {
		unsigned choice = fuzz_number(&input, 2);

		feed(world, choice, fuzz_take(&input, fuzz_number(&input, 1)));
	}
	world_destroy(world);
	return 0;
}
