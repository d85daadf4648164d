#include "actors/mailboxes/ranking.h"

#define CAPACITY_MIN 8

struct rank {
	int priority;
	uint64_t arrival;
	struct letter *letter;
};

static bool goes_before(const struct rank *a, const struct rank *b)
{
	return a->priority != b->priority ? a->priority < b->priority : a->arrival < b->arrival;
}

void ranking_close(struct ranking *ranking, struct pool *pool)
{
	pool_free(pool, ranking->ranks, ranking->capacity * sizeof(struct rank));
	ranking->ranks = NULL;
	ranking->capacity = 0;
}

static void grow(struct ranking *ranking, struct pool *pool)
{
	size_t capacity = MAX(CAPACITY_MIN, 2 * ranking->capacity);
	struct rank *ranks = pool_alloc(pool, capacity * sizeof(*ranks), NEED_PROMISED);

	if (ranking->count)
		memcpy(ranks, ranking->ranks, ranking->count * sizeof(*ranks));
	ranking_close(ranking, pool);
	ranking->ranks = ranks;
	ranking->capacity = capacity;
}

void ranking_push(struct ranking *ranking, struct pool *pool, struct letter *letter, int priority)
{
	struct rank rank = { priority, ranking->arrivals++, letter };
	size_t at = ranking->count;

	if (ranking->count == ranking->capacity)
		grow(ranking, pool);
	if (ranking->count++ == 0 || priority > ranking->last_priority)
		ranking->last_priority = priority;
	for (; at > 0 && goes_before(&rank, &ranking->ranks[(at - 1) / 2]); at = (at - 1) / 2)
		ranking->ranks[at] = ranking->ranks[(at - 1) / 2];
	ranking->ranks[at] = rank;
}

struct letter *ranking_take(struct ranking *ranking, struct pool *pool)
{
	struct rank *ranks = ranking->ranks;
	struct letter *first = ranks[0].letter;
	struct rank sinking = ranks[--ranking->count];
	size_t at = 0;

	for (size_t child = 1; child < ranking->count; child = 2 * at + 1) {
		child +=
			child + 1 < ranking->count && goes_before(&ranks[child + 1], &ranks[child]);
		if (!goes_before(&ranks[child], &sinking))
			break;
		ranks[at] = ranks[child];
		at = child;
	}
	ranks[at] = sinking;
	if (!ranking->count && ranking->capacity > CAPACITY_MIN)
		ranking_close(ranking, pool);
	return first;
}
