#include "remoting/channel/guard.h"

#include "actors/ref.h"

#define WORD_BITS 64

static void key_close(const struct guard *guard, struct epoch_key *key)
{
	if (key->is_open)
		guard->aead->key_close(&key->key);
	key->is_open = false;
}

void guard_close(struct guard *guard)
{
	key_close(guard, &guard->sending);
	for (unsigned i = 0; i < REMOTING_KEYS_MAX; i++) {
		key_close(guard, &guard->receiving[i][0]);
		key_close(guard, &guard->receiving[i][1]);
	}
}

static bool key_move(const struct guard *guard, struct epoch_key *key,
		     const struct session_key *source, uint64_t epoch)
{
	bool is_sending = key == &guard->sending;
	uint8_t salt[24];
	const struct derivation derivation = { source->secret, "brant 1 channel", salt,
					       sizeof(salt) };

	store64(salt, is_sending ? guard->local_place : guard->remote_place);
	store64(salt + 8, is_sending ? guard->remote_place : guard->local_place);
	store64(salt + 16, epoch);
	key_close(guard, key);
	key->epoch = epoch;
	key->is_open = derive_key(&derivation, guard->aead, &key->key);
	return key->is_open;
}

bool guard_prepare(struct guard *guard)
{
	uint64_t epoch = (guard->sent + 1) >> PACKET_EPOCH_SHIFT;

	if (LIKELY(guard->sending.is_open && guard->sending.epoch == epoch))
		return true;
	if (guard->sending.is_open)
		counts_add(guard->counts, REMOTING_REKEYS);
	return key_move(guard, &guard->sending, &guard->session->keys[0], epoch);
}

void guard_seal(struct guard *guard, uint8_t *datagram, const uint8_t *body, size_t body_bytes,
		bool ack_is_partial)
{
	const struct packet_header header = {
		.number = ++guard->sent,
		.session = guard->session->id,
		.key_id = (uint8_t)guard->session->keys[0].id,
		.lcore = (uint8_t)place_worker(guard->local_place),
		.ack_is_partial = ack_is_partial,
	};

	packet_write_header(datagram, &header);
	guard->aead->seal(guard->aead, &guard->sending.key,
			  &(struct aead_job){ header.number, datagram, PACKET_HEADER_BYTES, body,
					      datagram + PACKET_HEADER_BYTES, body_bytes });
}

/* One too old to tell counts as seen. If it held a segment, that comes again in a new packet. */
static bool was_seen(const struct guard *guard, uint64_t number)
{
	uint64_t word = number / WORD_BITS;

	if (number > guard->highest)
		return false;
	return guard->highest / WORD_BITS - word >= GUARD_SEEN_WORDS ||
	       (guard->seen[word % GUARD_SEEN_WORDS] >> number % WORD_BITS & 1);
}

static void mark_seen(struct guard *guard, uint64_t number)
{
	uint64_t word = number / WORD_BITS;

	if (number > guard->highest) {
		uint64_t fresh = MIN(word - guard->highest / WORD_BITS, GUARD_SEEN_WORDS);

		while (fresh--)
			guard->seen[(word - fresh) % GUARD_SEEN_WORDS] = 0;
		guard->highest = number;
	}
	guard->seen[word % GUARD_SEEN_WORDS] |= UINT64_C(1) << number % WORD_BITS;
}

static verdict unseal_with(struct guard *guard, unsigned which, const struct aead_job *job)
{
	uint64_t epoch = job->number >> PACKET_EPOCH_SHIFT;
	struct epoch_key *key = &guard->receiving[which][epoch % 2];

	/* Keys only move forward, by one, so forged numbers cannot keep us deriving them. */
	if (was_seen(guard, job->number) || epoch < key->epoch)
		return REMOTING_REPLAYED;
	if (epoch > (guard->highest >> PACKET_EPOCH_SHIFT) + 1)
		return REMOTING_UNAUTHENTIC;
	if (UNLIKELY(!key->is_open || key->epoch != epoch) &&
	    !key_move(guard, key, &guard->session->keys[which], epoch))
		return REMOTING_NO_ROOM;
	if (!guard->aead->unseal(guard->aead, &key->key, job))
		return REMOTING_UNAUTHENTIC;
	mark_seen(guard, job->number);
	return ACCEPTED;
}

verdict guard_unseal(struct guard *guard, const struct packet_header *header,
		     const uint8_t *datagram, size_t body_bytes, uint8_t *body)
{
	const struct aead_job job = {
		header->number, datagram,  PACKET_HEADER_BYTES, datagram + PACKET_HEADER_BYTES,
		body,           body_bytes
	};
	const struct session_key *keys = guard->session->keys;
	verdict outcome = REMOTING_WRONG_KEY;

	if (LIKELY(header->key_id == (uint8_t)keys[0].id))
		outcome = unseal_with(guard, 0, &job);
	/* Two ids may end in the same byte. */
	if (UNLIKELY(outcome != ACCEPTED) && keys[1].id && header->key_id == (uint8_t)keys[1].id)
		outcome = unseal_with(guard, 1, &job);
	return outcome;
}
