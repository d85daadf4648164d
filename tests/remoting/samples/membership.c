/* membership.hex: each kind of gossip is written from its meaning, and read as that. */
#include "mgmt/membership/gossip.h"
#include "tests/remoting/samples/sample.h"

#define HERE (UINT64_C(0x0a010001) << 16 | 7000)
#define THERE (UINT64_C(0x0a010002) << 16 | 7100)
#define RANKED .nonce = 0x4142, .rank = { .epoch = 4, .accepted = 2 }
#define MEMBERS .to_incarnation = SOUTH, .cluster = NORTH, .epoch = 5, .sequence = 300

#define CHECK_GOSSIP(name, kind_, ...) \
	check_gossip(name, &(struct gossip){ .kind = kind_, HERE, NORTH, __VA_ARGS__ })

static const struct member north = { .address = HERE,
				     .incarnation = NORTH,
				     .joined_epoch = 4,
				     .status = MEMBER_JOINING,
				     .name = "north",
				     .roles = "web,api" };

static struct entries_block entry_of_north(void)
{
	struct entries_block entries = { 0 };

	REQUIRE(entries_add_member(&entries, &north));
	return entries;
}

static void check_gossip(const char *name, const struct gossip *meaning)
{
	const struct sample *expected = sample_part("gossip_", name);
	uint8_t bytes[GOSSIP_MAX_BYTES];
	struct gossip read;

	check_sample(expected, bytes, gossip_write(meaning, bytes));
	REQUIRE(gossip_read(expected->bytes, expected->size, &read));
	CU_ASSERT(memcmp(&read, meaning,
			 offsetof(struct gossip, body.bytes) + meaning->body.size) == 0);
}

TEST(the_gossip_of_joining_keeps_its_bytes)
{
	const struct entries_block terms = { 8, "a=1\nb=2\n" }, entry = entry_of_north();
	struct member read;

	CHECK_GOSSIP("probe", GOSSIP_PROBE, RANKED, .attempt = 1, .flag = 1, .former = THERE,
		     .body = terms);
	CHECK_GOSSIP("answer", GOSSIP_ANSWER, RANKED, .leader = THERE, .stamp = 1000, .attempt = 1,
		     .total = 3, .body = terms);
	CHECK_GOSSIP("join", GOSSIP_JOIN, .echo = 1000, .body = entry);
	CHECK_GOSSIP("name_taken", GOSSIP_NAME_TAKEN, .echo = 1000);

	REQUIRE(entries_read_member(&entry, &read));
	CHECK_EQUAL(read.address, HERE);
	CHECK_EQUAL(read.incarnation, NORTH);
	CHECK_EQUAL(read.joined_epoch, north.joined_epoch);
	CHECK_EQUAL(read.status, north.status);
	CHECK_TEXT(read.name, north.name);
	CHECK_TEXT(read.roles, north.roles);
}

TEST(the_gossip_of_facts_keeps_its_bytes)
{
	const enum member_status statuses[] = { MEMBER_UP, MEMBER_LEAVING, MEMBER_EXITING,
						MEMBER_DOWN, MEMBER_REMOVED };
	struct entries_block entries = entry_of_north();

	CHECK_GOSSIP("sync", GOSSIP_SYNC, MEMBERS, .attempt = 4, .index = 2);
	CHECK_GOSSIP("page", GOSSIP_PAGE, MEMBERS, .attempt = 5, .index = 2, .total = 3,
		     .leader = THERE, .body = entries);
	for (size_t i = 0; i < ARRAY_COUNT(statuses); i++)
		REQUIRE(entries_add_status(&entries, THERE, statuses[i]));
	CHECK_GOSSIP("commit", GOSSIP_COMMIT, MEMBERS, .attempt = 6, .leader = THERE,
		     .body = entries);
	CHECK_GOSSIP("outcast", GOSSIP_OUTCAST, MEMBERS);
}

TEST(the_gossip_of_members_keeps_its_bytes)
{
	const struct entries_block entry = entry_of_north();

	CHECK_GOSSIP("pulse", GOSSIP_PULSE, MEMBERS, .flag = 1);
	CHECK_GOSSIP("beat", GOSSIP_BEAT, MEMBERS, .stamp = 2000, .echo = 1000,
		     .duration_ns = BRANT_SECONDS(3), .body = { 1, { 2 } });
	CHECK_GOSSIP("ack", GOSSIP_ACK, MEMBERS, .stamp = 1000, .echo = 2000, .flag = 1);
	CHECK_GOSSIP("prepare", GOSSIP_PREPARE, MEMBERS, .ballot = 258);
	CHECK_GOSSIP("promise", GOSSIP_PROMISE, MEMBERS, .ballot = 258, .attempt = 257,
		     .leader = THERE, .duration_ns = 5000, .body = entry);
	CHECK_GOSSIP("accept", GOSSIP_ACCEPT, MEMBERS, .ballot = 258, .leader = THERE,
		     .body = entry);
	CHECK_GOSSIP("accepted", GOSSIP_ACCEPTED, MEMBERS, .ballot = 258);
	CHECK_GOSSIP("outbid", GOSSIP_OUTBID, MEMBERS, .ballot = 259);
	CHECK_GOSSIP("farewell", GOSSIP_FAREWELL, MEMBERS);
	CHECK_GOSSIP("dismiss", GOSSIP_DISMISS, MEMBERS);
}
