/* Finding a node's durable keys in the journal, and reading them. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "dataplane/error.h"
#include "remoting/cluster/data/durable_state.h"

static void condemn(struct durable *self, struct durable_key *key, const char *cause)
{
	char id[ID_TEXT_BYTES];

	key->fault = pool_alloc(host_pool(self->host), sizeof(*key->fault), NEED_PROMISED);
	error_format(key->fault,
		     "the journal's history %s cannot be read, and is left as it is: %s",
		     id_text(key->history.id, id), cause);
	durable_log(self, BRANT_ERROR, "%s", key->fault->text);
	scroll_free(self->host, &key->deltas);
}

static void take_reading(struct durable *self, struct durable_key *key,
			 const struct durable_reading *reading)
{
	brant_bytes pieces = { reading->bytes, reading->size }, piece;
	char id[ID_TEXT_BYTES];
	int rc = 0;

	key->history.last = reading->last;
	key->whole_bytes = reading->whole_bytes;
	key->stored_bytes = reading->stored_bytes;
	key->wants_whole |= reading->damaged != 0;
	if (reading->damaged)
		durable_log(self, BRANT_ERROR,
			    "record %" PRIu64
			    " of %s is damaged or missing, so the key lacks those "
			    "updates unless another node has them",
			    reading->damaged, id_text(key->history.id, id));
	while (rc >= 0 && pieces_take(&pieces, &piece))
		rc = self->hooks->merge(self->owner, key->name, piece);
	if (rc < 0)
		condemn(self, key,
			rc == -ENOMEM || rc == -ENOBUFS ? "the memory budget has no room for it"
			: rc == -EBADMSG || rc == -EPROTONOSUPPORT || rc == -ENOTSUP
				? "its value is malformed, or in the format of a newer Brant"
				: "its value is past this node's limits, or of another type");
}

static int run_read(struct job *job, const struct store *store, brant_error *error)
{
	struct durable_errand *errand = (struct durable_errand *)job;

	return durable_read(store, &errand->history, &errand->reading, error);
}

static void read_done(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	bool is_hopeless = job->rc == -EBADMSG || job->rc == -EPROTONOSUPPORT;
	struct durable *self;

	if (is_hopeless)
		job->rc = 0;
	self = durable_beneficiary(host, job, is_discarded);
	if (!self)
		return;
	if (is_hopeless)
		condemn(self, errand->key, job->cause ?: "it is damaged");
	else
		take_reading(self, errand->key, &errand->reading);
	self->unread_count -= errand->key->is_unread;
	errand->key->is_unread = false;
	durable_errand_end(host, job, false);
}

void durable_begin_read(struct host *host, struct durable_errand *errand)
{
	errand->job = (struct job){ .run = run_read, .done = read_done };
	journal_submit(host, &errand->job);
}

/* A store that is not shared is this node's, whatever that used to be called. */
static int run_list(struct job *job, const struct store *store, brant_error *error)
{
	struct durable_errand *errand = (struct durable_errand *)job;

	if (!store->backend->is_shared)
		errand->prefix[strlen(DURABLE_PREFIX)] = '\0';
	if (!errand->history.id.size)
		errand->history.id.size = sprintf(errand->id, "%s", errand->prefix);
	return durable_list(store, errand->prefix, errand->id, &errand->history.id.size,
			    &errand->reading, error);
}

static void list_done(struct host *host, struct job *job, bool is_discarded)
{
	struct durable_errand *errand = (struct durable_errand *)job;
	struct durable *self = durable_beneficiary(host, job, is_discarded);
	brant_bytes found, history;

	if (!self)
		return;
	found = (brant_bytes){ errand->reading.bytes, errand->reading.size };
	while (pieces_take(&found, &history)) {
		struct durable_key *key = durable_keys_adopt(&self->keys, history);

		if (key && !key->is_unread) {
			key->is_unread = true;
			self->unread_count++;
			durable_review(self, key);
		}
	}
	self->is_listed = !errand->history.id.size;
	if (self->is_listed)
		durable_errand_end(host, job, false);
	else
		journal_submit(host, job);
}

void durable_begin_listing(struct durable *self)
{
	struct durable_errand *errand;

	if (!self->host->system->journal) {
		durable_fail(self, NULL, "this node has no journal");
		return;
	}
	errand = durable_errand_create(self, NULL);
	memcpy(errand->prefix, self->keys.prefix, sizeof(errand->prefix));
	errand->job = (struct job){ .run = run_list, .done = list_done };
	journal_submit(self->host, &errand->job);
}
