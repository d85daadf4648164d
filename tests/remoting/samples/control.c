/* keys.hex and control.hex: each sample is read with its meaning, and written again from that. */
#include "mgmt/canvass/state.h"
#include "remoting/handshake/state.h"
#include "tests/remoting/samples/sample.h"

#define CLUSTER_TAG_BYTES 4

static const struct profile north = { "north", NORTH, { 0x0a020001, 7001 }, MIB(16), 2, 1472, 256 };
static const struct profile south = { "south", SOUTH, { 0, 7101 }, MIB(16), 3, 8972, 138 };

static struct handshake node = { .cluster = "brant" };
static struct aead *aead;

static void begin(const uint8_t *newer_key)
{
	aead = aead_create();
	REQUIRE(aead && keyring_open(&node.keys, aead, sample("key")->bytes, newer_key, NULL) == 0);
}

static void copy_sample(void *to, const char *name)
{
	memcpy(to, sample(name)->bytes, sample(name)->size);
}

static void copy_salt(void *to, const struct sample *datagram)
{
	memcpy(to, datagram->bytes + 8, CONTROL_SALT_BYTES);
}

/* A datagram of the samples' meeting, with the fields that most of its kind have. */
static struct control control_of(enum control_kind kind, const struct profile *profile)
{
	struct control control = { .kind = kind, .key_id = node.keys.keys[0].id };

	if (kind != CONTROL_GOODBYE)
		copy_sample(control.nonce, "nonce");
	if (kind == CONTROL_CHALLENGE || kind == CONTROL_CONFIRM)
		copy_sample(control.cookie, "cookie");
	if (kind == CONTROL_CONFIRM || kind == CONTROL_ACCEPT)
		copy_sample(control.share, kind == CONTROL_CONFIRM ? "north.share" : "south.share");
	if (kind >= CONTROL_ACCEPT)
		copy_sample(&control.session, "session.id");
	if (kind >= CONTROL_GOODBYE) {
		control.profile.incarnation = profile->incarnation;
	} else if (profile) {
		control.profile = *profile;
		strcpy(control.cluster, "brant");
	}
	return control;
}

static void check_written(const struct sample *datagram, struct control *control)
{
	uint8_t written[REMOTING_CONTROL_MAX_BYTES];

	check_sample(datagram, written, keyring_write(&node.keys, control, written));
}

static void check_body(const char *name, const struct control *head)
{
	const struct control_key *key = keyring_find(&node.keys, head->key_id);
	uint8_t body[CONTROL_FIELDS_MAX_BYTES];
	size_t size = sample(name)->size;

	REQUIRE(key && control_unseal(key, sample(name)->bytes, &size, head, body) == ACCEPTED);
	check_sample(sample_part(name, ".body"), body, size);
}

/* No two meanings are written alike, so what is read has this one if it gives the same bytes. */
static void check_control(const char *name, struct control meaning)
{
	const struct sample *datagram = sample(name);
	struct control read;

	copy_salt(meaning.salt, datagram);
	check_written(datagram, &meaning);
	CHECK_EQUAL(keyring_read(&node.keys, datagram->bytes, datagram->size, &read), ACCEPTED);
	CHECK_EQUAL(read.other_key_id, meaning.other_key_id);
	check_written(datagram, &read);
	if (meaning.kind != CONTROL_REFUSAL)
		check_body(name, &read);
}

TEST(the_keys_of_a_session_follow_from_its_handshake)
{
	struct agreement agreement = { 0 };
	uint8_t bytes[SECRET_BYTES];
	struct control confirm;

	begin(sample("newer_key")->bytes);
	check_sample(sample("key.id"), &node.keys.keys[0].id, sizeof(uint32_t));
	check_sample(sample("newer_key.id"), &node.keys.keys[1].id, sizeof(uint32_t));
	REQUIRE(exchange_share(sample("north.private")->bytes, bytes));
	check_sample(sample("north.share"), bytes, SHARE_BYTES);
	REQUIRE(exchange_agree(sample("south.private")->bytes, sample("north.share")->bytes,
			       bytes));
	check_sample(sample("shared_secret"), bytes, SECRET_BYTES);

	confirm = control_of(CONTROL_CONFIRM, &north);
	agreement.keys = control_key_ids(&confirm);
	REQUIRE(handshake_agree(&node, &confirm, sample("south.share")->bytes, bytes, &agreement));
	check_sample(sample("session.id"), &agreement.session.id, sizeof(uint32_t));
	check_sample(sample("session.secret"), agreement.session.secret, SECRET_BYTES);
	check_sample(sample("traffic_secret"), agreement.session.keys[0].secret, SECRET_BYTES);
	free(aead);
}

TEST(a_meeting_and_a_goodbye_keep_their_bytes)
{
	begin(NULL);
	check_control("hello", control_of(CONTROL_HELLO, &north));
	check_control("challenge", control_of(CONTROL_CHALLENGE, &south));
	check_control("confirm", control_of(CONTROL_CONFIRM, &north));
	check_control("accept", control_of(CONTROL_ACCEPT, NULL));
	check_control("goodbye", control_of(CONTROL_GOODBYE, &north));
	free(aead);
}

