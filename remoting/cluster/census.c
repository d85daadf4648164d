#include "remoting/cluster/census.h"

#include "actors/messaging/signal.h"
#include "remoting/cluster/region.h"

#define SLICE_RESIDENTS 4096 /* Then the lcore sees to its mail, once the shard is finished. */

/* A visit to every resident of a region. */
struct walk {
	const struct kind *kind;
	uint32_t next_shard;
	unsigned count;
	struct brant_region_ranking *ranking; /* Behind the walk; NULL if that only clears. */
};

static void on_every_lcore(struct host *host, signal_call_fn *call, struct kind *kind)
{
	for (unsigned i = 0; i < host->system->config.lcores; i++)
		signal_call(host, i, call, kind);
}

static void count_shards(struct host *host, void *argument, bool is_discarded)
{
	const struct kind *kind = argument;
	struct region *region = is_discarded ? NULL : region_ensure(host, kind);
	size_t most = sizeof(struct brant_region_census) +
		      kind->type.shards * sizeof(struct shard_figure);
	struct brant_region_census *census =
		region ? pool_alloc(host_pool(host), most, NEED_ORDINARY) : NULL;
	size_t count = 0;

	if (!census)
		return;
	memcpy(census->type, kind->name, TYPE_NAME_BYTES);
	for (uint32_t i = 0; i < kind->type.shards; i++) {
		struct shard *shard = &region->shards[i];

		if (shard->role == ROLE_HOST || shard->role == ROLE_SOURCE)
			census->figures[count++] =
				(struct shard_figure){ i, shard->live,
						       turnstile_of(region, shard)->messages };
		turnstile_of(region, shard)->messages = 0;
	}
	region_tell(region, BRANT_NOBODY,
		    (struct parcel){ .type = BRANT_ID(brant_region_census),
				     .data = census,
				     .size = sizeof(*census) + count * sizeof(*census->figures) });
	pool_free(host_pool(host), census, most);
}

void census_of_shards(struct host *host, struct kind *kind)
{
	on_every_lcore(host, count_shards, kind);
}

struct id_figure *ranking_insert(struct id_figure *figures, unsigned *count, uint64_t messages)
{
	unsigned at = *count;

	while (at && figures[at - 1].messages < messages)
		at--;
	if (!messages || at == RANKING_MAX)
		return NULL;
	*count = MIN(*count + 1, RANKING_MAX);
	memmove(&figures[at + 1], &figures[at], (*count - 1 - at) * sizeof(*figures));
	return &figures[at];
}

static size_t ranking_bytes(unsigned count)
{
	return sizeof(struct brant_region_ranking) + count * sizeof(struct id_figure);
}

static size_t walk_bytes(bool ranks)
{
	return sizeof(struct walk) + (ranks ? ranking_bytes(RANKING_MAX) : 0);
}

static void visit(const struct host *host, struct walk *walk, struct resident *resident)
{
	struct id_figure *figure = walk->ranking
					   ? ranking_insert(walk->ranking->figures, &walk->count,
							    resident->badge->messages)
					   : NULL;

	if (figure) {
		*figure = (struct id_figure){ resident->badge->messages, resident->shard,
					      host->index, .id_size = resident->id_size };
		memcpy(figure->id, resident->id, resident->id_size);
	}
	resident->badge->messages = 0;
}

static void walk_on(struct host *host, void *argument, bool is_discarded)
{
	struct walk *walk = argument;
	struct region *region = is_discarded ? NULL : region_ensure(host, walk->kind);
	struct resident *resident;

	for (size_t visits = 0; region && walk->next_shard < walk->kind->type.shards;
	     walk->next_shard++) {
		if (visits >= SLICE_RESIDENTS) {
			signal_call(host, host->index, walk_on, walk);
			return;
		}
		LIST_FOREACH(resident, &region->shards[walk->next_shard].residents, in_shard) {
			visit(host, walk, resident);
			visits++;
		}
	}
	if (region && walk->ranking)
		region_tell(region, BRANT_NOBODY,
			    (struct parcel){ .type = BRANT_ID(brant_region_ranking),
					     .data = walk->ranking,
					     .size = ranking_bytes(walk->count) });
	pool_free(host_pool(host), walk, walk_bytes(walk->ranking));
}

static void begin_walk(struct host *host, const struct kind *kind, bool ranks)
{
	struct walk *walk = pool_alloc(host_pool(host), walk_bytes(ranks), NEED_ORDINARY);

	if (!walk)
		return;
	*walk = (struct walk){ kind, .ranking = ranks ? (void *)(walk + 1) : NULL };
	if (ranks)
		memcpy(walk->ranking->type, kind->name, TYPE_NAME_BYTES);
	walk_on(host, walk, false);
}

static void clear_ids(struct host *host, void *kind, bool is_discarded)
{
	if (!is_discarded)
		begin_walk(host, kind, false);
}

static void rank_ids(struct host *host, void *kind, bool is_discarded)
{
	if (!is_discarded)
		begin_walk(host, kind, true);
}

void census_clear_ids(struct host *host, struct kind *kind)
{
	on_every_lcore(host, clear_ids, kind);
}

void census_of_ids(struct host *host, struct kind *kind)
{
	on_every_lcore(host, rank_ids, kind);
}
