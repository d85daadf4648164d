#include "mgmt/store/member_file.h"

#include <assert.h>
#include <errno.h>
#include <xxhash.h>

#include "remoting/wire/bytes.h"

#define MAGIC "BRANTMEM"
#define MAGIC_BYTES 8
#define VERSION_BYTES 4
#define CHECKSUM_BYTES 8

static_assert(sizeof(struct recollection) == 64 + 2 * (16 + 16 * MEMBERS_MAX),
	      "a new field needs a place in the file, and so a new version");

struct reader {
	const uint8_t *at;
	const uint8_t *end;
	bool has_failed;
};

static void put(uint8_t **at, uint64_t value, size_t size)
{
	value = htole64(value);
	*at = mempcpy(*at, &value, size);
}

static void put_address(uint8_t **at, uint64_t address)
{
	put(at, address >> 16, 4);
	put(at, address, 2);
}

static void put_rank(uint8_t **at, struct rank rank)
{
	put(at, rank.epoch, 8);
	put(at, rank.accepted, 8);
}

static void put_electorate(uint8_t **at, const struct electorate *electorate)
{
	assert(electorate->count <= MEMBERS_MAX);
	put(at, electorate->count, 2);
	put(at, electorate->has_others, 1);
	put(at, electorate->oldest, 8);
	for (unsigned i = 0; i < electorate->count; i++)
		put_address(at, electorate->addresses[i]);
}

static void put_joinings(uint8_t **at, const struct electorate *electorate)
{
	for (unsigned i = 0; i < electorate->count; i++)
		put(at, electorate->joined_epochs[i], 8);
}

size_t member_file_write(const struct member_file_owner *owner,
			 const struct recollection *recollection,
			 uint8_t bytes[MEMBER_FILE_MAX_BYTES])
{
	size_t name_size = strlen(owner->cluster);
	uint8_t *at = mempcpy(bytes, MAGIC, MAGIC_BYTES);

	put(&at, MEMBER_FILE_VERSION, VERSION_BYTES);
	put(&at, name_size, 1);
	at = mempcpy(at, owner->cluster, name_size);
	put_address(&at, recollection->former ?: owner->address);
	put_rank(&at, recollection->rank);
	put(&at, recollection->pledge.founder, 8);
	put(&at, recollection->pledge.attempt, 8);
	put_rank(&at, recollection->pledge.rank);
	put_electorate(&at, &recollection->committed);
	put_electorate(&at, &recollection->proposed);
	put_joinings(&at, &recollection->committed);
	put_joinings(&at, &recollection->proposed);
	put(&at, recollection->pledge.former, 8);
	put(&at, XXH64(bytes, at - bytes, 0), CHECKSUM_BYTES);
	return at - bytes;
}

/** @return 0, and the reader fails, if the number is cut off or over @p most. */
static uint64_t take_up_to(struct reader *reader, size_t size, uint64_t most)
{
	uint64_t value = 0;

	if ((size_t)(reader->end - reader->at) >= size) {
		memcpy(&value, reader->at, size);
		reader->at += size;
		if (le64toh(value) <= most)
			return le64toh(value);
	}
	reader->has_failed = true;
	return 0;
}

static uint64_t take(struct reader *reader, size_t size)
{
	return take_up_to(reader, size, UINT64_MAX);
}

static uint64_t take_address(struct reader *reader)
{
	uint64_t ip = take(reader, 4);

	return ip << 16 | take(reader, 2);
}

static void take_rank(struct reader *reader, struct rank *rank)
{
	rank->epoch = take(reader, 8);
	rank->accepted = take(reader, 8);
}

static void take_electorate(struct reader *reader, struct electorate *electorate)
{
	electorate->count = take_up_to(reader, 2, MEMBERS_MAX);
	electorate->has_others = take_up_to(reader, 1, 1);
	electorate->oldest = take(reader, 8);
	for (unsigned i = 0; i < electorate->count; i++)
		electorate->addresses[i] = take_address(reader);
}

/* The first version does not say, but no voter joined after the epoch that the list is from. */
static void take_joinings(struct reader *reader, uint64_t version, uint64_t epoch,
			  struct electorate *electorate)
{
	for (unsigned i = 0; i < electorate->count; i++)
		electorate->joined_epochs[i] = version > 1 ? take(reader, 8) : epoch;
}

static void take_owner(struct reader *reader, struct member_file_owner *owner)
{
	size_t name_size = take_up_to(reader, 1, REMOTING_NAME_MAX);

	for (size_t i = 0; i < name_size; i++)
		owner->cluster[i] = take(reader, 1);
	owner->cluster[name_size] = '\0';
	owner->address = take_address(reader);
}

int member_file_read(const uint8_t *bytes, size_t size, struct member_file_owner *owner,
		     struct recollection *recollection)
{
	struct reader reader;
	uint64_t version;

	if (size < MAGIC_BYTES + VERSION_BYTES + CHECKSUM_BYTES ||
	    memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
		return -EBADMSG;
	reader = (struct reader){ .at = bytes + MAGIC_BYTES, .end = bytes + size - CHECKSUM_BYTES };
	version = take(&reader, VERSION_BYTES);
	if (size > MEMBER_FILE_MAX_BYTES)
		return version > MEMBER_FILE_VERSION ? -EPROTONOSUPPORT : -EBADMSG;
	if (!version || load64(reader.end) != XXH64(bytes, size - CHECKSUM_BYTES, 0))
		return -EBADMSG;
	if (version > MEMBER_FILE_VERSION)
		return -EPROTONOSUPPORT;

	memset(recollection, 0, sizeof(*recollection));
	take_owner(&reader, owner);
	take_rank(&reader, &recollection->rank);
	recollection->pledge.founder = take(&reader, 8);
	recollection->pledge.attempt = take(&reader, 8);
	take_rank(&reader, &recollection->pledge.rank);
	take_electorate(&reader, &recollection->committed);
	take_electorate(&reader, &recollection->proposed);
	take_joinings(&reader, version, recollection->rank.epoch, &recollection->committed);
	take_joinings(&reader, version, recollection->rank.epoch, &recollection->proposed);
	recollection->pledge.former = version > 1 ? take(&reader, 8) : 0;
	return reader.has_failed || reader.at != reader.end ? -EBADMSG : 0;
}
