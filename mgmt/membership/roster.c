#include "mgmt/membership/roster.h"

#include <stdlib.h>

#include "remoting/wire/bytes.h"

/* An entry is an address, a status, the length of its details, and those. */
#define HEAD_BYTES (ADDRESS_BYTES + 2)
/* The details are an incarnation, an epoch, and the name and the roles with a NUL each. */
#define NUMBERS_BYTES 16

uint64_t address_load(const uint8_t *from)
{
	return (uint64_t)load32(from) << 16 | load16(from + 4);
}

void address_store(uint8_t *to, uint64_t address)
{
	store32(to, address >> 16);
	store16(to + 4, address);
}

static uint8_t *add_entry(struct entries_block *entries, uint64_t address,
			  enum member_status status, size_t details_bytes)
{
	uint8_t *head = entries->bytes + entries->size;

	if (HEAD_BYTES + details_bytes > sizeof(entries->bytes) - entries->size)
		return NULL;
	address_store(head, address);
	head[ADDRESS_BYTES] = status;
	head[ADDRESS_BYTES + 1] = details_bytes;
	entries->size += HEAD_BYTES + details_bytes;
	return head + HEAD_BYTES;
}

bool entries_add_status(struct entries_block *entries, uint64_t address, enum member_status status)
{
	return add_entry(entries, address, status, 0);
}

bool entries_add_member(struct entries_block *entries, const struct member *member)
{
	size_t name_bytes = strlen(member->name) + 1;
	size_t roles_bytes = strlen(member->roles) + 1;
	uint8_t *details = add_entry(entries, member->address, member->status,
				     NUMBERS_BYTES + name_bytes + roles_bytes);

	if (!details)
		return false;
	store64(details, member->incarnation);
	store64(details + 8, member->joined_epoch);
	memcpy(details + NUMBERS_BYTES, member->name, name_bytes);
	memcpy(details + NUMBERS_BYTES + name_bytes, member->roles, roles_bytes);
	return true;
}

static bool read_text(const uint8_t **at, const uint8_t *end, char *text, size_t capacity)
{
	const uint8_t *nul = memchr(*at, '\0', MIN(capacity, (size_t)(end - *at)));

	if (!nul)
		return false;
	memcpy(text, *at, nul + 1 - *at);
	*at = nul + 1;
	return true;
}

/* Whatever follows the roles is a later version's. */
static bool read_details(const uint8_t *at, const uint8_t *end, struct member *member)
{
	if (end - at < NUMBERS_BYTES)
		return false;
	member->incarnation = load64(at);
	member->joined_epoch = load64(at + 8);
	at += NUMBERS_BYTES;
	return member->incarnation && read_text(&at, end, member->name, sizeof(member->name)) &&
	       read_text(&at, end, member->roles, sizeof(member->roles));
}

/* A change of status reads as a member with no incarnation. @return false if it is malformed. */
static bool read_entry(const struct entries_block *entries, size_t *offset, struct member *member)
{
	const uint8_t *head = entries->bytes + *offset;
	size_t left = entries->size - *offset;
	size_t details_bytes;

	if (left < HEAD_BYTES || left - HEAD_BYTES < head[ADDRESS_BYTES + 1])
		return false;
	details_bytes = head[ADDRESS_BYTES + 1];
	*member = (struct member){ .address = address_load(head), .status = head[ADDRESS_BYTES] };
	*offset += HEAD_BYTES + details_bytes;
	return member->address && member->status >= MEMBER_JOINING &&
	       member->status <= MEMBER_REMOVED &&
	       (!details_bytes ||
		read_details(head + HEAD_BYTES, head + HEAD_BYTES + details_bytes, member));
}

bool entries_read_member(const struct entries_block *entries, struct member *member)
{
	size_t offset = 0;

	return read_entry(entries, &offset, member) && member->incarnation &&
	       offset == entries->size;
}

bool entries_are_sound(const struct entries_block *entries)
{
	struct member member;

	for (size_t offset = 0; offset < entries->size;)
		if (!read_entry(entries, &offset, &member))
			return false;
	return true;
}

/* Where @p address is, or would go. */
static unsigned position_of(const struct roster *roster, uint64_t address)
{
	unsigned low = 0;

	for (unsigned high = roster->count; low < high;) {
		unsigned middle = (low + high) / 2;

		if (roster->members[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct member *roster_find(const struct roster *roster, uint64_t address)
{
	unsigned at = position_of(roster, address);

	return at < roster->count && roster->members[at].address == address ? &roster->members[at]
									    : NULL;
}

static bool reserve(struct roster *roster, unsigned count)
{
	struct member *members;

	if (count <= roster->capacity && roster->members)
		return true;
	count = MAX(count, roster->capacity + roster->capacity / 2) + 1;
	members = reallocarray(roster->members, count, sizeof(*members));
	if (!members)
		return false;
	roster->members = members;
	roster->capacity = count;
	return true;
}

static void apply_entry(struct roster *roster, const struct member *entry)
{
	struct member *at = roster->members + position_of(roster, entry->address);
	size_t later = roster->members + roster->count - at;
	bool exists = later && at->address == entry->address;

	if (exists && entry->status == MEMBER_REMOVED) {
		memmove(at, at + 1, (later - 1) * sizeof(*at));
		roster->count--;
	} else if (exists) {
		at->status = MAX(at->status, entry->status);
	} else if (entry->incarnation && entry->status != MEMBER_REMOVED &&
		   roster->count < MEMBERS_MAX) {
		memmove(at + 1, at, later * sizeof(*at));
		*at = *entry;
		roster->count++;
	}
}

bool roster_apply(struct roster *roster, const struct entries_block *entries, uint64_t now_ns)
{
	unsigned count = roster->count;
	struct member entry;

	for (size_t offset = 0; read_entry(entries, &offset, &entry);)
		count += entry.incarnation != 0;
	if (!reserve(roster, count))
		return false;
	for (size_t offset = 0; read_entry(entries, &offset, &entry);) {
		entry.rapport.met_ns = now_ns;
		apply_entry(roster, &entry);
	}
	return true;
}

bool roster_copy(struct roster *to, const struct roster *from)
{
	if (!reserve(to, from->count))
		return false;
	to->epoch = from->epoch;
	to->leader = from->leader;
	to->count = from->count;
	if (from->count)
		memcpy(to->members, from->members, from->count * sizeof(*from->members));
	return true;
}

void roster_free(struct roster *roster)
{
	free(roster->members);
	*roster = (struct roster){ 0 };
}

const struct member *roster_oldest(const struct roster *roster)
{
	const struct member *oldest = NULL;

	ROSTER_FOREACH(member, roster)
		if (member_votes(member) &&
		    (!oldest || member->joined_epoch < oldest->joined_epoch))
			oldest = member;
	return oldest;
}
