#include "actors/diagnosis/tree_page.h"

#include <stdlib.h>

#include "actors/diagnosis/path_order.h"
#include "actors/names.h"
#include "actors/sharded.h"
#include "actors/traits.h"

#define EFFORT_PER_STEP 4096 /* In cells passed over. */
#define EFFORT_PER_ROW 32
#define CELLS_AHEAD 32
#define SIDES_AHEAD 16
#define NAMES_AHEAD 8

static int row_order(const struct tree_row *a, const struct tree_row *b)
{
	return path_order(a->outline.path, b->outline.path);
}

RB_GENERATE_INTERNAL(tree_rows, tree_row, node, row_order, TREE_FUNCTIONS)

static void bear_down(struct bearing *bearing, const char *name, size_t size)
{
	const char *fence = bearing->rest, *end;

	if (!fence)
		return;
	end = *fence ? strchrnul(fence + 1, '/') : NULL;
	bearing->side = end ? name_order(name, size, fence + 1, end - fence - 1) : 1;
	bearing->rest = bearing->side ? NULL : end;
}

static void step_down(struct footing *footing, const char *name, size_t size)
{
	const char *pattern = footing->pattern, *end;

	bear_down(&footing->to_start, name, size);
	bear_down(&footing->to_end, name, size);
	if (!pattern || !*pattern) {
		footing->depth++;
		return;
	}
	end = strchrnul(pattern + 1, '/');
	footing->pattern = path_matches(pattern + 1, end - pattern - 1, name, size) ? end : NULL;
}

/* Follow "a/b/c". */
static void walk_down(struct footing *footing, const char *names, size_t size)
{
	const char *end = names + size, *slash;

	for (; (slash = memchr(names, '/', end - names)); names = slash + 1)
		step_down(footing, names, slash - names);
	step_down(footing, names, end - names);
}

static struct footing root_footing(const struct tree_page *page)
{
	return (struct footing){ .to_start.rest = page->query->after,
				 .to_end = { page->end, page->end ? 0 : -1 },
				 .pattern = page->query->pattern };
}

static bool rules_out_children(const struct tree_page *page, const struct footing *footing)
{
	return footing->to_start.side < 0 || footing->to_end.side > 0 || !footing->pattern ||
	       (!*footing->pattern && footing->depth >= page->query->depth);
}

static bool is_wanted(const struct tree_page *page, const struct footing *footing)
{
	return footing->to_start.side > 0 && footing->to_end.side <= 0 && footing->pattern &&
	       !*footing->pattern && footing->depth <= page->query->depth;
}

static bool is_entity(const struct side *side)
{
	return side && side->traits && side->traits->resident;
}

static void step_to_actor(struct footing *footing, const struct host *host, uint32_t slot)
{
	const struct side *side = cell_at(&host->cells, slot)->side;
	char made_up[MADE_UP_NAME_MAX + 1];
	const char *name;
	size_t size;

	if (is_entity(side)) {
		brant_bytes id = traits_id(side->traits);

		walk_down(footing, id.data, id.size);
	} else {
		size = names_name(host, slot, made_up, &name);
		step_down(footing, name, size);
	}
}

/* The footing of the path of the actor in @p slot, less its own name or id. */
/* NOLINTNEXTLINE(misc-no-recursion): BRANT_DEPTH_MAX bounds it. */
static struct family_footing *family_of(struct tree_page *page, uint32_t slot)
{
	const struct host *host = page->lookup.host;
	const struct cell *cell = cell_at(&host->cells, slot);
	const struct origin *origin = cell->side ? cell->side->origin : NULL;
	uint32_t parent = host->cells.kin[slot].parent;
	bool is_sharded = is_entity(cell->side);
	brant_ref key = origin ? origin->parent
			       : (brant_ref){ is_sharded, (uint64_t)parent << CELL_SLOT_SHIFT };
	struct family_footing *family =
		&page->families[(key.cell >> CELL_SLOT_SHIFT) % TREE_PAGE_FAMILIES];
	struct footing footing;

	if (family->edition == page->edition && brant_ref_equal(family->parent, key))
		return family;
	footing = root_footing(page);
	if (is_sharded) {
		step_down(&footing, &SHARDED_PREFIX[1], strlen(SHARDED_PREFIX) - 2);
		step_down(&footing, cell->type->name, strlen(cell->type->name));
	} else if (origin) {
		walk_down(&footing, origin->parent_path + 1, origin->parent_path_size - 1);
	} else if (parent != SLOT_NONE) {
		footing = family_of(page, parent)->footing;
		step_to_actor(&footing, host, parent);
	}
	*family = (struct family_footing){ key, page->edition, footing, false };
	return family;
}

