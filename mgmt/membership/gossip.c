/* A field is an id in one byte, a length in two, and a value. A number drops its high zeros. */
#include "mgmt/membership/gossip.h"

#include <assert.h>

#include "remoting/wire/bytes.h"

#define FIELD_HEAD_BYTES 3
#define FIELD_BODY 0
#define NUMBER(id, name) [id] = offsetof(struct gossip, name)

static const uint16_t offsets[] = {
	NUMBER(1, kind),           NUMBER(2, from),         NUMBER(3, from_incarnation),
	NUMBER(4, to_incarnation), NUMBER(5, cluster),      NUMBER(6, epoch),
	NUMBER(7, sequence),       NUMBER(8, nonce),        NUMBER(9, rank.epoch),
	NUMBER(10, rank.accepted), NUMBER(11, leader),      NUMBER(12, stamp),
	NUMBER(13, echo),          NUMBER(14, duration_ns), NUMBER(15, ballot),
	NUMBER(16, attempt),       NUMBER(17, index),       NUMBER(18, total),
	NUMBER(19, flag),          NUMBER(20, former),
};

static_assert(ARRAY_COUNT(offsets) * (FIELD_HEAD_BYTES + 8) + ENTRIES_MAX_BYTES <= GOSSIP_MAX_BYTES,
	      "every field must fit at once");

static uint8_t *write_field(uint8_t *at, unsigned id, const uint8_t *value, size_t size)
{
	if (!size)
		return at;
	at[0] = id;
	store16(at + 1, size);
	memcpy(at + FIELD_HEAD_BYTES, value, size);
	return at + FIELD_HEAD_BYTES + size;
}

size_t gossip_write(const struct gossip *gossip, uint8_t bytes[GOSSIP_MAX_BYTES])
{
	uint8_t *at = bytes;

	for (unsigned id = 1; id < ARRAY_COUNT(offsets); id++) {
		uint64_t number = *(const uint64_t *)((const char *)gossip + offsets[id]);
		uint8_t value[8];

		store64(value, number);
		at = write_field(at, id, value, number ? 8 - __builtin_clzll(number) / 8 : 0);
	}
	return write_field(at, FIELD_BODY, gossip->body.bytes, gossip->body.size) - bytes;
}

static bool read_field(unsigned id, const uint8_t *value, size_t size, struct gossip *gossip)
{
	uint8_t number[8] = { 0 };

	if (id >= ARRAY_COUNT(offsets))
		return true;
	if (size > (id == FIELD_BODY ? sizeof(gossip->body.bytes) : sizeof(number)))
		return false;
	memcpy(id == FIELD_BODY ? gossip->body.bytes : number, value, size);
	if (id == FIELD_BODY)
		gossip->body.size = size;
	else
		*(uint64_t *)((char *)gossip + offsets[id]) = load64(number);
	return true;
}

static bool carries_entries(uint64_t kind)
{
	return kind == GOSSIP_JOIN || kind == GOSSIP_PAGE || kind == GOSSIP_COMMIT ||
	       kind == GOSSIP_PROMISE || kind == GOSSIP_ACCEPT;
}

bool gossip_read(const uint8_t *bytes, size_t size, struct gossip *gossip)
{
	memset(gossip, 0, offsetof(struct gossip, body.bytes));
	while (size) {
		size_t length = size >= FIELD_HEAD_BYTES ? load16(bytes + 1) : 0;

		if (size < FIELD_HEAD_BYTES + length ||
		    !read_field(bytes[0], bytes + FIELD_HEAD_BYTES, length, gossip))
			return false;
		bytes += FIELD_HEAD_BYTES + length;
		size -= FIELD_HEAD_BYTES + length;
	}
	return gossip->from && gossip->from >> 8 * ADDRESS_BYTES == 0 && gossip->from_incarnation &&
	       (gossip->leader | gossip->former) >> 8 * ADDRESS_BYTES == 0 &&
	       (!carries_entries(gossip->kind) || entries_are_sound(&gossip->body));
}
