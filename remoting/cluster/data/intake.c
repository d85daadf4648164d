#include "remoting/cluster/data/intake.h"

#include <errno.h>

#include "remoting/cluster/data/exchange.h"
#include "remoting/cluster/data/gossip.h"
#include "remoting/cluster/data/quorum.h"

static int take_keyed(struct replicator *self, struct data_peer *peer,
		      const struct data_record *record)
{
	if (!key_name_is_valid(record->key))
		return -EBADMSG;
	if (record->kind == RECORD_ASK)
		return exchange_answer(self, peer, record);
	if (record->kind == RECORD_DONE && record->id == self->repair.id)
		return repair_take(self, peer, record);
	if (record->kind == RECORD_DONE || record->kind == RECORD_SUMMARY)
		return quorum_take(self, peer, record);
	return gossip_take(self, peer, record);
}

static int take_record(struct replicator *self, struct data_peer *peer,
		       const struct data_record *record)
{
	if (record->kind >= RECORD_PIECE && record->kind <= RECORD_DONE)
		return take_keyed(self, peer, record);
	if (record->kind >= RECORD_COMPARE && record->kind <= RECORD_PLEA)
		return repair_take(self, peer, record);
	if (record->kind == RECORD_RELIEF && self->plea && record->id == self->plea) {
		self->is_relieved = true;
		data_wake_in(self, &self->hand_over, 0);
	}
	return 0;
}

brant_reason intake_take(struct replicator *self, struct data_peer *peer, brant_bytes message)
{
	brant_reason reason = BRANT_REASON_NONE;
	struct records_head head;

	data_count(self, DATA_RECEIVED_BYTES, message.size);
	if (!records_read_head(&message, &head)) {
		data_count(self, DATA_MALFORMED, 1);
		return BRANT_REASON_MALFORMED;
	}
	if (head.to != place_incarnation(self->author))
		return BRANT_REASON_STALE_INCARNATION;
	peer_hear(self, peer, &head);
	while (message.size) {
		struct data_record record;
		bool is_framed = record_read(&message, &record);
		int rc = is_framed ? take_record(self, peer, &record) : -EBADMSG;

		if (rc == 0)
			continue;
		/* So that nothing is confirmed which may rest on it. */
		peer->unbroken = 0;
		staging_clear(self, &peer->staging);
		reason = rc == -EBADMSG ? BRANT_REASON_MALFORMED : BRANT_REASON_OVER_BUDGET;
		data_count(self, DATA_MALFORMED, rc == -EBADMSG);
		if (!is_framed)
			break;
	}
	return reason;
}
