/* A device's state: how each change alters it, and how it is saved, loaded and shown. */
#include <errno.h>
#include <stdio.h>

#include "device.h"

/* About what the ring and the allocator add to a packet. */
#define KEPT_OVERHEAD_BYTES 32

static char *copy_text(brant_ctx *ctx, const char *text, size_t size)
{
	char *copy = brant_alloc(ctx, size + 1);

	if (copy)
		*(char *)mempcpy(copy, text, size) = '\0';
	return copy;
}

static int add_seat(brant_ctx *ctx, struct push_device *self, const char *room, size_t size,
		    uint64_t cursor)
{
	uint32_t count = self->facts.seat_count;
	struct seat *seats = brant_realloc(ctx, self->seats, (count + 1) * sizeof(*seats));

	if (!seats)
		return -ENOBUFS;
	self->seats = seats;
	seats[count] = (struct seat){ .cursor = cursor, .room = copy_text(ctx, room, size) };
	if (!seats[count].room)
		return -ENOBUFS;
	self->facts.seat_count++;
	self->has_new_seats = true;
	return 0;
}

static void remove_seat(brant_ctx *ctx, struct push_device *self, uint32_t index)
{
	struct seat *seat = &self->seats[index];

	brant_free(ctx, seat->room);
	memmove(seat, seat + 1, (--self->facts.seat_count - index) * sizeof(*seat));
}

static int add_question(brant_ctx *ctx, struct push_device *self, const struct push_change *change)
{
	struct question *questions = self->questions;
	uint32_t count = self->facts.question_count;

	if (count == QUESTIONS_MAX)
		memmove(questions, questions + 1, --count * sizeof(*questions));
	else
		questions = brant_realloc(ctx, questions, (count + 1) * sizeof(*questions));
	if (!questions)
		return -ENOBUFS;
	questions[count] =
		(struct question){ self->backlog.counts.last, { change->peer, change->number } };
	self->questions = questions;
	self->facts.question_count = count + 1;
	return 0;
}

static void attach(struct push_device *self, const struct push_change *change)
{
	self->facts.gateway = change->peer;
	self->facts.link = change->number;
	self->facts.is_attached = true;
	if (change->detail) {
		self->facts.resumed_at = self->backlog.counts.last;
		self->facts.question_count = 0;
	}
}

static void clear(brant_ctx *ctx, struct push_device *self)
{
	while (self->facts.seat_count)
		remove_seat(ctx, self, self->facts.seat_count - 1);
	backlog_clear(ctx, &self->backlog);
	brant_free(ctx, self->seats);
	brant_free(ctx, self->questions);
	brant_free(ctx, self->nsp);
	self->facts = (struct device_facts){ 0 };
	self->seats = NULL;
	self->questions = NULL;
	self->nsp = NULL;
}

static int apply_to_seat(brant_ctx *ctx, struct push_device *self, const struct push_change *change,
			 size_t size)
{
	if (change->detail >= self->facts.seat_count ||
	    (change->kind == CHANGE_LEFT && !change->detail))
		return -EBADMSG;
	if (change->kind == CHANGE_LEFT) {
		remove_seat(ctx, self, change->detail);
		return backlog_note(ctx, &self->backlog, change);
	}
	self->seats[change->detail].cursor = change->number;
	return size ? backlog_add(ctx, &self->backlog, change, size, PUSH_EVENT) : 0;
}

int device_apply(brant_ctx *ctx, struct push_device *self, const struct push_change *change,
		 size_t size)
{
	struct backlog *backlog = &self->backlog;
	int rc;

	switch (change->kind) {
	case CHANGE_NOTED:
		return backlog_note(ctx, backlog, change);
	case CHANGE_KEPT:
		rc = backlog_note(ctx, backlog, change)
			     ?: backlog_add(ctx, backlog, change, size, change->detail);
		return rc == 0 && change->detail == PUSH_QUESTION ? add_question(ctx, self, change)
								  : rc;
	case CHANGE_TRIMMED:
		backlog_trim(ctx, backlog, change->detail);
		return 0;
	case CHANGE_OPENED:
		if (self->facts.seat_count ||
		    !is_name(change->data, size, BRANT_PUSH_NAMESPACE_MAX))
			return -EBADMSG;
		attach(self, change);
		self->nsp = copy_text(ctx, change->data, size);
		return self->nsp ? add_seat(ctx, self, "", 0, SEAT_UNPLACED) : -ENOBUFS;
	case CHANGE_ATTACHED:
		attach(self, change);
		return 0;
	case CHANGE_DETACHED:
		self->facts.is_attached = false;
		self->facts.left_at = backlog->counts.last;
		return 0;
	case CHANGE_ENDED:
		clear(ctx, self);
		return 0;
	case CHANGE_JOINED:
		if (!self->facts.seat_count || !is_name(change->data, size, BRANT_PUSH_ROOM_MAX))
			return -EBADMSG;
		return backlog_note(ctx, backlog, change)
			       ?: add_seat(ctx, self, change->data, size, SEAT_UNPLACED);
	case CHANGE_LEFT:
	case CHANGE_SEATED:
	case CHANGE_RELAYED:
		return apply_to_seat(ctx, self, change, size);
	default:
		return -ENOMSG;
	}
}

static uint64_t window_bytes(const struct backlog *backlog)
{
	return backlog->bytes + backlog->counts.count * (sizeof(struct kept) + KEPT_OVERHEAD_BYTES);
}

static void charge(struct push_sessions *sessions, struct push_device *self, uint64_t bytes)
{
	if (!bytes != !self->charged_bytes)
		atomic_fetch_add(&sessions->windows, bytes ? 1 : -1);
	if (bytes != self->charged_bytes)
		atomic_fetch_add(&sessions->window_bytes, bytes - self->charged_bytes);
	self->charged_bytes = bytes;
}

