#include "tests/mgmt/membership/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "dataplane/random.h"

#define FIRST_IP UINT64_C(0x0a000001)
#define DELAY_NS BRANT_US(200)
#define RESTART_NS BRANT_MS(20)

struct flight {
	struct timer timer;
	struct peer *to;
	size_t size;
	uint8_t bytes[];
};

uint64_t world_roll(struct world *world, uint64_t limit)
{
	return random_next(&world->random_state) % limit;
}

uint64_t world_address(unsigned index)
{
	return (FIRST_IP + index) << 16 | 7470;
}

static uint64_t index_of(uint64_t address)
{
	return (address >> 16) - FIRST_IP;
}

static bool serves(const struct peer *peer)
{
	const struct membership *node = peer->membership;

	return node && membership_lease_ns(node) > peer->world->now_ns &&
	       member_votes(roster_find(membership_roster(node),
					world_address(peer - peer->world->peers)));
}

static void fail(const struct world *world, const char *what, const struct peer *a,
		 const struct peer *b)
{
	printf("\nseed %" PRIu64 " at %" PRIu64 " ms: %s: %s and %s\n", world->seed,
	       world->now_ns / BRANT_MS(1), what, a->name, b->name);
	world_describe(world);
	suite_fail(what, __FILE__, __LINE__);
}

static bool are_alike(const struct roster *a, const struct roster *b)
{
	for (unsigned i = 0; a->count == b->count && i < a->count; i++)
		if (a->members[i].incarnation != b->members[i].incarnation ||
		    a->members[i].status != b->members[i].status)
			return false;
	return a->count == b->count && a->leader == b->leader;
}

/* Whether @p roster has removed @p peer, which is in an earlier one of the same cluster. */
static bool has_removed(const struct roster *roster, const struct peer *peer)
{
	const struct member *member = roster_find(roster, world_address(peer - peer->world->peers));

	return roster->epoch > membership_roster(peer->membership)->epoch &&
	       (!member || member->incarnation != peer->incarnation);
}

/* A lease counts even while its holder is paused, which is stricter than it need be. */
static void check(const struct peer *peer)
{
	const struct world *world = peer->world;
	const struct roster *roster = membership_roster(peer->membership);
	bool has_leases = world->policy.strategy != STRATEGY_MANUAL;

	for (const struct peer *other = world->peers; other < world->peers + world->count;
	     other++) {
		const struct roster *theirs;

		if (!other->membership || other == peer)
			continue;
		theirs = membership_roster(other->membership);
		if (membership_cluster(other->membership) != membership_cluster(peer->membership)) {
			if (serves(peer) && serves(other) && !world->may_split)
				fail(world, "two clusters serve", peer, other);
		} else if (roster->epoch == theirs->epoch && !are_alike(roster, theirs)) {
			fail(world, "one epoch has two rosters", peer, other);
		} else if (has_leases && ((serves(other) && has_removed(roster, other)) ||
					  (serves(peer) && has_removed(theirs, peer)))) {
			fail(world, "a removed member serves", peer, other);
		}
	}
}

static void tick(struct peer *peer)
{
	struct world *world = peer->world;
	uint64_t due_ns = membership_tick(peer->membership, world->now_ns);

	if (!world->skips_checks)
		check(peer);
	if (membership_standing(peer->membership) > STANDING_MEMBER) {
		peer->last_end = membership_standing(peer->membership);
		membership_farewell(peer->membership);
		world_crash(world, peer - world->peers);
		due_ns = peer->stays_out ? TIME_NEVER : world->now_ns + RESTART_NS;
	}
	if (due_ns != TIME_NEVER)
		timer_start(&world->timers, &peer->timer, MAX(due_ns, world->now_ns + 1));
}

static void peer_wake(struct timer *timer)
{
	struct peer *peer = (struct peer *)timer;

	if (peer->world->now_ns < peer->paused_until_ns)
		timer_start(&peer->world->timers, timer, peer->paused_until_ns);
	else if (peer->membership)
		tick(peer);
	else
		world_start(peer->world, peer - peer->world->peers);
}

void world_poke(struct world *world, unsigned index)
{
	timer_start(&world->timers, &world->peers[index].timer, world->now_ns);
}

/* A paused node's socket keeps what comes. */
static void flight_land(struct timer *timer)
{
	struct flight *flight = (struct flight *)timer;
	struct peer *peer = flight->to;

	if (peer->membership && peer->world->now_ns < peer->paused_until_ns) {
		timer_start(&peer->world->timers, timer, peer->paused_until_ns);
		return;
	}
	if (peer->membership) {
		membership_receive(peer->membership, flight->bytes, flight->size,
				   peer->world->now_ns);
		tick(peer);
	}
	free(flight);
}

