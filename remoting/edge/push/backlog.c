#include "backlog.h"

#include <errno.h>

#define RING_MIN 4
/* A room's one copy must last its members through a failover, though their clients stay connected.
 */
#define ROOM_WINDOWS 16
/* More couriers than a cluster has nodes. The longest silent is forgotten. */
#define SENDERS_MAX 1024

static struct kept **slot_of(const struct backlog *backlog, uint64_t number)
{
	return &backlog->ring[number & (backlog->capacity - 1)];
}

static void drop_oldest(brant_ctx *ctx, struct backlog *backlog)
{
	uint64_t number = backlog_dropped(backlog) + 1;
	struct kept *kept = *slot_of(backlog, number);

	if (kept->kind == PUSH_EVENT)
		backlog->counts.lost = number;
	backlog->counts.count--;
	backlog->bytes -= kept->size;
	brant_free(ctx, kept);
}

static int grow(brant_ctx *ctx, struct backlog *backlog)
{
	uint32_t capacity = 2 * backlog->capacity ?: RING_MIN;
	struct kept **ring = brant_alloc(ctx, capacity * sizeof(struct kept *));

	if (!ring)
		return -ENOBUFS;
	for (uint64_t n = backlog_dropped(backlog) + 1; n <= backlog->counts.last; n++)
		ring[n & (capacity - 1)] = *slot_of(backlog, n);
	brant_free(ctx, backlog->ring);
	backlog->ring = ring;
	backlog->capacity = capacity;
	return 0;
}

static int append(brant_ctx *ctx, struct backlog *backlog, const struct kept *head,
		  const void *data)
{
	struct kept *kept;

	if ((head->kind != PUSH_EVENT && head->kind != PUSH_QUESTION) ||
	    !is_body(head->body, data, head->size))
		return -EBADMSG;
	if (backlog->counts.count == backlog->capacity && grow(ctx, backlog) < 0)
		return -ENOBUFS;
	kept = brant_alloc(ctx, sizeof(*kept) + head->size);
	if (!kept)
		return -ENOBUFS;
	*kept = *head;
	memcpy(kept->data, data, head->size);
	*slot_of(backlog, ++backlog->counts.last) = kept;
	backlog->counts.count++;
	backlog->bytes += head->size;
	return 0;
}

int backlog_add(brant_ctx *ctx, struct backlog *backlog, const struct push_change *change,
		size_t size, enum push_packet_kind kind)
{
	const struct push_sessions *limits = sessions_of(ctx);
	uint64_t count_max = limits->undelivered * (backlog->is_of_room ? ROOM_WINDOWS : 1);
	struct kept head = { .size = size, .kind = kind, .body = change->body };
	int rc;

	memcpy(head.except, change->except, sizeof(change->except));
	rc = append(ctx, backlog, &head, change->data);
	while (backlog->counts.count > 1 &&
	       (backlog->counts.count > count_max || backlog->bytes > limits->undelivered_bytes))
		drop_oldest(ctx, backlog);
	return rc;
}

void backlog_trim(brant_ctx *ctx, struct backlog *backlog, uint64_t through)
{
	while (backlog->counts.count && backlog_dropped(backlog) < through)
		drop_oldest(ctx, backlog);
	if (!backlog->counts.count && backlog->capacity > RING_MIN) {
		brant_free(ctx, backlog->ring);
		backlog->ring = NULL;
		backlog->capacity = 0;
	}
}

void backlog_clear(brant_ctx *ctx, struct backlog *backlog)
{
	backlog_trim(ctx, backlog, UINT64_MAX);
	brant_free(ctx, backlog->ring);
	brant_free(ctx, backlog->senders);
	*backlog = (struct backlog){ 0 };
}

static uint32_t find_sender(const struct backlog *backlog, brant_ref courier)
{
	uint32_t i = 0;

	while (i < backlog->counts.sender_count &&
	       !brant_ref_equal(backlog->senders[i].courier, courier))
		i++;
	return i;
}

enum turn backlog_turn(const struct backlog *backlog, const struct push_order *order)
{
	uint32_t i = find_sender(backlog, order->courier);
	uint64_t taken = i < backlog->counts.sender_count ? backlog->senders[i].serial : 0;

	return order->serial <= taken     ? TURN_PAST
	       : order->previous <= taken ? TURN_NOW
					  : TURN_LATER;
}

int backlog_note(brant_ctx *ctx, struct backlog *backlog, const struct push_change *change)
{
	uint32_t i = find_sender(backlog, change->peer);
	struct sender *senders = backlog->senders;

	if (i == SENDERS_MAX) {
		i--;
	} else if (i == backlog->counts.sender_count) {
		senders = brant_realloc(ctx, senders, (i + 1) * sizeof(*senders));
		if (!senders)
			return -ENOBUFS;
		backlog->senders = senders;
		backlog->counts.sender_count++;
	}
	memmove(senders + 1, senders, i * sizeof(*senders));
	senders[0] = (struct sender){ change->peer, change->number };
	return 0;
}

void pen_write(struct pen *pen, const void *data, size_t size)
{
	if (pen->ctx)
		pen->rc = pen->rc ?: brant_save(pen->ctx, data, size);
	else if (size && pen->size + size <= pen->capacity)
		memcpy(pen->bytes + pen->size, data, size);
	pen->size += size;
}

int reader_read(struct reader *reader, void *data, size_t size)
{
	if (size > reader->left)
		return -EBADMSG;
	if (data)
		memcpy(data, reader->at, size);
	reader->at += size;
	reader->left -= size;
	return 0;
}

int reader_copy(brant_ctx *ctx, struct reader *reader, void *block, size_t size)
{
	void *copy;

	if (size > reader->left)
		return -EBADMSG;
	copy = size ? brant_alloc(ctx, size) : NULL;
	memcpy(block, &copy, sizeof(copy));
	return size && !copy ? -ENOBUFS : reader_read(reader, copy, size);
}

void backlog_save(struct pen *pen, const struct backlog *backlog)
{
	const struct backlog_counts *counts = &backlog->counts;

	pen_write(pen, counts, sizeof(*counts));
	pen_write(pen, backlog->senders, counts->sender_count * sizeof(struct sender));
	for (uint64_t n = backlog_dropped(backlog) + 1; n <= counts->last; n++)
		pen_write(pen, backlog_at(backlog, n),
			  sizeof(struct kept) + backlog_at(backlog, n)->size);
}

int backlog_load(brant_ctx *ctx, struct reader *reader, struct backlog *backlog)
{
	struct backlog_counts counts;
	int rc = reader_read(reader, &counts, sizeof(counts));

	if (rc < 0)
		return rc;
	if (counts.count > counts.last || counts.lost > counts.last - counts.count ||
	    counts.sender_count > SENDERS_MAX)
		return -EBADMSG;
	rc = reader_copy(ctx, reader, &backlog->senders,
			 counts.sender_count * sizeof(struct sender));
	backlog->counts = (struct backlog_counts){ counts.last - counts.count, counts.lost, 0,
						   rc == 0 ? counts.sender_count : 0 };
	for (uint32_t i = 0; rc == 0 && i < counts.count; i++) {
		struct kept head;

		rc = reader_read(reader, &head, sizeof(head));
		rc = rc ?: reader_read(reader, NULL, head.size);
		rc = rc ?: append(ctx, backlog, &head, reader->at - head.size);
	}
	return rc;
}