static bool fits(struct tree_page *page, uint32_t slot)
{
	const struct host *host = page->lookup.host;
	const struct side *side = cell_at(&host->cells, slot)->side;
	bool is_unnamed = slot >= SLOT_FIRST_FREE && !(side && side->name) && !is_entity(side);
	struct family_footing *family = family_of(page, slot);
	struct footing footing;

	if (rules_out_children(page, &family->footing) || (is_unnamed && family->is_past_unnamed))
		return false;
	footing = family->footing;
	step_to_actor(&footing, host, slot);
	family->is_past_unnamed |= is_unnamed && footing.to_end.side > 0;
	return is_wanted(page, &footing);
}

static void free_row(struct tree_row *row)
{
	if (row)
		free(row->outline.path);
	free(row);
}

static void drop_row(struct tree_page *page, struct tree_row *row)
{
	RB_REMOVE(tree_rows, &page->rows, row);
	page->count--;
	free_row(row);
}

static void add_row(struct tree_page *page, uint32_t slot)
{
	const struct host *host = page->lookup.host;
	struct tree_row *row = malloc(sizeof(*row));
	bool is_drawn = row && outline_draw(&row->outline, host, cell_word(&host->cells, slot));

	page->is_short_of_memory |= !is_drawn;
	/* A path may have had another tenant in an earlier step. */
	if (!is_drawn || RB_INSERT(tree_rows, &page->rows, row)) {
		free_row(row);
		return;
	}
	if (++page->count > page->query->count)
		drop_row(page, RB_MAX(tree_rows, &page->rows));
	if (page->count == page->query->count) {
		page->end = RB_MAX(tree_rows, &page->rows)->outline.path;
		page->edition++;
	}
}

static const struct side *side_ahead(const struct cells *cells, uint32_t slot, uint32_t used)
{
	return slot < used && phase_is_actor(cell_phase(cells, slot)) ? cell_at(cells, slot)->side
								      : NULL;
}

static void prefetch_ahead(const struct cells *cells, uint32_t slot, uint32_t used)
{
	const struct side *side = side_ahead(cells, slot + SIDES_AHEAD, used);

	__builtin_prefetch(cell_at(cells, MIN(slot + CELLS_AHEAD, used - 1)));
	if (side)
		__builtin_prefetch(side);
	side = side_ahead(cells, slot + NAMES_AHEAD, used);
	if (side)
		__builtin_prefetch(side->name ? (void *)side->name : side->traits);
}

enum lookup_progress tree_page_step(struct lookup *lookup)
{
	struct tree_page *page = CONTAINER_OF(lookup, struct tree_page, lookup);
	struct host *host = lookup->host;
	const char *wanted_type = page->query->type;
	const brant_actor_type *last_type = NULL;
	uint32_t used = slots_in_use(host);
	/* Every worker has cells for the guardians, which are listed once. */
	uint32_t slot = MAX(page->next_slot, host->index ? SLOT_FIRST_FREE : SLOT_USER_GUARDIAN);
	bool is_of_type = true;

	page->edition++; /* A parent's slot may have a new tenant. */
	for (unsigned effort = 0; effort < EFFORT_PER_STEP && slot < used; effort++, slot++) {
		prefetch_ahead(&host->cells, slot, used);
		if (!phase_is_actor(cell_phase(&host->cells, slot)))
			continue;
		if (*wanted_type && cell_at(&host->cells, slot)->type != last_type) {
			last_type = cell_at(&host->cells, slot)->type;
			is_of_type = !strcmp(outline_type(host, slot), wanted_type);
		}
		if (is_of_type && fits(page, slot)) {
			add_row(page, slot);
			effort += EFFORT_PER_ROW;
		}
	}
	page->next_slot = slot;
	return slot < used ? LOOKUP_GOES_ON : LOOKUP_DONE;
}

const struct outline *tree_page_first(struct tree_page *page)
{
	return page->count ? &RB_MIN(tree_rows, &page->rows)->outline : NULL;
}

void tree_page_drop_first(struct tree_page *page)
{
	drop_row(page, RB_MIN(tree_rows, &page->rows));
}
