#include "remoting/cluster/data/types/writing.h"

#include <errno.h>

void writing_begin(struct crdt_writing *writing, struct crdt *crdt, uint64_t node,
		   struct crdt *delta)
{
	edit_begin(&writing->state, crdt);
	edit_begin(&writing->delta, delta);
	writing->span = store_last_span(crdt, node);
	writing->last = (struct crdt_dot){ node, writing->span ? span_last(writing->span) : 0 };
	writing->is_ending = writing->is_overwritten = false;
}

int writing_end(struct crdt_writing *writing, int rc)
{
	if (writing->is_overwritten)
		return 1;
	edit_end(&writing->delta, rc);
	return edit_end(&writing->state, rc);
}

static int tell_removal(struct crdt_writing *writing, const struct crdt_record *entry)
{
	return edit_learn_gap(&writing->delta, dot_of(entry), dot_of(entry).sequence);
}

int writing_remove_entry(struct crdt_writing *writing, const struct crdt_record *entry)
{
	int rc = edit_remove_entry(&writing->state, entry);

	return rc < 0 ? rc : tell_removal(writing, entry);
}

int writing_remove(struct crdt_writing *writing, brant_bytes path)
{
	const struct crdt_record *entry;
	int rc = 0;

	while (rc == 0 && (entry = shape_first_under(&writing->state.crdt->by_name, path)))
		rc = writing_remove_entry(writing, entry);
	return rc;
}

static int tell_write(struct crdt_writing *writing, const struct crdt_record *old,
		      struct crdt_record *entry)
{
	/* A hot counter or register overwrites its last write, which the delta still holds. */
	if (old && dot_of(old).sequence + 1 == dot_of(entry).sequence &&
	    store_first_from(&writing->delta.crdt->by_dot, dot_of(old)) == old)
		return edit_succeed_entry(&writing->delta, old, entry);
	if (old && tell_removal(writing, old) < 0)
		return -ENOMEM;
	return edit_learn_entry(&writing->delta, entry);
}

/** Whether @p span ends with the dot of @p entry, and no snapshot of @p crdt shares either. */
static bool can_advance(const struct crdt *crdt, const struct crdt_record *entry,
			const struct crdt_record *span)
{
	return span && span_last(span) == dot_of(entry).sequence &&
	       treap_holds_alone(&crdt->by_name, entry) &&
	       treap_holds_alone(&crdt->by_dot, entry) && treap_holds_alone(&crdt->spans, span) &&
	       references_are(&span->references, 1);
}

static void advance(struct crdt *crdt, struct crdt_record *span, uint64_t entry_hash_change)
{
	crdt->totals.digest -= span->hash;
	crdt_span_advance(span);
	crdt->totals.digest += span->hash + entry_hash_change;
	crdt->totals.dots++;
}

/**
 * A hot counter or register succeeds its node's latest write again and again. If only the replica
 * and the delta hold that, it changes in place. This cannot be undone, so it is all that the
 * writing does. @return Whether it was possible.
 */
static bool overwrite(struct crdt_writing *writing, const struct crdt_record *old, brant_bytes head,
		      brant_bytes tail)
{
	struct crdt *crdt = writing->state.crdt, *delta = writing->delta.crdt;
	struct crdt_record *delta_span;
	uint64_t old_hash = old->hash;

	if (!writing->is_ending || writing->state.count || writing->delta.count ||
	    entry_payload_size(old) != head.size + tail.size ||
	    !references_are(&old->references, delta ? 4 : 2) ||
	    !can_advance(crdt, old, writing->span))
		return false;
	delta_span = delta ? store_last_span(delta, writing->last.node) : NULL;
	if (delta && !can_advance(delta, old, delta_span))
		return false;
	crdt_entry_advance((struct crdt_record *)old, head, tail);
	advance(crdt, writing->span, old->hash - old_hash);
	if (delta)
		advance(delta, delta_span, old->hash - old_hash);
	writing->is_overwritten = true;
	return true;
}

/** Write an entry with the next dot, to succeed @p old unless that is NULL. */
static int write_entry(struct crdt_writing *writing, const struct crdt_record *old,
		       brant_bytes name, brant_bytes head, brant_bytes tail)
{
	struct crdt_record *entry;
	int rc;

	if (writing->last.sequence == UINT64_MAX)
		return -ESTALE;
	if (old && overwrite(writing, old, head, tail))
		return 0;
	writing->last.sequence++;
	entry = crdt_entry_create(writing->last, name, head, tail);
	if (!entry)
		return -ENOMEM;
	rc = old ? edit_succeed_entry(&writing->state, old, entry)
		 : edit_learn_entry(&writing->state, entry);
	if (rc == 0 && writing->delta.crdt)
		rc = tell_write(writing, old, entry);
	crdt_record_release(entry);
	return rc;
}

int writing_put(struct crdt_writing *writing, brant_bytes name, brant_bytes head, brant_bytes tail)
{
	struct treap_key end = { name, .is_past_name = true };
	struct treap *entries = &writing->state.crdt->by_name;
	const struct crdt_record *old = treap_seek(entries, &end).before;
	int rc;

	if (!old || !entry_is_under(old, name))
		return write_entry(writing, NULL, name, head, tail);
	if (dot_of(old).node == writing->last.node && shape_first_under(entries, name) == old)
		return write_entry(writing, old, name, head, tail);
	rc = writing_remove(writing, name);
	return rc < 0 ? rc : write_entry(writing, NULL, name, head, tail);
}

int writing_count(struct crdt_writing *writing, brant_bytes name, const struct crdt_record *old,
		  crdt_share amount)
{
	crdt_share share = amount + (old ? entry_share(old) : 0);
	uint8_t payload[SHARE_BYTES];

	if (share > SHARE_MAX || share < -SHARE_MAX)
		return -EOVERFLOW;
	store64(payload, (uint64_t)share);
	store64(payload + 8, (uint64_t)((unsigned __int128)share >> 64));
	return write_entry(writing, old, name, (brant_bytes){ payload, sizeof(payload) },
			   (brant_bytes){ 0 });
}
