/* Socket.IO packets and base64, as a client may send them. */
#include "remoting/edge/push/packets.h"
#include "tests/fuzz/fuzz.h"

/* The slow and plain way to what the parser does in one pass. */
static void check_placeholders(brant_json value,
			       unsigned attachments) /* NOLINT(misc-no-recursion) */
{
	bool is_placeholder = false;
	uint64_t index;

	brant_json_bool(brant_json_get(value, "_placeholder"), &is_placeholder);
	if (is_placeholder)
		FUZZ_CHECK(brant_json_uint64(brant_json_get(value, "num"), &index) &&
			   index < attachments);
	for (brant_json_item item = { 0 }; brant_json_next(value, &item);)
		check_placeholders(item.value, attachments);
}

static void check_packet(const struct packet *packet)
{
	char *text = malloc(PACKET_HEAD_MAX + packet->data.size + 1);
	size_t size = packet_print_head(packet, text);
	brant_json_kind name = brant_json_kind_of(brant_json_at(packet->data, 0));
	struct packet again;

	FUZZ_CHECK(size <= PACKET_HEAD_MAX && packet->type <= PACKET_ACK);
	FUZZ_CHECK(packet->type != PACKET_EVENT || name == BRANT_JSON_STRING ||
		   name == BRANT_JSON_NUMBER);
	if (packet->attachments)
		check_placeholders(packet->data, packet->attachments);
	memcpy(text + size, packet->data.text ?: "", packet->data.size);
	FUZZ_CHECK(!packet_parse(text + 1, size - 1 + packet->data.size, &again));
	FUZZ_CHECK(again.type == packet->type && again.id == packet->id &&
		   again.attachments == packet->attachments &&
		   again.data.size == packet->data.size && again.space_size == packet->space_size &&
		   !memcmp(again.space, packet->space, again.space_size));
	free(text);
}

static void check_base64(const char *text, size_t size)
{
	char *data = malloc(size + 1), *again = malloc(base64_size(size) + 1);
	ptrdiff_t got = base64_decode(text, size, data);

	if (got >= 0) {
		base64_encode(data, got, again);
		/* Only the spare bits of the last group may differ. */
		FUZZ_CHECK(strlen(again) == size && (size < 4 || !memcmp(again, text, size - 3)));
	}
	base64_encode(text, size, again);
	free(data);
	data = malloc(base64_size(size) + 1);
	FUZZ_CHECK(base64_decode(again, strlen(again), data) == (ptrdiff_t)size &&
		   !memcmp(data, text, size));
	free(again);
	free(data);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = (const char *)data;
	struct packet packet;

	if (!packet_parse(text, size, &packet)) {
		check_packet(&packet);
		FUZZ_CHECK(packet_is_utf8(packet.data.text ?: "", packet.data.size));
	}
	FUZZ_CHECK(!packet_is_utf8(text, size) || !memchr(text, 0xff, size));
	check_base64(text, size);
	return 0;
}