void world_inject(struct world *world, unsigned to, const void *data, size_t size)
{
	struct flight *flight = malloc(sizeof(*flight) + size);

	if (!flight)
		abort();
	*flight =
		(struct flight){ .timer.fire = flight_land, .to = &world->peers[to], .size = size };
	memcpy(flight->bytes, data, size);
	timer_start(&world->timers, &flight->timer,
		    world->now_ns + DELAY_NS + world_roll(world, world->jitter_ns + 1));
}

static void send_gossip(void *argument, uint64_t address, const void *data, size_t size)
{
	struct peer *peer = argument;
	struct world *world = peer->world;
	unsigned from = peer - world->peers;
	uint64_t to = index_of(address);

	peer->sent_bytes += size;
	if (to >= world->count || world->is_cut[(size_t)from * world->count + to] ||
	    world_roll(world, 100) < world->loss_percent)
		return;
	if (world->tap)
		world->tap(world, from, to, data, size);
	world_inject(world, to, data, size);
	if (world_roll(world, 100) < world->repeat_percent)
		world_inject(world, to, data, size);
}

static void copy_electorate(struct electorate *to, const struct electorate *from)
{
	memcpy(to, from, offsetof(struct electorate, addresses) + from->count * sizeof(uint64_t));
	memcpy(to->joined_epochs, from->joined_epochs, from->count * sizeof(uint64_t));
}

static bool has_blank_voter(const struct world *world)
{
	for (const struct peer *peer = world->peers; peer < world->peers + world->count; peer++)
		for (unsigned i = 0; i < peer->disk.committed.count; i++)
			if (!world->peers[index_of(peer->disk.committed.addresses[i])]
				     .disk.rank.epoch)
				return true;
	return false;
}

static void write_disk(void *argument, const struct recollection *recollection)
{
	struct peer *peer = argument;
	struct recollection *disk = &peer->disk;
	struct world *world = peer->world;

	/* Only a founder's first list has it as the one voter. */
	if (world->allows_second_history && !disk->rank.epoch &&
	    recollection->committed.count == 1 &&
	    recollection->committed.addresses[0] == world_address(peer - world->peers))
		world->may_split |= has_blank_voter(world);
	disk->rank = recollection->rank;
	disk->pledge = recollection->pledge;
	disk->former = recollection->former;
	copy_electorate(&disk->committed, &recollection->committed);
	copy_electorate(&disk->proposed, &recollection->proposed);
}

static void ignore_change(void *argument)
{
	(void)argument;
}

static void note_problem(void *argument, enum membership_problem problem, uint64_t address,
			 const char *detail)
{
	struct peer *peer = argument;

	(void)address;
	peer->problems[problem]++;
	if (problem != PROBLEM_STALE)
		snprintf(peer->detail, sizeof(peer->detail), "%s", detail);
}

void world_start(struct world *world, unsigned index)
{
	static const struct membership_effects effects = { send_gossip, write_disk, ignore_change,
							   note_problem };
	struct peer *peer = &world->peers[index];
	uint64_t seeds[MEMBERSHIP_SEEDS_MAX];

	world_crash(world, index);
	peer->incarnation = 1 + world_roll(world, UINT64_C(1) << 47);
	peer->starts++;
	peer->membership = membership_create(
		&(struct membership_config){
			.address = world_address(index),
			.incarnation = peer->incarnation,
			.name = peer->name,
			.roles = index % 2 ? "odd" : "even,first",
			.terms = peer->terms,
			.recollection = &peer->disk,
			.policy = world->policy,
			.effects = &effects,
			.argument = peer,
		},
		world->now_ns);
	REQUIRE(peer->membership);
	for (unsigned i = 0; i < world->seed_count; i++)
		seeds[i] = world_address(i);
	membership_set_seeds(peer->membership, seeds, world->seed_count, true);
	world_poke(world, index);
}

void world_crash(struct world *world, unsigned index)
{
	struct peer *peer = &world->peers[index];

	membership_destroy(peer->membership);
	peer->membership = NULL;
	peer->paused_until_ns = 0;
	timer_stop(&world->timers, &peer->timer);
}

static void carry(struct recollection *disk, unsigned from, unsigned to)
{
	uint64_t seat = disk->former ?: world_address(from);

	disk->former = disk->rank.epoch && seat != world_address(to) ? seat : 0;
}

void world_swap_disks(struct world *world, unsigned a, unsigned b)
{
	struct recollection first = world->peers[a].disk;

	world_crash(world, a);
	world_crash(world, b);
	world->peers[a].disk = world->peers[b].disk;
	world->peers[b].disk = first;
	carry(&world->peers[a].disk, b, a);
	carry(&world->peers[b].disk, a, b);
}

struct world *world_create(uint64_t seed, unsigned count, struct policy policy)
{
	struct world *world = malloc(sizeof(*world));

