/* Taking removed nodes out of a value. */
#include <errno.h>

#include "remoting/cluster/data/types/writing.h"

struct share_search {
	brant_data_type type;
	uint64_t node;
	const struct crdt_record *share;
};

static int find_share(struct crdt_record *entry, void *argument)
{
	struct share_search *search = argument;

	if (dot_of(entry).node != search->node)
		return 1;
	if (shape_is_counter(shape_of_entry(search->type, entry)))
		search->share = entry;
	return search->share != NULL;
}

/** The first counter's share of the dot's node, at or after it; or NULL. */
static const struct crdt_record *next_share(const struct crdt *crdt, struct crdt_dot from)
{
	struct share_search search = { crdt->type, from.node, NULL };

	if (shape_is_counter(crdt->type) || crdt->type == BRANT_PNCOUNTERMAP ||
	    crdt->type == BRANT_ORMAP)
		treap_each(&crdt->by_dot, &(struct treap_key){ .dot = from }, find_share, &search);
	return search.share;
}

bool crdt_next_node(const struct crdt *crdt, uint64_t from, uint64_t *node)
{
	const struct crdt_record *span =
		treap_seek(&crdt->spans, &(struct treap_key){ .dot.node = from }).after;

	if (span)
		*node = dot_of(span).node;
	return span;
}

bool crdt_next_writer(const struct crdt *crdt, uint64_t from, struct crdt_writer *writer)
{
	struct treap_key start = { .dot.node = from };
	const struct crdt_record *span = treap_seek(&crdt->spans, &start).after;

	if (!span)
		return false;
	*writer = (struct crdt_writer){
		.node = dot_of(span).node,
		.has_shares = next_share(crdt, dot_of(span)),
		.has_entries = store_first_from(&crdt->by_dot, dot_of(span)),
		.is_pruned = span_last(store_last_span(crdt, dot_of(span).node)) == UINT64_MAX,
	};
	return true;
}

static int fold(struct crdt_writing *writing, const struct crdt_record *share)
{
	const struct treap *entries = &writing->state.crdt->by_name;
	brant_bytes name = entry_name(share);
	int rc = 0;

	if (shape_count(entries, name, dot_of(share).node).share == share)
		rc = writing_count(writing, name,
				   shape_count(entries, name, writing->last.node).share,
				   entry_share(share));
	return rc < 0 ? rc : writing_remove_entry(writing, share);
}

/** Make a gap of every dot of @p node that has no entry, past or to come. */
static int seal(struct crdt_writing *writing, uint64_t node)
{
	uint64_t passed = 0;

	while (passed < UINT64_MAX) {
		struct crdt_dot first = { node, passed + 1 };
		const struct crdt_record *entry =
			store_first_from(&writing->state.crdt->by_dot, first);
		uint64_t last = entry ? dot_of(entry).sequence - 1 : UINT64_MAX;

		if (last > passed && (edit_learn_gap(&writing->state, first, last) < 0 ||
				      edit_learn_gap(&writing->delta, first, last) < 0))
			return -ENOMEM;
		passed = entry ? last + 1 : last;
	}
	return 0;
}

int crdt_prune(struct crdt *crdt, uint64_t removed, uint64_t heir, struct crdt *delta)
{
	const struct crdt_record *share = next_share(crdt, (struct crdt_dot){ removed, 1 });
	struct crdt_writing writing;
	int rc = 0;

	if (removed == heir || (delta && delta->type != crdt->type))
		return -EINVAL;
	writing_begin(&writing, crdt, heir, delta);
	for (; share && rc == 0; share = next_share(crdt, dot_of(share)))
		rc = fold(&writing, share);
	return writing_end(&writing, rc < 0 ? rc : seal(&writing, removed));
}

int crdt_forget(struct crdt *crdt, uint64_t removed)
{
	struct crdt_dot first = { removed, 1 };
	const struct crdt_record *span;
	struct crdt_edit edit;
	int rc = 0;

	if (store_first_from(&crdt->by_dot, first))
		return 0;
	edit_begin(&edit, crdt);
	while (rc == 0 && (span = store_first_from(&crdt->spans, first)))
		rc = edit_remove_span(&edit, span);
	return edit_end(&edit, rc);
}

int crdt_enlist(struct crdt *crdt, uint64_t node, struct crdt *delta)
{
	struct crdt_dot first = { node, 1 };
	struct crdt_writing writing;

	if (store_last_span(crdt, node))
		return 0;
	writing_begin(&writing, crdt, node, delta);
	return writing_end(&writing, edit_learn_gap(&writing.state, first, 1)
					     ?: edit_learn_gap(&writing.delta, first, 1));
}
