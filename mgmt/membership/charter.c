#include "mgmt/membership/charter.h"

#include "remoting/wire/bytes.h"

#define VERSION 1
#define CLUSTER_AT 1
#define EPOCH_AT 9
#define TIEBREAKER_AT 17

size_t charter_write(const struct charter *charter, uint8_t bytes[CHARTER_MAX_BYTES])
{
	uint8_t *at = bytes + CHARTER_HEAD_BYTES;

	bytes[0] = VERSION;
	store64(bytes + CLUSTER_AT, charter->cluster);
	store64(bytes + EPOCH_AT, charter->epoch);
	address_store(bytes + TIEBREAKER_AT, charter->tiebreaker);
	for (unsigned i = 0; i < charter->count; i++, at += ADDRESS_BYTES)
		address_store(at, charter->addresses[i]);
	return at - bytes;
}

bool charter_read(const uint8_t *bytes, size_t size, struct charter *charter)
{
	if (size <= CHARTER_HEAD_BYTES || size > CHARTER_MAX_BYTES || bytes[0] != VERSION ||
	    (size - CHARTER_HEAD_BYTES) % ADDRESS_BYTES)
		return false;
	charter->cluster = load64(bytes + CLUSTER_AT);
	charter->epoch = load64(bytes + EPOCH_AT);
	charter->tiebreaker = address_load(bytes + TIEBREAKER_AT);
	charter->count = 0;
	for (size_t at = CHARTER_HEAD_BYTES; at < size; at += ADDRESS_BYTES)
		charter->addresses[charter->count++] = address_load(bytes + at);
	return true;
}
