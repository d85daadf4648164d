#include "remoting/cluster/data/types/writing.h"

#include <errno.h>

void writing_begin(struct crdt_writing *writing, struct crdt *crdt, uint64_t node,
		   struct crdt *delta)
{
	edit_begin(&writing->state, crdt);
	edit_begin(&writing->delta, delta);
	writing->last = (struct crdt_dot){ node, store_last_sequence(crdt, node) };
}

int writing_end(struct crdt_writing *writing, int rc)
{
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

/** Write an entry with the next dot, to succeed @p old unless that is NULL. */
static int write_entry(struct crdt_writing *writing, const struct crdt_record *old,
		       brant_bytes name, brant_bytes head, brant_bytes tail)
{
	struct crdt_record *entry;
	int rc;

	if (writing->last.sequence == UINT64_MAX)
		return -ESTALE;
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
