#include "actors/diagnosis/epitaphs.h"

#include <sys/mman.h>

#include "actors/life/traits.h"
#include "actors/naming/names.h"
#include "dataplane/region.h"

#define EPITAPHS 256

struct epitaph {
	uint64_t word;
	uint64_t ended_ns;
	const brant_actor_type *type; /* Modules stay loaded for as long as the system lasts. */
};

struct named_epitaph {
	struct epitaph epitaph;
	char path[104];
};

/* Apart, so that a churn of one sort leaves the others. */
struct epitaphs {
	struct epitaph unnamed[EPITAPHS];
	struct named_epitaph named[EPITAPHS];
	struct named_epitaph asks[EPITAPHS];
};

#define ALL_BYTES (HOSTS_MAX * sizeof(struct epitaphs))

struct epitaphs *epitaphs_create(void)
{
	struct epitaphs *epitaphs = region_map(ALL_BYTES, ALL_BYTES);

	if (epitaphs)
		madvise(epitaphs, ALL_BYTES, MADV_NOHUGEPAGE);
	return epitaphs;
}

void epitaphs_destroy(struct epitaphs *epitaphs)
{
	region_unmap(epitaphs, ALL_BYTES);
}

/* Neighbouring slots get different places, and so do the generations of one slot. */
static unsigned index_of(uint64_t word)
{
	return ((word >> CELL_SLOT_SHIFT) + (word >> 32) * 37) % EPITAPHS;
}

static __attribute__((noinline)) void write_name(const struct host *host, uint32_t slot,
						 struct named_epitaph *named)
{
	char path[BRANT_PATH_MAX];

	incident_copy_text(named->path, sizeof(named->path), path,
			   names_local_path(host, slot, path));
}

void epitaph_for_actor(struct host *host, uint32_t slot)
{
	struct epitaphs *all = host->system->epitaphs;
	const struct cell *cell = cell_at(&host->cells, slot);
	const struct side *side = cell->side;
	struct epitaph epitaph = { cell_word(&host->cells, slot), host->worker.now_ns, cell->type };
	unsigned index = index_of(epitaph.word);

	if (!all)
		return;
	if (side && (side->name || (side->traits && side->traits->resident))) {
		all[host->index].named[index].epitaph = epitaph;
		write_name(host, slot, &all[host->index].named[index]);
	} else {
		all[host->index].unnamed[index] = epitaph;
	}
}

void epitaph_for_ask(struct host *host, uint32_t slot, const char *target)
{
	uint64_t word = cell_word(&host->cells, slot);
	struct named_epitaph *named = &host->system->epitaphs[host->index].asks[index_of(word)];

	named->epitaph = (struct epitaph){ .word = word, .ended_ns = host->worker.now_ns };
	INCIDENT_SET(named->path, target);
}

void epitaph_read(const struct host *host, uint64_t word, struct incident *incident)
{
	const struct epitaphs *own = &host->system->epitaphs[host->index];
	const struct named_epitaph *named =
		&(word & CELL_IS_ASK ? own->asks : own->named)[index_of(word)];
	const struct epitaph *epitaph = &own->unnamed[index_of(word)];

	if (named->epitaph.word == word) {
		epitaph = &named->epitaph;
		INCIDENT_SET(incident->target, named->path);
	}
	if (epitaph->word != word)
		return;
	incident->length_ns = MAX(host_clock_ns(host) - epitaph->ended_ns, 1);
	if (epitaph->type && epitaph->type->name)
		INCIDENT_SET(incident->actor_type, epitaph->type->name);
}
