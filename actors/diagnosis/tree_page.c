#include "actors/diagnosis/tree_page.h"

#include <stdlib.h>

#include "actors/diagnosis/path_order.h"
#include "actors/life/traits.h"
#include "actors/naming/names.h"

#define EFFORT_PER_STEP 4096 /* In cells passed over. */
#define EFFORT_PER_ROW 32
#define CELLS_AHEAD 64
#define SIDES_AHEAD 32
#define NAMES_AHEAD 16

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

/* Whether anything below the path could be on the page. Once that is false it stays so. */
static bool leads_on(const struct footing *footing)
{
	return footing->to_start.side >= 0 && footing->to_end.side <= 0 && footing->pattern;
}

static bool rules_out_children(const struct tree_page *page, const struct footing *footing)
{
	return !leads_on(footing) || (!*footing->pattern && footing->depth >= page->query->depth);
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

/* The longest run with no wildcard in the first name of @p pattern. */
static void find_clue(struct brood *brood, const char *pattern)
{
	do {
		size_t size = strcspn(++pattern, "*?/");

		if (size > brood->clue_size) {
			brood->clue = pattern;
			brood->clue_size = size;
		}
		pattern += size;
	} while (*pattern && *pattern != '/');
}

/* Whether the made-up names of all the slots that this step can reach come before the start. */
static bool is_short_of_start(const struct tree_page *page, struct bearing to_start)
{
	uint32_t reach = MIN(page->next_slot + 2 * EFFORT_PER_STEP, CELL_SLOTS_MAX - 1);
	char name[MADE_UP_NAME_MAX + 1];

	bear_down(
		&to_start, name,
		names_make_up((brant_ref){ page->lookup.host->ctx.self.place,
					   (uint64_t)UINT32_MAX << 32 | reach << CELL_SLOT_SHIFT },
			      name));
	return to_start.side < 0;
}

static brant_bytes next_name(struct bearing bearing)
{
	if (!bearing.rest || !*bearing.rest)
		return (brant_bytes){ 0 };
	return (brant_bytes){ bearing.rest + 1, strcspn(bearing.rest + 1, "/") };
}

/* Shortcuts past the many. An id may hold a '/', and so reach further down than a name. */
static void judge_brood(const struct tree_page *page, struct brood *brood, bool is_sharded)
{
	const struct footing *footing = &brood->footing;

	brood->least = next_name(footing->to_start);
	brood->most = next_name(footing->to_end);
	brood->is_ruled_out = rules_out_children(page, footing);
	if (!brood->is_ruled_out && *footing->pattern) {
		find_clue(brood, footing->pattern);
		brood->is_ruled_out = !is_sharded && strchr(footing->pattern + 1, '/');
	}
	brood->skips_unnamed =
		brood->is_ruled_out ||
		(brood->clue && strspn(brood->clue, "$-0123456789abcdef") < brood->clue_size) ||
		(footing->to_start.rest && is_short_of_start(page, footing->to_start));
}

static inline struct brood *brood_of(struct tree_page *page, uint32_t slot);

/* NOLINTNEXTLINE(misc-no-recursion): BRANT_DEPTH_MAX bounds it. */
static void learn_brood(struct tree_page *page, struct brood *brood, brant_ref key, uint32_t slot)
{
	const struct host *host = page->lookup.host;
	const struct cell *cell = cell_at(&host->cells, slot);
	const struct origin *origin = cell->side ? cell->side->origin : NULL;
	uint32_t parent = host->cells.kin[slot].parent;
	struct footing footing = root_footing(page);

	if (is_entity(cell->side)) {
		step_down(&footing, &SHARDED_PREFIX[1], strlen(SHARDED_PREFIX) - 2);
		step_down(&footing, cell->type->name, strlen(cell->type->name));
	} else if (origin) {
		walk_down(&footing, origin->parent_path + 1, origin->parent_path_size - 1);
	} else if (parent != SLOT_NONE) {
		footing = brood_of(page, parent)->footing;
		if (leads_on(&footing))
			step_to_actor(&footing, host, parent);
	}
	*brood = (struct brood){ .parent = key, .edition = page->edition, .footing = footing };
	judge_brood(page, brood, is_entity(cell->side));
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static inline struct brood *brood_of(struct tree_page *page, uint32_t slot)
{
	const struct cells *cells = &page->lookup.host->cells;
	const struct side *side = cell_at(cells, slot)->side;
	brant_ref key = side && side->origin
				? side->origin->parent
				: (brant_ref){ is_entity(side), (uint64_t)cells->kin[slot].parent
									<< CELL_SLOT_SHIFT };
	struct brood *brood = &page->broods[(key.cell >> CELL_SLOT_SHIFT) % TREE_PAGE_BROODS];

	if (brood->edition != page->edition || !brant_ref_equal(brood->parent, key))
		learn_brood(page, brood, key, slot);
	return brood;
}

/* Names are short, and for them this beats memmem(). */
static bool holds_clue(const struct brood *brood, brant_bytes name)
{
	const char *text = name.data;

	for (size_t i = 0; i + brood->clue_size <= name.size; i++)
		if (text[i] == brood->clue[0] && !memcmp(text + i, brood->clue, brood->clue_size))
			return true;
	return false;
}

static bool is_out_of_range(const struct brood *brood, brant_bytes name, bool is_id)
{
	const char *slash = is_id ? memchr(name.data, '/', name.size) : NULL;
	size_t size = slash ? (size_t)(slash - (const char *)name.data) : name.size;

	return (brood->least.data &&
		name_order(name.data, size, brood->least.data, brood->least.size) < 0) ||
	       (brood->most.data &&
		name_order(name.data, size, brood->most.data, brood->most.size) > 0);
}

static bool fits(struct tree_page *page, uint32_t slot)
{
	const struct host *host = page->lookup.host;
	const struct side *side = cell_at(&host->cells, slot)->side;
	struct brood *brood = brood_of(page, slot);
	brant_bytes name = { 0 };
	struct footing footing;

	if (is_entity(side))
		name = traits_id(side->traits);
	else if (side && side->name)
		name = (brant_bytes){ side->name->text, side->name->size };
	else if (slot >= SLOT_FIRST_FREE && brood->skips_unnamed)
		return false;
	if (brood->is_ruled_out || (name.size && ((brood->clue && !holds_clue(brood, name)) ||
						  is_out_of_range(brood, name, is_entity(side)))))
		return false;
	footing = brood->footing;
	step_to_actor(&footing, host, slot);
	/* Later slots have later made-up names. */
	brood->skips_unnamed |= slot >= SLOT_FIRST_FREE && !name.size && footing.to_end.side > 0;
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
	if (side) {
		__builtin_prefetch(&side->name);
		__builtin_prefetch(&side->traits);
	}
	side = side_ahead(cells, slot + NAMES_AHEAD, used);
	if (side && side->name) {
		__builtin_prefetch(side->name);
		__builtin_prefetch(side->name->text + 8);
	} else if (side && side->traits) {
		__builtin_prefetch(&side->traits->resident);
		__builtin_prefetch(side->traits->arguments);
	}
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
