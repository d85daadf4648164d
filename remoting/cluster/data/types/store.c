#include "remoting/cluster/data/types/store.h"

#include <errno.h>

#define XXH_INLINE_ALL
#include "dataplane/random.h"

void edit_begin(struct crdt_edit *edit, struct crdt *crdt)
{
	edit->crdt = crdt;
	edit->steps = edit->first_steps;
	edit->count = 0;
	edit->capacity = EDIT_STEPS_INLINE;
	if (crdt)
		edit->before = crdt->totals;
}

static void undo(const struct crdt_step *step)
{
	struct treap_sides sides;

	if (step->kind == STEP_INSERTED) {
		treap_release(treap_remove(step->treap, step->node->record, &sides));
	} else if (step->kind == STEP_REMOVED) {
		treap_insert(step->treap, step->node, &sides);
	} else {
		crdt_record_release(step->node->record);
		step->node->record = step->replaced;
	}
}

int edit_end(struct crdt_edit *edit, int rc)
{
	for (size_t i = edit->count; i--;) {
		const struct crdt_step *step = &edit->steps[i];

		if (rc < 0)
			undo(step);
		else if (step->kind == STEP_REMOVED)
			treap_release(step->node);
		else if (step->kind == STEP_REPLACED)
			crdt_record_release(step->replaced);
	}
	if (rc < 0 && edit->crdt)
		edit->crdt->totals = edit->before;
	if (edit->steps != edit->first_steps)
		free(edit->steps);
	return rc < 0 ? rc : edit->count > 0;
}

static bool grow(struct crdt_edit *edit)
{
	bool is_inline = edit->steps == edit->first_steps;
	struct crdt_step *steps =
		reallocarray(is_inline ? NULL : edit->steps, edit->capacity * 2, sizeof(*steps));

	if (!steps)
		return false;
	if (is_inline)
		memcpy(steps, edit->first_steps, sizeof(edit->first_steps));
	edit->steps = steps;
	edit->capacity *= 2;
	return true;
}

static inline bool reserve_step(struct crdt_edit *edit)
{
	return edit->count < edit->capacity || grow(edit);
}

static bool insert(struct crdt_edit *edit, struct treap *treap, struct crdt_record *record,
		   struct treap_sides *sides)
{
	struct treap_node *node = treap_node_create(record, random_next(&edit->crdt->seed));

	if (!node || !reserve_step(edit) || !treap_insert(treap, node, sides)) {
		treap_release(node);
		return false;
	}
	edit->steps[edit->count++] = (struct crdt_step){ STEP_INSERTED, treap, node, NULL };
	return true;
}

static bool take_out(struct crdt_edit *edit, struct treap *treap, const struct crdt_record *record,
		     struct treap_sides *sides)
{
	struct treap_node *node = reserve_step(edit) ? treap_remove(treap, record, sides) : NULL;

	if (node)
		edit->steps[edit->count++] = (struct crdt_step){ STEP_REMOVED, treap, node, NULL };
	return node;
}

/** No other record may lie between the two. */
static bool replace(struct crdt_edit *edit, struct treap *treap, const struct crdt_record *old,
		    struct crdt_record *record)
{
	struct treap_node *node = reserve_step(edit) ? treap_claim(treap, old) : NULL;

	if (!node)
		return false;
	edit->steps[edit->count++] = (struct crdt_step){ STEP_REPLACED, treap, node, node->record };
	node->record = crdt_record_hold(record);
	return true;
}

/** @p sign is 1 or -1, here and below. */
static void tally_span(struct crdt_totals *totals, const struct crdt_record *span, int sign)
{
	totals->digest += span->hash * sign;
	totals->spans += sign;
	totals->dots += (__int128)(span_last(span) - dot_of(span).sequence + 1) * sign;
}

static void tally_entry(struct crdt_totals *totals, const struct crdt_record *entry, int sign)
{
	totals->digest += entry->hash * sign;
	totals->entries += sign;
	totals->entry_bytes += (size_t)entry->size * sign;
}

static bool is_alone_in_element(const struct crdt_record *entry, struct treap_sides sides)
{
	brant_bytes first = entry_name(entry);

	if (!first.size)
		return false;
	first.size = SEGMENT_HEADER_BYTES + name_segment(first, 0).size;
	return !(sides.before && entry_is_under(sides.before, first)) &&
	       !(sides.after && entry_is_under(sides.after, first));
}

