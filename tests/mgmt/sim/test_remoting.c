/* Remoting under seeded storms. BRANT_SEEDS=FIRST-LAST sets the range; one seed tells its story. */
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/mgmt/sim/world.h"
#include "tests/support/suite.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#include <sanitizer/common_interface_defs.h>
#define DEFAULT_SEEDS "1-100"
#define ON_DEATH(function) __sanitizer_set_death_callback(function)
#else
#define DEFAULT_SEEDS "1-1000"
#define ON_DEATH(function) signal(SIGSEGV, die_by)
#endif

#define FAILURES_SHOWN_MAX 10
#define REPLAYED_SEEDS 30
#define STORM_TEST "remoting_keeps_its_promises"

static struct world world;
static char replay[PATH_MAX + 128];

static void show_replay(void)
{
	if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
		_exit(EXIT_FAILURE);
}

static void die_by(int number)
{
	show_replay();
	signal(number, SIG_DFL);
	raise(number);
}

static bool read_range(const char *text, uint64_t *first, uint64_t *last)
{
	char *end;

	*first = *last = strtoull(text, &end, 10);
	if (end != text && *end == '-')
		*last = strtoull(end + 1, &end, 10);
	return *text >= '0' && *text <= '9' && !*end && *first <= *last && *last < UINT64_MAX;
}

TEST(remoting_keeps_its_promises)
{
	uint64_t first, last, seed, items = 0, delivered = 0, lives = 0;
	unsigned failures = 0;
	bool is_range = read_range(getenv("BRANT_SEEDS") ?: DEFAULT_SEEDS, &first, &last);

	if (!is_range)
		puts("BRANT_SEEDS is one seed, such as 41, or a range, such as 1-100000");
	REQUIRE(is_range);
	/* Each seed would otherwise fault the heap in again. */
	mallopt(M_TRIM_THRESHOLD, MIB(64));
	mallopt(M_MMAP_THRESHOLD, MIB(16));
	ON_DEATH(show_replay);
	signal(SIGABRT, die_by);
	for (seed = first; seed <= last && failures < FAILURES_SHOWN_MAX; seed++) {
		snprintf(replay, sizeof(replay),
			 "  replay: BRANT_SEEDS=%" PRIu64 " %s " STORM_TEST "\n", seed,
			 program_invocation_name);
		storm_run(&world, seed, first == last);
		if (world.has_failed)
			printf("\nseed %" PRIu64 ": %s\n%s", seed, world.error.text, replay);
		failures += world.has_failed;
		items += world.item_count;
		lives += world.lives;
		for (unsigned i = 0; i < world.item_count; i++)
			delivered += world.items[i].is_delivered;
	}
	*replay = '\0';
	printf("\n%" PRIu64 " seeds, %" PRIu64 " starts, %" PRIu64 " messages, %" PRIu64
	       " delivered\n",
	       seed - first, lives, items, delivered);
	CHECK_EQUAL(failures, 0);
}

TEST(a_seed_replays_exactly_and_seeds_differ)
{
	uint64_t last_digest = 0;

	for (uint64_t seed = 1; seed <= REPLAYED_SEEDS; seed++) {
		uint64_t digest = storm_run(&world, seed, false);

		CHECK_EQUAL(storm_run(&world, seed, false), digest);
		CU_ASSERT(digest != last_digest);
		last_digest = digest;
	}
}
