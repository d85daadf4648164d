/* The insides of durable.h. An errand takes one key, or the listing, to the journal and back. */
#ifndef REMOTING_CLUSTER_DATA_DURABLE_STATE_H
#define REMOTING_CLUSTER_DATA_DURABLE_STATE_H

#include "actors/host.h"
#include "remoting/cluster/data/durable.h"
#include "remoting/cluster/data/durable_keys.h"

#define durable_log(self, level, ...) \
	log_write((self)->host->system->config.log, level, "data", __VA_ARGS__)

struct durable_errand {
	struct job job;
	struct durable *owner;   /* Until that closes. Always the worker's. */
	struct durable_key *key; /* NULL for a listing. */
	LIST_ENTRY(durable_errand) in_owner;
	brant_history history;
	uint64_t ticket;
	bool is_whole;
	struct scroll records;
	struct durable_reading reading;
	char prefix[DURABLE_PREFIX_BYTES];
	char id[BRANT_JOURNAL_ID_MAX + 1];
};

struct durable {
	struct host *host;
	const struct durable_hooks *hooks;
	void *owner;
	struct durable_keys keys;
	struct durable_queue ready;
	struct durable_queue resting; /* Since a failure. */
	LIST_HEAD(, durable_errand) errands;
	unsigned errand_count;
	struct timer work_timer;
	struct timer retry_timer;
	struct scroll *saving; /* Where durable_put_whole() puts it. */
	uint64_t tickets;
	uint64_t quiet_until_ns;
	size_t unread_count;
	bool is_listed;
	bool is_loaded;
	bool is_failing;
};

/* durable.c */

/** Queue the key if it has business and is idle. */
void durable_review(struct durable *self, struct durable_key *key);
/** Tell the owner, and try the key, or with NULL the listing, again later. */
void durable_fail(struct durable *self, struct durable_key *key, const char *cause);
struct durable_errand *durable_errand_create(struct durable *self, struct durable_key *key);
void durable_errand_end(struct host *host, struct job *job, bool is_discarded);
/** The errand's owner, if it has succeeded and that has a use for it. Otherwise this ends it. */
struct durable *durable_beneficiary(struct host *host, struct job *job, bool is_discarded);

/* durable_load.c */

void durable_begin_listing(struct durable *self);
/** Read the errand's history, and give its pieces to the owner. */
void durable_begin_read(struct host *host, struct durable_errand *errand);

#endif
