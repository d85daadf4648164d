/*
 * One worker's share of a page of actors: the first that fit a query, in path_order(). It reads
 * every cell, but makes a path only for an actor that gets onto the page.
 */
#ifndef ACTORS_DIAGNOSIS_TREE_PAGE_H
#define ACTORS_DIAGNOSIS_TREE_PAGE_H

#include <bsd/sys/tree.h>

#include "actors/diagnosis/portrait.h"

#define TREE_PAGE_BROODS 64

struct tree_query {
	char pattern[BRANT_PATH_MAX]; /* Its matches count, and all below them. Empty for "/". */
	char after[BRANT_PATH_MAX];   /* Empty for the start. */
	char type[BRANT_PATH_MAX];    /* Empty for any. */
	unsigned depth;               /* How far below a match. */
	size_t count;
};

struct tree_row {
	RB_ENTRY(tree_row) node;
	struct outline outline;
};

/** How a path lies to another, the fence. While it is a prefix of that, `rest` is what remains. */
struct bearing {
	const char *rest;
	int side; /* Otherwise: below 0 for before the fence. */
};

/** All that the query needs to know of a path. */
struct footing {
	struct bearing to_start;
	struct bearing to_end;
	const char *pattern; /* What remains of it, or NULL after a mismatch. */
	unsigned depth;
};

/** What holds for all the children of one parent, in one edition of the page. */
struct brood {
	brant_ref parent;
	uint64_t edition;
	struct footing footing; /* The parent's. */
	bool is_ruled_out;
	bool skips_unnamed;
	const char *clue; /* Every name that fits the pattern holds this. */
	size_t clue_size;
	brant_bytes least; /* The names that the two fences have at this level, if any. */
	brant_bytes most;
};

/** A lookup. Set `query`. */
struct tree_page {
	struct lookup lookup;
	const struct tree_query *query;
	bool is_short_of_memory;

	uint32_t next_slot;
	size_t count;
	RB_HEAD(tree_rows, tree_row) rows;
	const char *end; /* The last row's path, once the page is full. */
	uint64_t edition;
	struct brood broods[TREE_PAGE_BROODS];
};

enum lookup_progress tree_page_step(struct lookup *lookup);

/* Once the lookup has been taken back. */

/** @return NULL if there is none. */
const struct outline *tree_page_first(struct tree_page *page);
void tree_page_drop_first(struct tree_page *page);

#endif
