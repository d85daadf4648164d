/* A node's canvassing, and its datagrams. */
#include "dataplane/clock.h"
#include "mgmt/canvass/state.h"
#include "remoting/wire/bytes.h"

struct canvassing *canvassing_of(brant_node *node)
{
	return node->canvassing ?: (node->canvassing = calloc(1, sizeof(*node->canvassing)));
}

size_t note_write(const struct note *note, uint8_t bytes[NOTE_HEAD_BYTES + PIECE_BYTES])
{
	store32(bytes, note->kind);
	store32(bytes + 4, note->offset);
	store64(bytes + 8, note->id);
	store64(bytes + 16, note->ticket);
	if (note->size)
		memcpy(bytes + NOTE_HEAD_BYTES, note->bytes, note->size);
	return NOTE_HEAD_BYTES + note->size;
}

bool note_read(const uint8_t *bytes, size_t size, struct note *note)
{
	if (size < NOTE_HEAD_BYTES)
		return false;
	*note = (struct note){ load32(bytes),
			       load32(bytes + 4),
			       load64(bytes + 8),
			       .ticket = load64(bytes + 16),
			       .bytes = (const char *)bytes + NOTE_HEAD_BYTES,
			       .size = size - NOTE_HEAD_BYTES };
	return true;
}

void note_send(brant_node *node, struct net_address to, struct note note)
{
	uint8_t datagram[NOTE_HEAD_BYTES + PIECE_BYTES];

	remoting_send_canvass(node->remoting, to, datagram, note_write(&note, datagram));
}

void canvassing_receive(brant_node *node, struct net_address from, const void *data, size_t size,
			uint64_t now_ns)
{
	struct note note;

	if (!note_read(data, size, &note) || !canvassing_of(node))
		return;
	if (note.kind == NOTE_QUESTION)
		answering_receive(node, from, &note, now_ns);
	else
		asking_receive(node->canvassing, &note, now_ns);
}

uint64_t canvassing_tick(brant_node *node, brant_ctx *ctx, uint64_t now_ns)
{
	struct canvassing *canvassing = node->canvassing;
	uint64_t asking_due_ns, answering_due_ns;

	if (!canvassing)
		return TIME_NEVER;
	canvassing->ctx = ctx;
	asking_due_ns = asking_tick(canvassing, now_ns);
	answering_due_ns = answering_tick(canvassing, now_ns);
	return MIN(asking_due_ns, answering_due_ns);
}

void canvassing_close(brant_node *node)
{
	if (node->canvassing)
		answering_tick(node->canvassing, TIME_NEVER);
	free(node->canvassing);
}
