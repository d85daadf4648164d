/* Records wait here, and are packed into messages as fast as the way to their peer has room. */
#include "remoting/cluster/data/replicator.h"

#define MESSAGES_PER_PUMP_MAX 2
#define CONGESTED_NS BRANT_MS(1)

/** A record, or the pieces of a value. Its key and its body follow it. */
struct shipment {
	STAILQ_ENTRY(shipment) in_outbox;
	struct data_record record;
	struct crdt *value;
	struct crdt_cursor cursor;
	size_t charged_bytes; /* For the value. */
};

static size_t shipment_bytes(const struct data_record *record)
{
	return sizeof(struct shipment) + record->key.size + record->body.size;
}

static brant_bytes copy_to(void *room, brant_bytes bytes)
{
	return (brant_bytes){ bytes.size ? memcpy(room, bytes.data, bytes.size) : room,
			      bytes.size };
}

static struct shipment *add(struct replicator *self, struct data_peer *peer,
			    const struct data_record *record)
{
	struct shipment *shipment =
		peer->is_reachable
			? pool_alloc_zeroed(data_pool(self), shipment_bytes(record), NEED_ORDINARY)
			: NULL;

	if (!shipment)
		return NULL;
	shipment->record = *record;
	shipment->record.key = copy_to(shipment + 1, record->key);
	shipment->record.body = copy_to((char *)(shipment + 1) + record->key.size, record->body);
	STAILQ_INSERT_TAIL(&peer->outbox, shipment, in_outbox);
	peer->backlog_bytes += shipment_bytes(record);
	data_wake_in(self, &self->peers.pump, 0);
	return shipment;
}

bool outbox_add(struct replicator *self, struct data_peer *peer, const struct data_record *record)
{
	return add(self, peer, record);
}

bool outbox_add_deletion(struct replicator *self, struct data_peer *peer,
			 const struct data_key *key)
{
	return add(self, peer, &(struct data_record){ RECORD_DELETED, .key = key->name });
}

bool outbox_add_value(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		      const struct crdt *value, bool is_shared)
{
	size_t bytes = is_shared ? 0 : data_footprint(value);
	struct shipment *shipment = NULL;
	struct crdt *snapshot;

	if (!pool_charge(data_pool(self), bytes, NEED_ORDINARY))
		return false;
	snapshot = crdt_copy(value);
	if (snapshot)
		shipment = add(self, peer, &(struct data_record){ RECORD_PIECE, .key = key->name });
	if (!shipment) {
		crdt_destroy(snapshot);
		pool_refund(data_pool(self), bytes);
		return false;
	}
	shipment->value = snapshot;
	shipment->charged_bytes = bytes;
	peer->backlog_bytes += bytes;
	return true;
}

static void remove_first(struct replicator *self, struct data_peer *peer)
{
	struct shipment *shipment = STAILQ_FIRST(&peer->outbox);

	STAILQ_REMOVE_HEAD(&peer->outbox, in_outbox);
	peer->backlog_bytes -= shipment_bytes(&shipment->record) + shipment->charged_bytes;
	crdt_destroy(shipment->value);
	pool_refund(data_pool(self), shipment->charged_bytes);
	pool_free(data_pool(self), shipment, shipment_bytes(&shipment->record));
}

void outbox_clear(struct replicator *self, struct data_peer *peer)
{
	/* The gap tells the peer that something is missing. */
	peer->next_sequence += !STAILQ_EMPTY(&peer->outbox);
	while (!STAILQ_EMPTY(&peer->outbox))
		remove_first(self, peer);
}

/* @return The record's size, or 0 if it does not fit. */
static size_t write_record(struct shipment *shipment, uint8_t *at, size_t room)
{
	struct data_record record = shipment->record;
	size_t head_size = RECORD_HEAD_BYTES + record.key.size;
	size_t least = shipment->value ? MIN(crdt_size(shipment->value), (size_t)CRDT_PIECE_MIN)
				       : record.body.size;

	if (head_size + least > room)
		return 0;
	if (shipment->value) {
		record.body.size = crdt_encode(shipment->value, &shipment->cursor, at + head_size,
					       room - head_size);
		record.flags |= shipment->cursor.is_done ? 0 : PIECE_PRECEDES;
		shipment->record.flags = PIECE_FOLLOWS;
	} else {
		copy_to(at + head_size, record.body);
	}
	return record_write_head(at, &record) + record.body.size;
}

/* One that is refused leaves a gap in the numbers, as a lost one does. */
static void send_message(struct replicator *self, struct data_peer *peer)
{
	size_t size = RECORDS_HEAD_BYTES;
	struct shipment *shipment;

	while ((shipment = STAILQ_FIRST(&peer->outbox))) {
		size_t added =
			write_record(shipment, self->scratch + size, RECORDS_MAX_BYTES - size);

		size += added;
		if (!added || (shipment->value && !shipment->cursor.is_done))
			break;
		remove_first(self, peer);
	}
	if (shipment)
		peer->busy_ns = data_now_ns(self);
	records_write_head(self->scratch, &(struct records_head){ shipment != NULL, peer->node,
								  peer->next_sequence++ });
	if (brant_send(&self->host->ctx, &(brant_letter){ .path = peer->path,
							  .type = BRANT_ID(brant_data_records),
							  .data = self->scratch,
							  .size = size,
							  .sender = &self->actor }) == 0)
		data_count(self, DATA_SENT_BYTES, size);
}

void outboxes_pump(struct timer *timer)
{
	struct replicator *self = CONTAINER_OF(timer, struct replicator, peers.pump);
	struct data_peer *peer;

	if (self->host->is_fenced)
		return;
	PEERS_FOREACH(peer, self) {
		for (unsigned i = 0; i < MESSAGES_PER_PUMP_MAX && !STAILQ_EMPTY(&peer->outbox) &&
				     brant_path_has_room(&self->host->ctx, peer->path);
		     i++)
			send_message(self, peer);
		if (!STAILQ_EMPTY(&peer->outbox))
			data_wake_in(self, timer, CONGESTED_NS);
	}
}
