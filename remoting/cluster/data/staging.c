#include "remoting/cluster/data/staging.h"

#include <errno.h>

#include "remoting/cluster/data/replicator.h"
#include "remoting/wire/bytes.h"

void staging_clear(struct replicator *self, struct staging *staging)
{
	crdt_destroy(staging->value);
	pool_refund(data_pool(self), staging->charged_bytes);
	*staging = (struct staging){ 0 };
}

static int gather(struct replicator *self, struct staging *staging, brant_bytes piece)
{
	int rc = crdt_merge_piece(staging->value, piece.data, piece.size, NULL);
	size_t bytes = MAX(data_footprint(staging->value), staging->charged_bytes);

	if (rc < 0)
		return rc == -ENOMEM ? -ENOBUFS : -EBADMSG;
	/* Removals get in even where nothing may grow. */
	if (!pool_charge(data_pool(self), bytes - staging->charged_bytes,
			 crdt_entries(staging->value) ? NEED_CONGESTED : NEED_ORDINARY))
		return -ENOBUFS;
	staging->charged_bytes = bytes;
	return 0;
}

int staging_take(struct replicator *self, struct staging *staging, const struct data_record *piece,
		 struct crdt **whole)
{
	brant_data_type type = crdt_piece_type(piece->body.data, piece->body.size);
	uint64_t key_hash = XXH3_64bits(piece->key.data, piece->key.size);
	int rc = -ENOBUFS;

	if (!(piece->flags & PIECE_FOLLOWS)) {
		staging_clear(self, staging);
		staging->value = crdt_create(type, host_random(self->host));
		staging->key_hash = key_hash;
	} else if (!staging->value) {
		return 0;
	}
	if (!type || key_hash != staging->key_hash)
		rc = -EBADMSG;
	else if (staging->value)
		rc = gather(self, staging, piece->body);
	if (rc == 0 && piece->flags & PIECE_PRECEDES)
		return 0;
	if (rc == 0) {
		*whole = staging->value;
		staging->value = NULL;
	}
	staging_clear(self, staging);
	return rc ?: 1;
}
