#include "tests/support/seeds.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/util.h"
#include "tests/support/suite.h"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#include <sanitizer/common_interface_defs.h>
#define ON_FAULT(function) __sanitizer_set_death_callback(function)
#else
#define ON_FAULT(function) signal(SIGSEGV, die_by)
#endif

static struct seed_plan plan;
static uint64_t next, last;
static const uint64_t *kept;
static unsigned failures;
/* Of the seed at hand. It is empty between seeds. */
static char replay[PATH_MAX + 256];

/* A fatal check jumps out of the loop, so the next loop or the program's end calls this too. */
__attribute__((destructor)) static void show_replay(void)
{
	if (write(STDERR_FILENO, replay, strlen(replay)) < 0)
		_exit(EXIT_FAILURE);
	*replay = '\0';
}

static void die_by(int number)
{
	show_replay();
	signal(number, SIG_DFL);
	raise(number);
}

static void prepare_process(void)
{
	static const int deaths[] = { SIGABRT, SIGALRM, SIGFPE, SIGILL };

	/* Each seed would otherwise fault the heap in again. */
	mallopt(M_TRIM_THRESHOLD, MIB(64));
	mallopt(M_MMAP_THRESHOLD, MIB(16));
	ON_FAULT(show_replay);
	for (unsigned i = 0; i < ARRAY_COUNT(deaths); i++)
		signal(deaths[i], die_by);
}

static bool read_range(const char *text)
{
	char *end;

	next = last = strtoull(text, &end, 10);
	if (*end == '-')
		last = strtoull(end + 1, &end, 10);
	return !text[strspn(text, "0123456789-")] && !*end && next && next <= last &&
	       last < UINT64_MAX && *text != '-' && !strstr(text, "--");
}

bool seeds_are_chosen(void)
{
	return getenv("BRANT_SEEDS");
}

bool seeds_are_one(void)
{
	return !strchr(getenv("BRANT_SEEDS") ?: "-", '-');
}

static uint64_t take_any(void)
{
	if (next <= last)
		return next++;
	return !seeds_are_chosen() && kept < plan.kept + SEEDS_KEPT_MAX ? *kept++ : 0;
}

uint64_t seeds_next(void)
{
	uint64_t seed;

	if (CU_get_number_of_failures() != failures) {
		fflush(stdout);
		show_replay();
		return 0;
	}
	do
		seed = take_any();
	while (seed && plan.shares && seed % plan.shares != plan.share);
	*replay = '\0';
	if (seed)
		snprintf(replay, sizeof(replay), "\nreplay: BRANT_SEEDS=%" PRIu64 " %s %s\n", seed,
			 program_invocation_name, CU_get_current_test()->pName);
	return seed;
}

uint64_t seeds_begin(const struct seed_plan *given)
{
	const char *range = getenv("BRANT_SEEDS");

	show_replay();
	prepare_process();
	plan = *given;
	kept = plan.kept;
	next = 1;
	last = getenv("BRANT_SANITIZER") ? plan.sanitized : plan.usual;
	if (range && !read_range(range))
		suite_fail(
			"BRANT_SEEDS is one seed from 1 up, such as 41, or a range, such as 1-1000",
			__FILE__, __LINE__);
	suite_pass();
	failures = CU_get_number_of_failures();
	return seeds_next();
}
