/*
 * Keeps keys in the journal's store. It sees a value only as pieces: runs of bytes which, merged in
 * order, give the value. A piece is a whole state or a delta, and may be merged more than once.
 *
 * Thread: the host's. No call waits, and none calls a hook: those run later, between handlers, and
 * never after durable_close() or on a fenced host. They may call durable_write().
 */
#ifndef REMOTING_CLUSTER_DATA_DURABLE_H
#define REMOTING_CLUSTER_DATA_DURABLE_H

#include <brant/journal.h>

struct durable;
struct host;

struct durable_hooks {
	/** Merge a stored piece. After a negative errno the key's records are left as they are. */
	int (*merge)(void *owner, brant_bytes key, brant_bytes piece);
	/** Every stored key has been merged; or with @p cause, not yet, and it will try again. */
	void (*loaded)(void *owner, const char *cause);
	/** Give the key's whole state to durable_put_whole(). */
	void (*save)(void *owner, brant_bytes key);
	/**
	 * The key's writes up to @p ticket are stored; or with @p cause, they may not be. The whole
	 * state is then written again until that succeeds.
	 */
	void (*stored)(void *owner, brant_bytes key, uint64_t ticket, const char *cause);
};

/** Begin to read what this node has stored. @p hooks is borrowed until durable_close(). */
struct durable *durable_open(struct host *host, const char *cluster,
			     const struct durable_hooks *hooks, void *owner);
/** Writes that have begun go on, and the rest are dropped. NULL is harmless. */
void durable_close(struct durable *self);

/**
 * Store a copy of @p delta, which the owner has applied; or if that is empty, the whole state. Call
 * it only once all is loaded. @return A ticket, which is higher than every one before.
 */
uint64_t durable_write(struct durable *self, brant_bytes name, brant_bytes delta);
/** The ticket of the key's last write if that is not stored yet, or else 0. */
uint64_t durable_awaited(struct durable *self, brant_bytes name);
/** Only inside `save`, and more than once for a state in several pieces. It copies @p piece. */
void durable_put_whole(struct durable *self, brant_bytes piece);
/** Why the key's stored value could not be read, so that it cannot be written; or NULL. */
const char *durable_fault(struct durable *self, brant_bytes name);
/** Whether writes wait, and the store is taking them. */
bool durable_is_behind(const struct durable *self);

#endif
