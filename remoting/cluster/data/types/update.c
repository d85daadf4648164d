/* What each change means for each type. */
#include <errno.h>

#include "dataplane/error.h"
#include "remoting/cluster/data/types/changes.h"
#include "remoting/cluster/data/types/writing.h"

struct update {
	struct crdt_writing writing;
	const struct treap *entries;
	uint64_t now_ns;
	brant_error *error;

	/* What the next change applies to. */
	brant_data_type type;
	struct crdt_name path;
};

static const brant_bytes nothing;

static int enter(struct update *update, const brant_change *change)
{
	uint8_t type = change->type;
	const struct crdt_record *entry;

	name_append(&update->path, change->key);
	entry = shape_first_under(update->entries, name_bytes(&update->path));
	if (entry && shape_after_key(entry, update->path.size) != type)
		return error_set(
			update->error, -EPROTOTYPE,
			"the type at that key of the ormap is %s, not %s; remove the key first",
			brant_data_type_name(shape_after_key(entry, update->path.size)),
			brant_data_type_name(type));
	name_append(&update->path, (brant_bytes){ &type, 1 });
	update->type = type;
	return 0;
}

static int increment(struct update *update, int64_t amount)
{
	brant_bytes path = name_bytes(&update->path);
	struct crdt_count count = shape_count(update->entries, path, update->writing.last.node);

	if (amount < 0 && update->type == BRANT_GCOUNTER)
		return error_set(update->error, -EINVAL,
				 "a gcounter cannot shrink; use a pncounter");
	if (!amount && !path.size)
		return 0;
	/* A counter that merges took out of range may still move towards it. */
	if ((amount > 0 && count.sum + amount > INT64_MAX) ||
	    (amount < 0 && count.sum + amount < INT64_MIN))
		return -EOVERFLOW;
	return writing_count(&update->writing, path, count.share, amount);
}

static int set_register(struct update *update, brant_bytes value)
{
	brant_bytes path = name_bytes(&update->path);
	const struct crdt_record *winner = shape_winner(update->entries, path);
	uint64_t previous_ns = winner ? load64(entry_payload(winner)) : 0;
	uint8_t stamp[STAMP_BYTES];

	store64(stamp, MAX(update->now_ns, previous_ns + (previous_ns < UINT64_MAX)));
	return writing_put(&update->writing, path, (brant_bytes){ stamp, sizeof(stamp) }, value);
}

/** Add an element, or enable a flag. Where a remove can come, only a new dot outlives it. */
static int mark(struct update *update)
{
	brant_data_type whole = update->writing.state.crdt->type;
	brant_bytes path = name_bytes(&update->path);

	if ((whole == BRANT_GSET || whole == BRANT_FLAG) &&
	    shape_first_under(update->entries, path))
		return 0;
	return writing_put(&update->writing, path, nothing, nothing);
}

static bool takes_verb(brant_data_type type, brant_data_verb verb)
{
	switch (verb) {
	case BRANT_DATA_INCREMENT:
		return shape_is_counter(type);
	case BRANT_DATA_ADD:
		return shape_is_set(type);
	case BRANT_DATA_REMOVE:
		return type == BRANT_ORSET;
	case BRANT_DATA_SET:
		return type == BRANT_LWWREGISTER;
	case BRANT_DATA_CLEAR:
		return type == BRANT_ORSET || shape_is_map(type);
	case BRANT_DATA_ENABLE:
		return type == BRANT_FLAG;
	case BRANT_DATA_REMOVE_KEY:
		return shape_is_map(type);
	default:
		return type == BRANT_ORMAP;
	}
}

static int refuse_verb(const struct update *update, const brant_change *change)
{
	const char *remedy = "";

	if (!change->key.size && takes_verb(shape_of_values(update->type), change->verb))
		remedy = " without a key";
	else if (change->key.size && takes_verb(update->type, change->verb))
		remedy = " with a key";
	else if (update->type == BRANT_ORMAP)
		remedy = "; put 'at' before it, with the key and its value's type";
	return error_set(update->error, -EPROTOTYPE, "the type %s has no change '%s'%s",
			 brant_data_type_name(update->type), change_verb_name(change), remedy);
}

static int apply(struct update *update, const brant_change *change)
{
	bool is_for_map = change->verb == BRANT_DATA_AT || change->verb == BRANT_DATA_REMOVE_KEY;
	brant_data_type type = update->type;

	if (change->key.size && !is_for_map)
		type = shape_of_values(type);
	if (!takes_verb(type, change->verb))
		return refuse_verb(update, change);
	if (change->verb == BRANT_DATA_AT)
		return enter(update, change);
	update->type = type;
	if (change->key.size)
		name_append(&update->path, change->key);
	if (change->verb == BRANT_DATA_ADD || change->verb == BRANT_DATA_REMOVE)
		name_append(&update->path, change->value);

	switch (change->verb) {
	case BRANT_DATA_INCREMENT:
		return increment(update, change->amount);
	case BRANT_DATA_SET:
		return set_register(update, change->value);
	case BRANT_DATA_ADD:
	case BRANT_DATA_ENABLE:
		return mark(update);
	default:
		return writing_remove(&update->writing, name_bytes(&update->path));
	}
}

static int check_growth(const struct crdt_edit *edit, brant_error *error)
{
	const struct crdt_totals *after = &edit->crdt->totals;

	if (after->entries > MAX(edit->before.entries, BRANT_DATA_ENTRIES_MAX))
		return error_set(error, -ENOSPC,
				 "the value would pass its limit of %d entries; use several keys",
				 BRANT_DATA_ENTRIES_MAX);
	if (after->entry_bytes > MAX(edit->before.entry_bytes, BRANT_DATA_BYTES_MAX))
		return error_set(error, -ENOSPC,
				 "the value would pass its limit of %d MiB; use several keys",
				 BRANT_DATA_BYTES_MAX >> 20);
	return 0;
}

static void explain(int rc, brant_error *error)
{
	if (rc == -ENOMEM)
		error_format(error, "there is no memory to update the value");
	else if (rc == -EOVERFLOW)
		error_format(error, "the counter would overflow a signed 64-bit number");
	else if (rc == -ESTALE)
		error_format(error,
			     "this incarnation was removed and pruned, and may write no more");
}

int crdt_update(struct crdt *crdt, const brant_change *changes, size_t count,
		struct crdt_author author, struct crdt *delta, brant_error *error)
{
	int rc = changes_check(changes, count, error);
	struct update update; /* Too large to clear each time. */

	if (rc < 0)
		return rc;
	if (delta && delta->type != crdt->type)
		return error_set(error, -EPROTOTYPE, "the delta is of another type than the value");
	writing_begin(&update.writing, crdt, author.node, delta);
	update.entries = &crdt->by_name;
	update.now_ns = author.now_ns;
	update.error = error;
	for (size_t i = 0; i < count && rc == 0; i++) {
		if (i == 0 || changes[i - 1].verb != BRANT_DATA_AT) {
			update.type = crdt->type;
			update.path.size = 0;
		}
		update.writing.is_ending = i + 1 == count;
		rc = apply(&update, &changes[i]);
	}
	if (rc == 0)
		rc = check_growth(&update.writing.state, error);
	explain(rc, error);
	return writing_end(&update.writing, rc);
}