/* Every member keeps its own copy of a post, so a large room could spend the memory budget. */
void device_share(brant_ctx *ctx, struct push_device *self)
{
	struct push_sessions *sessions = sessions_of(ctx);
	uint64_t total = sessions->undelivered_total_bytes;
	struct backlog *backlog = &self->backlog;

	charge(sessions, self, window_bytes(backlog));
	while (backlog->counts.count > 1 && sessions->window_bytes > total &&
	       self->charged_bytes > total / sessions->windows) {
		backlog_trim(ctx, backlog, backlog_dropped(backlog) + 1);
		charge(sessions, self, window_bytes(backlog));
	}
}

void device_free(brant_ctx *ctx, void *state)
{
	struct push_sessions *sessions = sessions_of(ctx);

	if (sessions)
		charge(sessions, state, 0);
}

bool device_change(brant_ctx *ctx, struct push_device *self, struct push_change change,
		   brant_bytes data)
{
	struct draft draft;
	int rc;

	if (self->is_durable)
		return persist_change(ctx, &change, data) == 0;
	rc = draft_begin(ctx, &draft, sizeof(change) + data.size);
	if (rc == 0) {
		draft_add(&draft, &change, sizeof(change));
		draft_add(&draft, data.data, data.size);
		rc = device_apply(ctx, self, (const void *)draft.begin, data.size);
		draft_end(ctx, &draft);
	}
	/* Its gateway then closes the connection, which is better than a silent gap. */
	if (rc < 0)
		brant_stop(ctx, brant_self(ctx));
	return rc == 0;
}

static void save_text(struct pen *pen, const char *text)
{
	uint8_t size = strlen(text);

	pen_write(pen, &size, sizeof(size));
	pen_write(pen, text, size);
}

static int load_text(struct reader *reader, brant_json *text)
{
	uint8_t size = 0;
	int rc = reader_read(reader, &size, sizeof(size));

	*text = (brant_json){ reader->at, size };
	return rc ?: reader_read(reader, NULL, size);
}

void device_save(struct pen *pen, const struct push_device *self)
{
	pen_write(pen, &self->facts, sizeof(self->facts));
	if (!self->facts.seat_count)
		return;
	save_text(pen, self->nsp);
	for (uint32_t i = 0; i < self->facts.seat_count; i++) {
		pen_write(pen, &self->seats[i].cursor, sizeof(self->seats[i].cursor));
		save_text(pen, self->seats[i].room);
	}
	pen_write(pen, self->questions, self->facts.question_count * sizeof(struct question));
	backlog_save(pen, &self->backlog);
}

int device_load(brant_ctx *ctx, void *state, uint32_t version, const void *data, size_t size)
{
	struct reader reader = { data, size };
	struct push_device *self = state;
	struct device_facts facts;
	brant_json text;
	int rc = reader_read(&reader, &facts, sizeof(facts));

	(void)version;
	if (rc < 0 || !facts.seat_count)
		return rc;
	if (facts.question_count > QUESTIONS_MAX || load_text(&reader, &text) < 0 ||
	    !is_name(text.text, text.size, BRANT_PUSH_NAMESPACE_MAX))
		return -EBADMSG;
	self->nsp = copy_text(ctx, text.text, text.size);
	rc = self->nsp ? 0 : -ENOBUFS;
	for (uint32_t i = 0; rc == 0 && i < facts.seat_count; i++) {
		uint64_t cursor;

		if (reader_read(&reader, &cursor, sizeof(cursor)) < 0 ||
		    load_text(&reader, &text) < 0 || text.size > BRANT_PUSH_ROOM_MAX)
			return -EBADMSG;
		rc = add_seat(ctx, self, text.text, text.size, cursor);
	}
	rc = rc
		     ?: reader_copy(ctx, &reader, &self->questions,
				    facts.question_count * sizeof(struct question));
	if (rc < 0)
		return rc;
	self->facts = facts;
	return backlog_load(ctx, &reader, &self->backlog);
}

void device_describe(brant_ctx *ctx, const struct push_device *self, brant_ref to)
{
	const struct device_facts *facts = &self->facts;
	const char *sid = brant_entity_id(ctx, NULL);
	char end[80];
	struct draft draft;
	size_t size;

	if (!facts->seat_count) {
		brant_tell(ctx, to, BRANT_JSON, "null", strlen("null"));
		return;
	}
	size = snprintf(end, sizeof(end), "],\"undelivered\":%llu,\"connected\":%s}",
			facts->is_attached ? 0ULL : self->backlog.counts.last - facts->left_at,
			facts->is_attached ? "true" : "false");
	size += strlen("{\"id\":,\"namespace\":,\"rooms\":[") + quoted_size(sid) +
		quoted_size(self->nsp);
	for (uint32_t i = 1; i < facts->seat_count; i++)
		size += quoted_size(self->seats[i].room) + (i > 1);
	if (draft_begin(ctx, &draft, size) < 0)
		return;
	draft_add_text(&draft, "{\"id\":");
	draft_add_quoted(&draft, sid);
	draft_add_text(&draft, ",\"namespace\":");
	draft_add_quoted(&draft, self->nsp);
	draft_add_text(&draft, ",\"rooms\":[");
	for (uint32_t i = 1; i < facts->seat_count; i++) {
		draft_add(&draft, ",", i > 1);
		draft_add_quoted(&draft, self->seats[i].room);
	}
	draft_add_text(&draft, end);
	draft_send(ctx, &draft, to, BRANT_JSON);
}
