/*
 * A replica of one value, of any of the ten types. A delta is a replica too. There is no I/O and
 * no clock here. docs/data-format.md describes the model and the encoding.
 *
 * Thread: one at a time for each replica; a copy or a kept value may go to any other.
 * Errors: a call that fails has changed nothing. Any that returns an int may give -ENOMEM.
 */
#ifndef REMOTING_CLUSTER_DATA_TYPES_CRDT_H
#define REMOTING_CLUSTER_DATA_TYPES_CRDT_H

#include <brant/data_types.h>

#define CRDT_PIECE_MIN (40 << 10) /* Room for the largest entry. */

struct crdt;

/** @p seed keeps the trees' shapes secret. @return NULL without memory, or for no such type. */
struct crdt *crdt_create(brant_data_type type, uint64_t seed);
/** A snapshot, in constant time. Either may then change alone. @return NULL without memory. */
struct crdt *crdt_copy(const struct crdt *crdt);
void crdt_destroy(struct crdt *crdt);

brant_data_type crdt_type(const struct crdt *crdt);
/** Valid until @p crdt next changes, unless it goes to brant_value_keep(). */
brant_value crdt_value(const struct crdt *crdt);
/** The same on replicas that match. 0 for one that has seen no update. Constant time. */
uint64_t crdt_digest(const struct crdt *crdt);
/** Entries, as BRANT_DATA_ENTRIES_MAX counts them. */
size_t crdt_entries(const struct crdt *crdt);
/** Room that is enough to encode it as one piece. Constant time. */
size_t crdt_size(const struct crdt *crdt);

/** Who updates. One node may write to one replica of a value only, and never to an older one. */
struct crdt_author {
	uint64_t node;   /* An incarnation. */
	uint64_t now_ns; /* The time of day, for registers. */
};

/**
 * Apply @p changes, and join their effect into @p delta, which may be NULL or hold earlier ones.
 * A repeated change is cheapest into the same delta, while nothing shares that or @p crdt.
 * @return 1, or 0 if there was nothing to do; -EPROTOTYPE for a change that the type lacks;
 *         -EINVAL; -EOVERFLOW; -EMSGSIZE for too large a change; -ENOSPC if the value is full;
 *         or -ESTALE if the author has been pruned.
 */
int crdt_update(struct crdt *crdt, const brant_change *changes, size_t count,
		struct crdt_author author, struct crdt *delta, brant_error *error);

/** @return 1 if @p crdt changed, 0 if not, or -EPROTOTYPE. */
int crdt_merge(struct crdt *crdt, const struct crdt *other, brant_error *error);

/** Zero is the start. */
struct crdt_cursor {
	uint64_t node;
	uint64_t sequence;
	bool is_past_entries;
	bool is_done;
};

/**
 * Write the next piece; call until `cursor->is_done`, on a replica that does not change meanwhile
 * (a copy). Pieces are deltas, and in any order add up to the whole. Removals come last, so merged
 * in order they never take an overwritten entry away before its successor is there.
 * @p capacity is at least CRDT_PIECE_MIN or crdt_size(). @return The piece's size.
 */
size_t crdt_encode(const struct crdt *crdt, struct crdt_cursor *cursor, void *piece,
		   size_t capacity);
/** The type that a piece claims, or 0 if it has no valid header. */
brant_data_type crdt_piece_type(const void *piece, size_t size);
/**
 * Decode and merge. To decode alone, merge into a new replica.
 * @return 1 if @p crdt changed, 0 if not; -EPROTOTYPE; -EBADMSG; -ENOTSUP for a later version.
 */
int crdt_merge_piece(struct crdt *crdt, const void *piece, size_t size, brant_error *error);

/**
 * Say which runs of dots a replica has seen, with a hash of what is left of each. What does not
 * fit is left out, which only makes a difference larger. It takes O(log n) for each
 * run and each change since the last call, and its replica's copies must be on the same thread.
 * @return The size.
 */
size_t crdt_summarize(const struct crdt *crdt, void *bytes, size_t capacity);
/**
 * A delta with what the summarized replica may lack: all of @p crdt, if the summary is empty or
 * malformed. It costs as a summary does, and visits the runs that differ.
 * @return NULL without memory.
 */
struct crdt *crdt_difference(const struct crdt *crdt, const void *summary, size_t size);

/** What a replica holds of one node that wrote to it. */
struct crdt_writer {
	uint64_t node;
	bool has_shares;  /* Of counters: crdt_prune() has work to do. */
	bool has_entries; /* If not, crdt_forget() has. */
	bool is_pruned;
};

/** As crdt_next_writer(), but for the node alone, which is cheaper. */
bool crdt_next_node(const struct crdt *crdt, uint64_t from, uint64_t *node);
/** Find the lowest writer whose node is at least @p from. @return Whether there is one. */
bool crdt_next_writer(const struct crdt *crdt, uint64_t from, struct crdt_writer *writer);
/** Make @p node a writer, with no change to the value. @return 1, or 0 if it was one. */
int crdt_enlist(struct crdt *crdt, uint64_t node, struct crdt *delta);
/**
 * Fold the counters' shares of the node @p removed into those of @p heir, which is this node, and
 * refuse any more writes of @p removed, wherever the result is merged. It is an update like any
 * other. Only one node may do it, once it has all that @p removed wrote. Elements and registers
 * stay as they are: they cost no more, and a concurrent remove must still find them.
 * @return 1; 0 if that was done already; -EOVERFLOW; -ESTALE; -EINVAL if it is its own heir.
 */
int crdt_prune(struct crdt *crdt, uint64_t removed, uint64_t heir, struct crdt *delta);
/**
 * Drop the last 24 bytes that tell of @p removed, if it has no entries left. Every replica does
 * this for itself, once none can still hold such an entry. Merging one that has not yet done so
 * brings the bytes back, harmlessly. @return 1, or 0 if nothing was dropped.
 */
int crdt_forget(struct crdt *crdt, uint64_t removed);

/** The type with this name, in any case, or 0. */
brant_data_type crdt_type_named(const char *name);

/**
 * Flatten changes for a message, if they fit in @p capacity.
 * @return The size, even if they do not; or -EINVAL or -EMSGSIZE, as crdt_update() would.
 */
int crdt_changes_pack(const brant_change *changes, size_t count, void *bytes, size_t capacity,
		      brant_error *error);
/** The changes point into @p bytes. @return How many, or -EBADMSG. */
int crdt_changes_unpack(const void *bytes, size_t size,
			brant_change changes[BRANT_DATA_CHANGES_MAX]);

#endif
