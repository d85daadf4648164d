/* Pages of a random tree, against the same list made the slow way. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/diagnosis/path_order.h"
#include "actors/diagnosis/tree_page.h"
#include "actors/life/spawn.h"
#include "actors/naming/names.h"
#include "tests/support/suite.h"

#define ACTORS 20000
#define QUERIES 150

static void idle_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
}

static const brant_actor_type idler = { .name = "idler", .receive = idle_receive };

static const char *random_word(uint64_t *seed, const char *letters, char word[8])
{
	size_t size = 1 + random_next(seed) % 4;

	for (size_t i = 0; i < size; i++)
		word[i] = letters[random_next(seed) % strlen(letters)];
	word[size] = '\0';
	return word;
}

static int order_of(const char *a, const char *b)
{
	return name_order(a, strlen(a), b, strlen(b));
}

TEST(names_are_in_a_total_order_with_numbers_by_value)
{
	uint64_t seed = 1;
	char a[8], b[8], c[8];

	REQUIRE(order_of("w9", "w10") < 0 && order_of("w19x", "w100") < 0);
	REQUIRE(order_of("zoo", "$0-f-0") < 0 && order_of("$0-f-ff", "$0-10-0") < 0);
	REQUIRE(path_order("/a/z", "/a-b") < 0 && path_order("/a", "/a/a") < 0);
	for (unsigned i = 0; i < 200000; i++) {
		random_word(&seed, "$09Aa-", a);
		random_word(&seed, "$09Aa-", b);
		random_word(&seed, "$09Aa-", c);
		if (order_of(a, b) != -order_of(b, a) || !order_of(a, b) != !strcmp(a, b) ||
		    (order_of(a, b) < 0 && order_of(b, c) < 0 && order_of(a, c) >= 0))
			CHECK_TEXT(a, "in order with the other two");
	}
}

static int compare_paths(const void *a, const void *b)
{
	return path_order(*(char *const *)a, *(char *const *)b);
}

/* Half have no name. Most are in a few large families. @return How many paths, in order. */
static size_t grow_tree(struct host *host, uint64_t *seed, char **paths)
{
	char path[BRANT_PATH_MAX], name[8];
	size_t count = 0;

	for (uint32_t born = 0; born < ACTORS;) {
		uint32_t elders = random_next(seed) % 4 ? MIN(born, 3) : born;
		uint32_t parent = random_next(seed) % (elders + 1);
		brant_spawn_options options = { .placement = BRANT_PLACE_HERE };
		brant_ref ref;

		options.name = random_next(seed) % 2 ? random_word(seed, "ab019x-", name) : NULL;
		born += spawn_under(host, parent ? SLOT_FIRST_FREE + parent - 1 : SLOT_NONE, &idler,
				    &options, &ref) == 0;
	}
	for (uint32_t slot = SLOT_USER_GUARDIAN; slot < SLOT_FIRST_FREE + ACTORS; slot++) {
		names_local_path(host, slot, path);
		paths[count++] = strdup(path);
	}
	qsort(paths, count, sizeof(*paths), compare_paths);
	return count;
}

static bool is_selected(const struct tree_query *query, const char *path)
{
	const char *rest = path;
	unsigned depth = 0;

	for (const char *at = query->pattern; *at; at++) {
		if (*at == '/' && !*rest)
			return false;
		rest = *at == '/' ? strchrnul(rest + 1, '/') : rest;
	}
	for (const char *at = rest; *at; at++)
		depth += *at == '/';
	return depth <= query->depth && path_order(path, query->after) > 0 &&
	       path_matches(query->pattern, strlen(query->pattern), path, rest - path);
}

static void make_query(struct tree_query *query, uint64_t *seed, const char *some_path)
{
	char *end = query->pattern, word[8];

	*query = (struct tree_query){ .count = 1 + random_next(seed) % 50,
				      .depth = random_next(seed) % 2 ? UINT_MAX
								     : random_next(seed) % 3 };
	for (uint64_t i = 0, names = random_next(seed) % 4; i < names; i++)
		end += sprintf(end, "/%s*",
			       i && random_next(seed) % 2 ? random_word(seed, "**?a1x$", word)
							  : "");
	if (random_next(seed) % 3)
		snprintf(query->after, sizeof(query->after), "%s", some_path);
}

static size_t check_page(brant_system *system, const struct tree_query *query, char **paths,
			 size_t count)
{
	struct tree_page page = { .lookup.step = tree_page_step, .query = query };
	size_t rows = 0;

	lookup_post(&page.lookup, system->hosts[0]);
	while (!lookup_is_done(&page.lookup))
		system_step(system);
	lookup_take_back(&page.lookup);
	for (size_t i = 0; i < count && rows < query->count; i++) {
		if (!is_selected(query, paths[i]))
			continue;
		REQUIRE(tree_page_first(&page));
		CHECK_TEXT(tree_page_first(&page)->path, paths[i]);
		tree_page_drop_first(&page);
		rows++;
	}
	REQUIRE(!tree_page_first(&page));
	return rows;
}

TEST(a_page_holds_the_first_actors_that_fit_any_query)
{
	static char *paths[ACTORS + SLOT_FIRST_FREE];
	struct simulated_clock clock = { 1 };
	struct tree_query query;
	brant_system *system;
	size_t count, rows = 0;
	uint64_t seed = 7;
	brant_error error;

	REQUIRE(system_create(&(struct system_config){ .lcores = 1, .clock = &clock }, &system,
			      &error) == 0);
	REQUIRE(system_start(system, &error) == 0);
	count = grow_tree(system->hosts[0], &seed, paths);
	for (unsigned i = 0; i < QUERIES; i++) {
		make_query(&query, &seed, paths[random_next(&seed) % count]);
		rows += check_page(system, &query, paths, count);
	}
	REQUIRE(rows > QUERIES);
	while (count)
		free(paths[--count]);
	system_halt(system);
	system_destroy(system);
}