static int add_entry(struct crdt_edit *edit, struct crdt_record *entry)
{
	struct crdt *crdt = edit->crdt;
	struct treap_sides sides;

	if (!insert(edit, &crdt->by_dot, entry, &sides) ||
	    !insert(edit, &crdt->by_name, entry, &sides))
		return -ENOMEM;
	tally_entry(&crdt->totals, entry, 1);
	crdt->totals.elements += is_alone_in_element(entry, sides);
	return 0;
}

int edit_remove_entry(struct crdt_edit *edit, const struct crdt_record *entry)
{
	struct crdt *crdt = edit->crdt;
	struct treap_sides sides;

	if (!take_out(edit, &crdt->by_dot, entry, &sides) ||
	    !take_out(edit, &crdt->by_name, entry, &sides))
		return -ENOMEM;
	tally_entry(&crdt->totals, entry, -1);
	crdt->totals.elements -= is_alone_in_element(entry, sides);
	return 0;
}

int edit_remove_span(struct crdt_edit *edit, const struct crdt_record *span)
{
	struct treap_sides sides;

	if (!take_out(edit, &edit->crdt->spans, span, &sides))
		return -ENOMEM;
	tally_span(&edit->crdt->totals, span, -1);
	return 0;
}

static struct crdt_record *if_of_node(struct crdt_record *record, uint64_t node)
{
	return record && dot_of(record).node == node ? record : NULL;
}

struct crdt_record *store_first_from(const struct treap *treap, struct crdt_dot dot)
{
	return if_of_node(treap_seek(treap, &(struct treap_key){ .dot = dot }).after, dot.node);
}

/** The first span of the dot's node that holds it, ends just before it or comes later; or NULL. */
static struct crdt_record *span_near(const struct crdt *crdt, struct crdt_dot dot)
{
	struct treap_sides sides = treap_seek(&crdt->spans, &(struct treap_key){ .dot = dot });

	if (if_of_node(sides.before, dot.node) && span_last(sides.before) >= dot.sequence - 1)
		return sides.before;
	return if_of_node(sides.after, dot.node);
}

struct crdt_record *store_last_span(const struct crdt *crdt, uint64_t node)
{
	struct treap_key end = { .dot = { node, UINT64_MAX } };
	struct treap_sides sides = treap_seek(&crdt->spans, &end);

	return if_of_node(sides.after, node) ?: if_of_node(sides.before, node);
}

static bool span_reaches(const struct crdt_record *span, uint64_t last)
{
	return span && dot_of(span).sequence - 1 <= last;
}

/** Put a span in the place of @p old, which may be NULL. */
static int put_span(struct crdt_edit *edit, const struct crdt_record *old, struct crdt_dot first,
		    uint64_t last)
{
	struct crdt *crdt = edit->crdt;
	struct crdt_record *span = crdt_span_create(first, last);
	struct treap_sides sides;
	bool is_put = span && (old ? replace(edit, &crdt->spans, old, span)
				   : insert(edit, &crdt->spans, span, &sides));

	if (is_put)
		tally_span(&crdt->totals, span, 1);
	if (is_put && old)
		tally_span(&crdt->totals, old, -1);
	crdt_record_release(span);
	return is_put ? 0 : -ENOMEM;
}

/** @return 1 if any of the dots is new, 0 if none is, or -ENOMEM. */
static int see(struct crdt_edit *edit, struct crdt_dot first, uint64_t last)
{
	const struct crdt_record *joined = span_near(edit->crdt, first);

	if (!span_reaches(joined, last))
		return put_span(edit, NULL, first, last) < 0 ? -ENOMEM : 1;
	if (dot_of(joined).sequence <= first.sequence && span_last(joined) >= last)
		return 0;
	while (span_last(joined) < last) {
		struct crdt_dot past = { first.node, span_last(joined) + 1 };
		const struct crdt_record *next = store_first_from(&edit->crdt->spans, past);

		if (!span_reaches(next, last))
			break;
		last = MAX(last, span_last(next));
		if (edit_remove_span(edit, next) < 0)
			return -ENOMEM;
	}
	first.sequence = MIN(first.sequence, dot_of(joined).sequence);
	return put_span(edit, joined, first, MAX(last, span_last(joined))) < 0 ? -ENOMEM : 1;
}

