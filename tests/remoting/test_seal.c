/* The cipher, the derivation of keys, and the datagrams of the listening socket. */
#include "remoting/wire/control.h"
#include "remoting/wire/packet.h"
#include "tests/remoting/dice.h"
#include "tests/support/suite.h"

#define TEXT_MAX_BYTES 1500

TEST(the_cipher_gives_the_published_answer)
{
	/* The GCM specification's second test case: a key, a nonce and one block, all zeros. */
	static const uint8_t expected[] =
		"\x03\x88\xda\xce\x60\xb6\xa3\x92\xf3\x28\xc2\xb9\x71\xb2\xfe\x78"
		"\xab\x6e\x47\xd4\x2c\xec\x13\xbd\xf5\x3a\x67\xb2\x12\x57\xbd\xdf";
	const uint8_t zeros[16] = { 0 };
	struct aead *aead = aead_create();
	struct aead_key key;
	uint8_t sealed[32];

	REQUIRE(aead->key_open(aead, &key, zeros));
	aead->seal(aead, &key, &(struct aead_job){ 0, zeros, 0, zeros, sealed, sizeof(zeros) });
	CHECK_EQUAL(memcmp(sealed, expected, sizeof(sealed)), 0);
	aead->key_close(&key);
	free(aead);
}

TEST(the_libraries_agree_and_both_notice_a_changed_bit)
{
	struct aead *aeads[2] = { aead_create(), aead_create_openssl() };
	uint8_t sealed[2][TEXT_MAX_BYTES + AEAD_TAG_BYTES];
	uint8_t opened[TEXT_MAX_BYTES];
	uint8_t text[TEXT_MAX_BYTES];
	struct aead_key keys[2];
	unsigned seed = 1;

	roll_bytes(&seed, text, sizeof(text));
	for (unsigned i = 0; i < 2; i++)
		REQUIRE(aeads[i]->key_open(aeads[i], &keys[i], text));
	for (size_t size = 0; size <= TEXT_MAX_BYTES; size++) {
		uint64_t number = (uint64_t)size << 30 | size;

		for (unsigned i = 0; i < 2; i++)
			aeads[i]->seal(
				aeads[i], &keys[i],
				&(struct aead_job){ number, text, 16, text, sealed[i], size });
		REQUIRE(memcmp(sealed[0], sealed[1], size + AEAD_TAG_BYTES) == 0);
		for (unsigned i = 0; i < 2; i++) {
			const struct aead_job job = { number, text, 16, sealed[i], opened, size };

			REQUIRE(aeads[i]->unseal(aeads[i], &keys[i], &job) &&
				!memcmp(opened, text, size));
			sealed[i][roll(&seed, size + AEAD_TAG_BYTES)] ^= 1 << roll(&seed, 8);
			REQUIRE(!aeads[i]->unseal(aeads[i], &keys[i], &job));
		}
	}
	for (unsigned i = 0; i < 2; i++) {
		aeads[i]->key_close(&keys[i]);
		free(aeads[i]);
	}
}

TEST(two_ends_agree_on_a_secret_that_depends_on_both_private_keys)
{
	uint8_t private_keys[3][SECRET_BYTES];
	uint8_t shares[2][SHARE_BYTES];
	uint8_t secrets[3][SECRET_BYTES];
	unsigned seed = 4;

	roll_bytes(&seed, private_keys, sizeof(private_keys));
	for (unsigned i = 0; i < 2; i++)
		REQUIRE(exchange_share(private_keys[i], shares[i]));
	for (unsigned i = 0; i < 3; i++)
		REQUIRE(exchange_agree(private_keys[i], shares[!i], secrets[i]));
	CHECK_EQUAL(memcmp(secrets[0], secrets[1], SECRET_BYTES), 0);
	CU_ASSERT(memcmp(secrets[1], secrets[2], SECRET_BYTES) != 0);
	CU_ASSERT_FALSE(exchange_agree(private_keys[0], (uint8_t[SHARE_BYTES]){ 0 }, secrets[0]));
}

TEST(the_public_keys_id_is_the_documented_one)
{
	struct control_key key;

	REQUIRE(control_key_open(&key, NULL, NULL));
	CHECK_EQUAL(key.id, 0x762ac7de);
}

static const struct control sample = {
	.kind = CONTROL_CHALLENGE,
	.salt = "salt",
	.nonce = "nonce",
	.cookie = "cookie",
	.session = 77,
	.cluster = "a cluster",
	.profile = { "a node", 1234567890123, { 0x7f000001, 7001 }, 65536, 3, 1472, 256 },
};