TEST(a_heartbeat_under_two_keys_keeps_its_bytes)
{
	struct control heartbeat;

	begin(sample("newer_key")->bytes);
	heartbeat = control_of(CONTROL_CHALLENGE, &south);
	copy_sample(&heartbeat.key_id, "newer_key.id");
	copy_sample(&heartbeat.session, "session.id");
	heartbeat.load_plus_one = 251;
	memcpy(heartbeat.vigils, (uint8_t[]){ 7, 8, 9 }, 3);
	check_control("heartbeat", heartbeat);
	free(aead);
}

TEST(a_search_keeps_its_bytes)
{
	const uint64_t fates[] = { 0, BRANT_REASON_STALE_INCARNATION, BRANT_REASON_CONNECTION_LOST,
				   address_key((struct net_address){ 0x0a010003, 7470 }) };
	struct control query, report;

	begin(NULL);
	query = control_of(CONTROL_QUERY, &north);
	report = control_of(CONTROL_REPORT, &south);
	for (size_t i = 0; i < ARRAY_COUNT(fates); i++) {
		query.subjects[i] = 0xc1 + i;
		report.subjects[i] = fates[i];
	}
	check_control("query", query);
	check_control("report", report);
	free(aead);
}

static void check_refusal(const char *name, verdict reason)
{
	check_control(name, (struct control){ .kind = CONTROL_REFUSAL, .refusal = reason });
}

TEST(a_quarantine_and_the_refusals_keep_their_bytes)
{
	struct control shut_out;

	begin(NULL);
	shut_out = control_of(CONTROL_CHALLENGE, &south);
	memset(shut_out.cookie, 0, sizeof(shut_out.cookie));
	shut_out.is_shut_out = true;
	check_control("shut_out", shut_out);
	check_refusal("wrong_version", REMOTING_WRONG_VERSION);
	check_refusal("wrong_key", REMOTING_WRONG_KEY);
	check_refusal("wrong_cluster", REMOTING_WRONG_CLUSTER);
	check_refusal("duplicate_name", REMOTING_DUPLICATE_NAME);
	check_refusal("other_key", REMOTING_OTHER_KEY);
	free(aead);
}

/* A datagram that the handshake only seals and opens. */
struct trip {
	const struct sample *datagram;
	struct sample sent, gossip, canvass;
};

static void keep(struct sample *kept, const void *data, size_t size)
{
	memcpy(kept->bytes, data, kept->size = size);
}

static void draw_salt(void *trip, void *bytes, size_t size)
{
	REQUIRE(size == CONTROL_SALT_BYTES);
	copy_salt(bytes, ((struct trip *)trip)->datagram);
}

static void on_send(void *trip, struct net_address to, const void *data, size_t size)
{
	(void)to;
	keep(&((struct trip *)trip)->sent, data, size);
}

static void on_gossip(void *trip, const void *data, size_t size, uint64_t now_ns)
{
	(void)now_ns;
	keep(&((struct trip *)trip)->gossip, data, size);
}

static void on_canvass(void *trip, struct net_address from, const void *data, size_t size,
		       uint64_t now_ns)
{
	(void)from;
	(void)now_ns;
	keep(&((struct trip *)trip)->canvass, data, size);
}

static void check_trip(const char *name, enum control_kind kind, const void *data, size_t size)
{
	static struct trip trip;
	const struct sample *datagram = sample(name);
	struct control head;

	trip = (struct trip){ .datagram = datagram };
	node.config.node = (struct remoting_config){ .send = on_send,
						     .random = draw_salt,
						     .gossip = on_gossip,
						     .canvass = on_canvass,
						     .argument = &trip };
	handshake_send_sealed(&node, kind, south.data_address, data, size);
	check_sample(datagram, trip.sent.bytes, trip.sent.size);
	REQUIRE(control_read_head(datagram->bytes, datagram->size, &head) == ACCEPTED);
	check_body(name, &head);
	CHECK_EQUAL(
		courier_receive(&node, north.data_address, datagram->bytes, datagram->size, &head),
		ACCEPTED);
	check_sample(kind == CONTROL_GOSSIP ? &trip.gossip : &trip.canvass, data, size);
}

static void check_note(const char *name, struct note meaning, const char *text)
{
	const struct sample *body = sample_part(name, ".body");
	uint8_t bytes[NOTE_HEAD_BYTES + PIECE_BYTES];
	struct note read;

	meaning.id = 0x6162636465666768;
	meaning.bytes = text;
	meaning.size = strlen(text);
	check_trip(name, CONTROL_CANVASS, bytes, note_write(&meaning, bytes));
	REQUIRE(note_read(body->bytes + CLUSTER_TAG_BYTES, body->size - CLUSTER_TAG_BYTES, &read));
	check_trip(name, CONTROL_CANVASS, bytes, note_write(&read, bytes));
}

TEST(gossip_and_a_canvass_keep_their_bytes)
{
	const struct sample *pulse = sample("gossip_pulse");
	const uint64_t ticket = 0x7172737475767778;

	begin(NULL);
	check_trip("gossip", CONTROL_GOSSIP, pulse->bytes, pulse->size);
	check_note("canvass_question", (struct note){ .kind = NOTE_QUESTION, .ticket = ticket },
		   "{\"topic\":\"ledger\",\"question\":{}}");
	check_note("canvass_ticket", (struct note){ .kind = NOTE_TICKET, .ticket = ticket }, "");
	check_note("canvass_piece",
		   (struct note){ .kind = NOTE_PIECE, .offset = 1126, .total = 1130 }, "17}}");
	free(aead);
}
