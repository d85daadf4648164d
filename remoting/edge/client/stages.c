#include "stages.h"

#include <errno.h>
#include <sys/param.h>

#define ITEMS_PULLED 256

static void fail_for_memory(brant_stage *stage)
{
	brant_stage_fail(stage, -ENOBUFS, "the memory budget has no room for the body");
}

static void end_as(brant_stage *stage, const brant_stream_fault *fault)
{
	if (fault->error)
		brant_stage_fail(stage, fault->error, "%s", fault->text);
	else
		brant_stage_complete(stage);
}

static void download_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_fetch_piece *piece = BRANT_AS(msg, brant_fetch_piece);
	struct body_stage *self = state;

	if (!piece || self->pieces[piece->is_last]) {
		brant_unhandled(brant_stage_ctx(stage));
		return;
	}
	self->pieces[piece->is_last] = brant_buffer_keep(brant_stage_ctx(stage), msg);
	if (!self->pieces[piece->is_last])
		fail_for_memory(stage);
}

/* @return false if it must wait for demand. */
static bool emit_piece(brant_stage *stage, brant_buffer *buffer)
{
	const struct brant_fetch_piece *piece = brant_buffer_data(buffer);
	brant_item item = { piece->bytes, brant_buffer_size(buffer) - PIECE_HEAD_BYTES,
			    .buffer = buffer };

	return !item.size || (brant_stage_demand(stage, 0) && brant_stage_emit(stage, 0, &item, 1));
}

static void download_step(brant_stage *stage, void *state)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	struct body_stage *self = state;
	brant_buffer *last = self->pieces[1];

	if (self->pieces[0]) {
		if (!emit_piece(stage, self->pieces[0]))
			return;
		brant_buffer_release(ctx, self->pieces[0]);
		self->pieces[0] = NULL;
		if (!last && BRANT_TELL(ctx, self->client, brant_fetch_want, self->transfer) < 0)
			fail_for_memory(stage);
	}
	if (last && emit_piece(stage, last))
		end_as(stage, &((struct brant_fetch_piece *)brant_buffer_data(last))->fault);
}

static void download_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct body_stage *self = state;

	(void)fault;
	brant_buffer_release(brant_stage_ctx(stage), self->pieces[0]);
	brant_buffer_release(brant_stage_ctx(stage), self->pieces[1]);
}

const brant_stage_type download_source = { .name = "a response's body",
					   .state_size = sizeof(struct body_stage),
					   .step = download_step,
					   .stop = download_stop,
					   .receive = download_receive };

static void upload_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_fetch_piece *piece = BRANT_AS(msg, brant_fetch_piece);
	struct body_stage *self = state;

	if (piece)
		end_as(stage, &piece->fault);
	else if (BRANT_AS(msg, brant_fetch_want))
		self->is_wanted = true;
	else
		brant_unhandled(brant_stage_ctx(stage));
}

/* Copy and consume up to a piece's worth of the items that wait. @return How many bytes. */
static size_t gather(brant_stage *stage, struct body_stage *self, char *out)
{
	const void *elements;
	size_t count = brant_stage_peek(stage, 0, &elements);
	const brant_item *items = elements;
	size_t taken = 0;
	size_t size = 0;

	while (taken < count && size < PIECE_BYTES) {
		size_t part = MIN(items[taken].size - self->item_offset, PIECE_BYTES - size);

		if (part)
			memcpy(out + size, (const char *)items[taken].data + self->item_offset,
			       part);
		size += part;
		self->item_offset += part;
		if (self->item_offset == items[taken].size) {
			self->item_offset = 0;
			taken++;
		}
	}
	brant_stage_consume(stage, 0, taken);
	return size;
}

static void send_piece(brant_stage *stage, struct body_stage *self)
{
	char bytes[PIECE_BYTES];
	size_t size = gather(stage, self, bytes);
	bool is_last = brant_stage_is_drained(stage, 0);
	int rc;

	if (!size && !is_last)
		return;
	self->is_wanted = false;
	rc = brant_send(brant_stage_ctx(stage),
			&(brant_letter){ .to = self->client,
					 BRANT_BODY(brant_fetch_piece, .transfer = self->transfer,
						    .is_last = is_last),
					 .tail = bytes,
					 .tail_size = size });
	if (rc < 0)
		brant_stage_fail(stage, rc, "a piece of the body cannot be sent: %s",
				 strerror(-rc));
	else if (is_last)
		brant_stage_complete(stage);
}

static void upload_step(brant_stage *stage, void *state)
{
	struct body_stage *self = state;

	if (self->is_wanted)
		send_piece(stage, self);
	brant_stage_pull(stage, 0, ITEMS_PULLED);
}

const brant_stage_type upload_sink = { .name = "a request's body",
				       .state_size = sizeof(struct body_stage),
				       .step = upload_step,
				       .receive = upload_receive,
				       .is_sink = true };