static bool same_fields(const struct control *a, const struct control *b)
{
	uint8_t bytes[2][CONTROL_HELLO_BYTES];
	size_t size = control_write_fields(a, bytes[0]);

	return size == control_write_fields(b, bytes[1]) && !memcmp(bytes[0], bytes[1], size);
}

TEST(a_control_datagram_survives_its_seal)
{
	uint8_t datagram[REMOTING_CONTROL_MAX_BYTES];
	struct aead *aead = aead_create();
	struct control_key key;
	struct control read;
	size_t size;

	REQUIRE(control_key_open(&key, aead, NULL));
	size = control_write(&key, &sample, datagram);
	CU_ASSERT_PTR_NULL(memmem(datagram, size, "a node", 6));
	CHECK_EQUAL(control_read(&key, datagram, size, &read), ACCEPTED);
	CU_ASSERT(same_fields(&read, &sample));
	CHECK_TEXT(read.profile.name, "a node");
	CHECK_EQUAL(read.profile.incarnation, 1234567890123);
	CHECK_EQUAL(read.profile.data_address.port, 7001);
	free(aead);
}

TEST(unknown_fields_are_skipped)
{
	uint8_t bytes[CONTROL_HELLO_BYTES] = { 200, 0, 3, 0, 'n', 'e', 'w' };
	size_t size = 7 + control_write_fields(&sample, bytes + 7);
	struct control read = { 0 };

	CU_ASSERT(control_read_fields(bytes, size, &read));
	CU_ASSERT(same_fields(&read, &sample));
}

TEST(damaged_fields_never_leave_a_name_without_its_end)
{
	unsigned refused = 0;
	unsigned seed = 2;

	for (unsigned i = 0; i < 20000; i++) {
		uint8_t whole[CONTROL_HELLO_BYTES];
		size_t size = 1 + roll(&seed, control_write_fields(&sample, whole));
		uint8_t *bytes = memcpy(malloc(size), whole, size);
		struct control read = { 0 };

		bytes[roll(&seed, size)] = (uint8_t)roll(&seed, 80);
		refused += !control_read_fields(bytes, size, &read);
		free(bytes);
		REQUIRE(!read.cluster[REMOTING_NAME_MAX] && !read.profile.name[SYSTEM_NAME_MAX]);
	}
	CU_ASSERT(refused > 0);
}

TEST(a_packets_body_keeps_its_ranges_and_skips_unknown_frames)
{
	const struct packet_body body = { 9, 8,
					  .ack = { 5, 6, 256, .delay_ns = PACKET_DELAY_UNKNOWN,
						   .range_count = 2,
						   .ranges = { { 1, 2 }, { 7, 1 } } } };
	uint8_t bytes[64] = { [24] = 99, 0, 2, 0, 'h', 'i' };
	size_t size = 30 + packet_write_ack(bytes + 30, &body.ack);
	struct packet_body read;

	packet_write_preamble(bytes, &body);
	REQUIRE(packet_read_body(bytes, sizeof(bytes), &read));
	CHECK_EQUAL(read.sequence, 9);
	CHECK_EQUAL(read.ack.echo, 6);
	CHECK_EQUAL(read.ack.range_count, 2);
	CHECK_EQUAL(read.ack.ranges[1].offset, 7);
	CU_ASSERT_FALSE(packet_read_body(bytes, size - 1, &read));
	CU_ASSERT_FALSE(packet_read_body(bytes, 23, &read));
	bytes[size - 4] = 2; /* Into the range before it. */
	CU_ASSERT_FALSE(packet_read_body(bytes, size, &read));
}

TEST(a_random_body_is_refused_or_lies_within_its_bytes)
{
	unsigned seed = 3;

	for (unsigned i = 0; i < 20000; i++) {
		size_t size = 1 + roll(&seed, 64);
		uint8_t *bytes = malloc(size);
		struct packet_body read;
		bool is_sound;

		for (size_t at = 0; at < size; at++)
			bytes[at] = at % 2 ? 0 : (uint8_t)(1 << roll(&seed, 5));
		is_sound = packet_read_body(bytes, size, &read);
		free(bytes);
		REQUIRE(!is_sound ||
			PACKET_PREAMBLE_BYTES + read.record_bytes + 4U * read.ack.range_count <=
				size);
	}
}