	REQUIRE(world);
	*world = (struct world){ .seed = seed,
				 .random_state = seed,
				 .now_ns = BRANT_SECONDS(1),
				 .policy = policy,
				 .seed_count = MIN(count, 3),
				 .count = count,
				 .is_cut = calloc((size_t)count * count, sizeof(bool)),
				 .peers = calloc(count, sizeof(struct peer)) };
	REQUIRE(world->is_cut && world->peers);
	for (unsigned i = 0; i < count; i++) {
		world->peers[i].timer.fire = peer_wake;
		world->peers[i].world = world;
		snprintf(world->peers[i].name, sizeof(world->peers[i].name), "node-%u", i);
	}
	return world;
}

void world_destroy(struct world *world)
{
	for (unsigned i = 0; i < world->count; i++)
		world_crash(world, i);
	while (timers_fire(&world->timers, TIME_NEVER))
		;
	free(world->is_cut);
	free(world->peers);
	free(world);
}

void world_form(struct world *world)
{
	for (unsigned i = 0; i < world->count; i++)
		world_start(world, i);
	REQUIRE(world_converge(world, BRANT_SECONDS(60)) != TIME_NEVER);
	world_run(world, BRANT_SECONDS(1));
}

void world_cut(struct world *world, unsigned from, unsigned to)
{
	world->is_cut[(size_t)from * world->count + to] = true;
}

void world_split(struct world *world, const char *sides)
{
	for (const char *a = sides; *a; a++) {
		for (const char *b = strchrnul(a, '|'); *a != '|' && *b; b++) {
			if (*b == '|')
				continue;
			world_cut(world, *a - 'A', *b - 'A');
			world_cut(world, *b - 'A', *a - 'A');
		}
	}
}

void world_heal(struct world *world)
{
	memset(world->is_cut, 0, (size_t)world->count * world->count);
}

void world_run(struct world *world, uint64_t duration_ns)
{
	uint64_t end_ns = world->now_ns + duration_ns;

	while (timers_next_ns(&world->timers) <= end_ns) {
		world->now_ns = MAX(world->now_ns, timers_next_ns(&world->timers));
		timers_fire(&world->timers, world->now_ns);
	}
	world->now_ns = end_ns;
}

bool world_has_converged(const struct world *world)
{
	const struct roster *first = NULL;
	unsigned running = 0;

	for (const struct peer *peer = world->peers; peer < world->peers + world->count; peer++) {
		const struct roster *roster;

		if (!peer->membership && !timer_is_running(&peer->timer))
			continue;
		if (!serves(peer))
			return false;
		roster = membership_roster(peer->membership);
		first = first ?: roster;
		running++;
		if (roster->epoch != first->epoch || !are_alike(roster, first))
			return false;
		ROSTER_FOREACH(member, roster)
			if (member->status != MEMBER_UP || !member_is_reachable(member))
				return false;
	}
	return first && first->count == running && first->leader == first->members[0].address;
}

uint64_t world_converge(struct world *world, uint64_t limit_ns)
{
	uint64_t began_ns = world->now_ns;

	while (!world_has_converged(world)) {
		if (world->now_ns - began_ns >= limit_ns)
			return TIME_NEVER;
		world_run(world, BRANT_MS(50));
	}
	return world->now_ns - began_ns;
}

const char *world_serving(const struct world *world)
{
	static char letters[27];
	char *next = letters;

	for (unsigned i = 0; i < MIN(world->count, sizeof(letters) - 1); i++)
		if (serves(&world->peers[i]))
			*next++ = (char)('A' + i);
	*next = '\0';
	return letters;
}

const struct member *world_view(const struct world *world, unsigned observer, unsigned index)
{
	return roster_find(membership_roster(world->peers[observer].membership),
			   world_address(index));
}

static char letter_of(uint64_t address)
{
	return address ? (char)('A' + index_of(address)) : '-';
}

static void describe_electorate(const char *name, const struct electorate *list)
{
	printf(", %s", name);
	for (unsigned i = 0; i < list->count; i++)
		printf(" %c@%" PRIu64, letter_of(list->addresses[i]), list->joined_epochs[i]);
	printf(" (oldest %c)", letter_of(list->oldest));
}

void world_describe(const struct world *world)
{
	printf("strategy %d, quorum %u, %u seeds\n", world->policy.strategy,
	       world->policy.quorum_size, world->seed_count);
	for (unsigned i = 0; i < world->count; i++) {
		const struct peer *peer = &world->peers[i];
		const struct recollection *disk = &peer->disk;

		printf("%c, once %c: standing %d, rank %" PRIu64 ".%" PRIu64, 'A' + i,
		       letter_of(disk->former),
		       peer->membership ? (int)membership_standing(peer->membership) : -1,
		       disk->rank.epoch, disk->rank.accepted);
		describe_electorate("voters", &disk->committed);
		describe_electorate("proposed", &disk->proposed);
		printf(", pledged to %c, once %c, of rank %" PRIu64 ".%" PRIu64 "\n",
		       letter_of(disk->pledge.founder), letter_of(disk->pledge.former),
		       disk->pledge.rank.epoch, disk->pledge.rank.accepted);
	}
}