int edit_learn_entry(struct crdt_edit *edit, struct crdt_record *entry)
{
	struct crdt_dot dot = dot_of(entry);
	const struct crdt_record *ours;
	int rc;

	if (!edit->crdt)
		return 0;
	rc = see(edit, dot, dot.sequence);
	if (rc)
		return rc < 0 ? rc : add_entry(edit, entry);

	/* Only a faulty node gives two entries one dot. Even then, all must keep the same one. */
	ours = store_first_from(&edit->crdt->by_dot, dot);
	if (!ours || dot_of(ours).sequence != dot.sequence || ours->hash >= entry->hash)
		return 0;
	rc = edit_remove_entry(edit, ours);
	return rc < 0 ? rc : add_entry(edit, entry);
}

int edit_succeed_entry(struct crdt_edit *edit, const struct crdt_record *old,
		       struct crdt_record *entry)
{
	struct crdt *crdt = edit->crdt;
	struct crdt_dot dot = dot_of(entry);
	struct treap_sides sides;
	bool is_done;

	if (see(edit, dot, dot.sequence) < 0 || !replace(edit, &crdt->by_name, old, entry))
		return -ENOMEM;
	if (dot_of(old).sequence + 1 == dot.sequence)
		is_done = replace(edit, &crdt->by_dot, old, entry);
	else
		is_done = take_out(edit, &crdt->by_dot, old, &sides) &&
			  insert(edit, &crdt->by_dot, entry, &sides);
	tally_entry(&crdt->totals, old, -1);
	tally_entry(&crdt->totals, entry, 1);
	return is_done ? 0 : -ENOMEM;
}

int edit_learn_gap(struct crdt_edit *edit, struct crdt_dot first, uint64_t last)
{
	const struct crdt_record *entry;

	if (!edit->crdt)
		return 0;
	while ((entry = store_first_from(&edit->crdt->by_dot, first)) &&
	       dot_of(entry).sequence <= last)
		if (edit_remove_entry(edit, entry) < 0)
			return -ENOMEM;
	return see(edit, first, last) < 0 ? -ENOMEM : 0;
}

struct gap_walk {
	const struct crdt *crdt;
	struct crdt_dot from;
	const struct crdt_dot *until;
	int (*visit)(struct crdt_dot first, uint64_t last, void *argument);
	void *argument;
	int rc;

	/* The span at hand. */
	uint64_t node;
	uint64_t passed;
	uint64_t last;
};

static void pass_gap(struct gap_walk *walk, uint64_t last)
{
	if (walk->passed < last)
		walk->rc = walk->visit((struct crdt_dot){ walk->node, walk->passed + 1 }, last,
				       walk->argument);
}

static int pass_entry(struct crdt_record *entry, void *argument)
{
	struct gap_walk *walk = argument;
	struct crdt_dot dot = dot_of(entry);

	if (dot.node != walk->node || dot.sequence > walk->last)
		return 1;
	pass_gap(walk, dot.sequence - 1);
	walk->passed = dot.sequence;
	return walk->rc;
}

static int pass_span(struct crdt_record *span, void *argument)
{
	struct gap_walk *walk = argument;
	struct treap_key start = { .dot = dot_of(span) };

	if (walk->until && !dot_is_before(start.dot, *walk->until))
		return 1;
	if (start.dot.node == walk->from.node)
		start.dot.sequence = MAX(start.dot.sequence, walk->from.sequence);
	walk->node = start.dot.node;
	walk->passed = start.dot.sequence - 1;
	walk->last = span_last(span);
	if (walk->until && walk->until->node == walk->node)
		walk->last = MIN(walk->last, walk->until->sequence - 1);
	treap_each(&walk->crdt->by_dot, &start, pass_entry, walk);
	if (!walk->rc)
		pass_gap(walk, walk->last);
	return walk->rc;
}

int store_each_gap(const struct crdt *crdt, struct crdt_dot from, const struct crdt_dot *until,
		   int (*visit)(struct crdt_dot first, uint64_t last, void *argument),
		   void *argument)
{
	struct gap_walk walk = { crdt, from, until, visit, .argument = argument };
	struct treap_key start = { .dot = from };
	const struct crdt_record *before = treap_seek(&crdt->spans, &start).before;

	if (crdt->totals.dots == crdt->totals.entries)
		return 0;
	if (before && dot_of(before).node == from.node)
		start.dot = dot_of(before);
	return treap_each(&crdt->spans, &start, pass_span, &walk);
}
