#include "dataplane/link/tcp/framing.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include <openssl/crypto.h>
#include <openssl/hmac.h>

#define PROOF_LABEL "brant 1 tcp"

_Static_assert(sizeof(struct greeting) == 56, "the wire format changed");

static bool prove(const struct framing *framing, enum framing_step step, const uint8_t *key,
		  uint8_t proof[FRAMING_PROOF_BYTES])
{
	struct {
		char label[sizeof(PROOF_LABEL) - 1];
		uint8_t step;
		struct greeting_head call;
		struct greeting_head answer;
	} facts = { PROOF_LABEL, step, framing->call, framing->answer };
	uint8_t digest[EVP_MAX_MD_SIZE] = { 0 };
	bool is_done = HMAC(EVP_sha256(), key, TCP_KEY_BYTES, (const uint8_t *)&facts,
			    sizeof(facts), digest, NULL);

	memcpy(proof, digest, FRAMING_PROOF_BYTES);
	return is_done;
}

static bool shares_a_key(const struct framing *framing, const struct greeting *greeting)
{
	uint8_t expected[FRAMING_PROOF_BYTES];

	for (unsigned own = 0; own < TCP_KEYS_MAX; own++) {
		if (!prove(framing, framing->awaited, framing->keys->keys[own], expected))
			return false;
		for (unsigned i = 0; i < TCP_KEYS_MAX; i++)
			if (CRYPTO_memcmp(greeting->proofs[i], expected, sizeof(expected)) == 0)
				return true;
	}
	return false;
}

static struct greeting_head new_head(const struct framing *framing)
{
	struct greeting_head head = {
		FRAMING_MAGIC, htole16(framing->own_port), htole16(framing->peer_port), { 0 }
	};

	arc4random_buf(head.nonce, sizeof(head.nonce));
	return head;
}

static void greet(struct framing *framing, enum framing_step step, struct greeting *greeting)
{
	greeting->head = step == STEP_ANSWER ? framing->answer : framing->call;
	for (unsigned i = 0; i < TCP_KEYS_MAX; i++)
		prove(framing, step, framing->keys->keys[i], greeting->proofs[i]);
	framing->awaited = step + 1;
}

void framing_await(struct framing *framing, const struct tcp_keys *keys, uint16_t own_port)
{
	*framing = (struct framing){ .keys = keys, .awaited = STEP_CALL, .own_port = own_port };
}

void framing_call(struct framing *framing, uint16_t peer_port, struct greeting *call)
{
	framing->peer_port = peer_port;
	framing->call = new_head(framing);
	greet(framing, STEP_CALL, call);
}

static enum framing_event take_greeting(struct framing *framing, const struct greeting *greeting,
					struct greeting *reply)
{
	enum framing_step step = framing->awaited;

	/* Otherwise whoever is dialled could pass the greetings on, and be taken for the caller. */
	if (le16toh(greeting->head.to_port) != framing->own_port)
		return FRAMING_WRONG_PORT;
	if (step == STEP_CALL)
		framing->call = greeting->head;
	else if (step == STEP_ANSWER)
		framing->answer = greeting->head;
	framing->has_wrong_key |= !shares_a_key(framing, greeting);
	if (step == STEP_CONFIRM) {
		framing->awaited = STEP_DATAGRAMS;
		return FRAMING_CONFIRMED;
	}
	if (step == STEP_CALL) {
		framing->peer_port = le16toh(greeting->head.from_port);
		framing->answer = new_head(framing);
	}
	greet(framing, step + 1, reply);
	return step == STEP_CALL ? FRAMING_CALLED : FRAMING_ANSWERED;
}

static enum framing_event read_greeting(struct framing *framing, struct framing_input *input)
{
	size_t size = input->end - input->next;
	struct greeting greeting;

	if (memcmp(input->next, FRAMING_MAGIC, MIN(size, FRAMING_MAGIC_BYTES - 1)) != 0)
		return FRAMING_GARBAGE;
	if (memcmp(input->next, FRAMING_MAGIC, MIN(size, FRAMING_MAGIC_BYTES)) != 0)
		return FRAMING_WRONG_VERSION;
	if (size < sizeof(greeting))
		return FRAMING_INCOMPLETE;
	memcpy(&greeting, input->next, sizeof(greeting));
	input->next += sizeof(greeting);
	return take_greeting(framing, &greeting, &input->reply);
}

enum framing_event framing_read(struct framing *framing, struct framing_input *input)
{
	size_t left = input->end - input->next;
	size_t size;

	if (UNLIKELY(framing->awaited != STEP_DATAGRAMS))
		return read_greeting(framing, input);
	if (left < FRAMING_LENGTH_BYTES)
		return FRAMING_INCOMPLETE;
	size = framing_read_length(input->next);
	if (UNLIKELY(!size || size > TCP_DATAGRAM_MAX_BYTES))
		return size ? FRAMING_OVERSIZED : FRAMING_GARBAGE;
	if (left < FRAMING_LENGTH_BYTES + size)
		return FRAMING_INCOMPLETE;
	input->datagram.data = input->next + FRAMING_LENGTH_BYTES;
	input->datagram.size = size;
	input->next += FRAMING_LENGTH_BYTES + size;
	return FRAMING_DATAGRAM;
}
