/*
 * data list, get, update and delete. For the last three, an actor on the management thread makes
 * the requests. A get is answered by a RESULT, the value's rows and a RESULT. An update is answered
 * by the key's type; then each ITEM holds packed changes, and gets a RESULT.
 */
#include <errno.h>
#include <stdlib.h>

#include "actors/life/spawn.h"
#include "dataplane/error.h"
#include "mgmt/control/data_walk.h"
#include "mgmt/control/inquiry.h"
#include "mgmt/control/spelling.h"
#include "remoting/cluster/data/operator.h"
#include "remoting/cluster/data/types/crdt.h"

#define TYPE_PROCEED 0x280 /* From the management thread to a client's actor. */
#define CHANGES_MAX_BYTES MIB(1)

enum data_step {
	STEP_GET,
	STEP_WALK,
	STEP_DELETE,
	STEP_FIND_TYPE_HERE,
	STEP_FIND_TYPE,
	STEP_UPDATE,
};

struct session {
	struct connection *connection;
	brant_ref actor;
	enum data_step step;
	bool is_waiting; /* For its actor, or for that's request. */
	brant_data_request request;
	char key[BRANT_DATA_KEY_MAX + 1];
	char after[BRANT_DATA_ELEMENT_MAX];
	size_t after_size;
	uint64_t limit;
	brant_value value;
	struct data_walk walk;
	json_t *result; /* Of a get, until the walk ends. */
};

static void end_session(struct connection *connection);

static int read_spelt(const json_t *request, const char *name, char *bytes, size_t capacity)
{
	return spelling_read(text_at(request, name), bytes, capacity);
}

static void fail_for(struct connection *connection, brant_reason reason, const char *text)
{
	connection_fail(connection, brant_reason_name(reason) ?: "unknown_reason", "%s",
			text ?: brant_reason_text(reason) ?: "");
}

static void fail_to_send(struct connection *connection, int rc)
{
	fail_for(connection,
		 rc == -EMSGSIZE                   ? BRANT_REASON_TOO_LARGE
		 : rc == -EINVAL || rc == -EBADMSG ? BRANT_REASON_MALFORMED
		 : rc == -ESHUTDOWN                ? BRANT_REASON_SHUTDOWN
						   : BRANT_REASON_OVER_BUDGET,
		 NULL);
}

static int send_update(brant_ctx *ctx, struct connection *connection, brant_data_request *request)
{
	brant_change changes[BRANT_DATA_CHANGES_MAX];
	struct frame item;
	int rc;

	frame_peek(&connection->in, connection->frame_max_bytes, &item);
	rc = crdt_changes_unpack(item.data, item.size, changes);
	if (rc >= 0) {
		request->changes = changes;
		request->change_count = rc;
		rc = brant_data_update(ctx, request);
		request->changes = NULL;
	}
	frame_consume(&connection->in, &item);
	return rc;
}

static void proceed(brant_ctx *ctx, struct session *self)
{
	brant_data_request request = self->request;
	int rc;

	if (self->step == STEP_FIND_TYPE_HERE) {
		request.consistency = BRANT_LOCAL;
		request.replicas = 0;
	}
	rc = self->step == STEP_UPDATE   ? send_update(ctx, self->connection, &request)
	     : self->step == STEP_DELETE ? brant_data_delete(ctx, &request)
					 : brant_data_get(ctx, &request);
	if (rc < 0)
		fail_to_send(self->connection, rc);
}

static void take_failure(struct session *self, const struct brant_data_reply *reply)
{
	bool lacks_type = reply->reason == BRANT_REASON_NO_SUCH_KEY && self->step != STEP_GET;
	brant_error text;

	if (lacks_type && self->step == STEP_FIND_TYPE_HERE && self->request.consistency) {
		self->step = STEP_FIND_TYPE;
		return;
	}
	error_format(&text, "%.*s%s%s", (int)sizeof(reply->text),
		     *reply->text ? reply->text : brant_reason_text(reply->reason),
		     lacks_type ? "; to create it, put its type before the change" : "",
		     reply->is_applied ? "; the write is applied here, and will spread" : "");
	fail_for(self->connection, reply->reason, text.text);
}

static void begin_walk(struct session *self, const struct brant_data_reply *reply, json_t *result)
{
	brant_value value = brant_data_value(reply);
	static const char note[] = "the key also holds a value of another type; see data list";

	self->value = brant_value_keep(&value);
	self->result = result;
	self->step = STEP_WALK;
	if (data_type_is_collection(value.type))
		set_integer(result, "count", (json_int_t)brant_value_count(&value));
	connection_answer(self->connection, json_object());
	if (reply->has_other_types)
		connection_put(self->connection, FRAME_NOTE, note, strlen(note));
	data_walk_begin(&self->walk, self->connection, &self->value,
			(brant_bytes){ self->after_size ? self->after : NULL, self->after_size },
			self->limit);
}

static void end_walk(struct session *self)
{
	static const char note[] = "concurrent updates took a counter out of range, so it shows "
				   "the nearest number that fits";

	json_object_set_new(self->result, "next",
			    self->walk.has_more ? json_spelling(self->walk.levels[0].last)
						: json_null());
	if (self->walk.has_overflowed) {
		json_object_set_new(self->result, "overflowed", json_true());
		connection_put(self->connection, FRAME_NOTE, note, strlen(note));
	}
	connection_answer(self->connection, json_incref(self->result));
	connection_finish(self->connection);
}

static void take_success(struct session *self, const struct brant_data_reply *reply)
{
	json_t *result = json_pack("{s:s*, s:i}", "type", brant_data_type_name(reply->type),
				   "replicas", reply->replicas);

	if (self->step == STEP_GET) {
		begin_walk(self, reply, result);
		return;
	}
	connection_answer(self->connection, result);
	if (self->step == STEP_DELETE)
		connection_finish(self->connection);
	self->request.type = self->request.type ?: reply->type;
	self->step = STEP_UPDATE;
}

/* The actor's state is its connection, which may have a later client by now. */
static struct session *session_of(brant_ctx *ctx, struct connection *const *connection)
{
	struct session *self = (*connection)->state;

	if (self && (*connection)->command->end == end_session && !(*connection)->is_finished &&
	    brant_ref_equal(self->actor, brant_self(ctx)))
		return self;
	return NULL;
}

static void client_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_data_reply *reply = BRANT_AS(msg, brant_data_reply);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	struct session *self = session_of(ctx, state);

	if (!self)
		return;
	connection_wake(self->connection);
	if (brant_tag(ctx))
		self->is_waiting = false;
	if (brant_tag(ctx) && reply)
		(reply->reason ? take_failure : take_success)(self, reply);
	else if (failed)
		fail_for(self->connection, failed->reason, NULL);
	else if (msg->type == TYPE_PROCEED)
		proceed(ctx, self);
	else
		brant_unhandled(ctx);
}

static const brant_actor_type client_actor = { .name = "control_data",
					       .state_size = sizeof(struct connection *),
					       .receive = client_receive };

static void interrupt_session(struct connection *connection)
{
	if (!connection->is_finished)
		fail_for(connection, BRANT_REASON_SHUTDOWN, NULL);
}

static void advance_session(struct connection *connection)
{
	struct session *self = connection->state;
	struct frame item;

	if (self->step == STEP_WALK) {
		if (data_walk_on(&self->walk, connection))
			end_walk(self);
	} else if (place_incarnation(self->actor.place) !=
		   system_incarnation(connection->node->system)) {
		interrupt_session(connection);
	} else if (!self->is_waiting && bytes_size(&connection->out) < WIRE_BUFFER_BYTES &&
		   (self->step != STEP_UPDATE ||
		    frame_peek(&connection->in, connection->frame_max_bytes, &item) > 0)) {
		int rc = brant_tell(connection->ctx, self->actor, TYPE_PROCEED, NULL, 0);

		self->is_waiting = true;
		if (rc < 0)
			fail_to_send(connection, rc);
	}
}

static void end_session(struct connection *connection)
{
	struct session *self = connection->state;

	brant_stop(connection->ctx, self->actor);
	brant_value_release(&self->value);
	json_decref(self->result);
	free(self);
}

static int open_session(struct session *self, const json_t *request)
{
	int after_size = read_spelt(request, "after", self->after, sizeof(self->after));

	if (read_spelt(request, "key", self->key, BRANT_DATA_KEY_MAX) <= 0 || after_size < 0)
		return -EINVAL;
	self->after_size = after_size;
	self->limit = integer_at(request, "limit");
	self->request = (brant_data_request){ .key = self->key,
					      .type = integer_at(request, "type"),
					      .consistency = integer_at(request, "consistency"),
					      .replicas = integer_at(request, "replicas"),
					      .timeout_ns = integer_at(request, "timeout_ns"),
					      .tag = 1 };
	return spawn_actor(host_of(self->connection->ctx), &client_actor,
			   &(brant_spawn_options){ .state = &self->connection,
						   .placement = BRANT_PLACE_HERE,
						   .is_system = true },
			   NULL, &self->actor);
}

static void start_session(struct connection *connection, const json_t *request, enum data_step step)
{
	struct session *self = calloc(1, sizeof(*self));
	int rc = -ENOMEM;

	if (self) {
		self->connection = connection;
		self->step = step;
		rc = open_session(self, request);
	}
	if (rc < 0) {
		free(self);
		fail_to_send(connection, rc);
		return;
	}
	connection->state = self;
	connection->frame_max_bytes = CHANGES_MAX_BYTES;
	if (step == STEP_UPDATE)
		connection_answer(connection, json_object());
}

static void start_get(struct connection *connection, const json_t *request)
{
	start_session(connection, request, STEP_GET);
}

static void start_update(struct connection *connection, const json_t *request)
{
	start_session(connection, request,
		      integer_at(request, "type") ? STEP_UPDATE : STEP_FIND_TYPE_HERE);
}

static void start_delete(struct connection *connection, const json_t *request)
{
	start_session(connection, request, STEP_DELETE);
}

static json_t *describe_key(const struct data_row *row)
{
	return json_pack("{s:o, s:s?, s:o, s:I, s:i, s:i, s:b, s:b}", "key",
			 json_spelling(brant_text(row->key)), "type",
			 brant_data_type_name(row->type), "count",
			 data_type_is_collection(row->type) ? json_integer((json_int_t)row->count)
							    : json_null(),
			 "bytes", (json_int_t)row->bytes, "writers", row->writers, "subscribers",
			 row->subscribers, "durable", row->is_durable, "deleted", row->is_deleted);
}

static bool read_listing(struct inquiry *inquiry, const brant_msg *msg)
{
	const struct brant_data_listing *listing = BRANT_AS(msg, brant_data_listing);
	size_t count = listing ? (msg->size - sizeof(*listing)) / sizeof(listing->rows[0]) : 0;
	json_t *keys;

	if (!listing || listing->is_loading) {
		error_format(&inquiry->why_late,
			     "the durable keys have not been read from the journal; see the log");
		return false;
	}
	keys = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(keys, describe_key(&listing->rows[i]));
	return inquiry_answer(
		inquiry, json_pack("{s:o, s:o?}", "keys", keys, "next",
				   listing->has_more && count
					   ? json_spelling(brant_text(listing->rows[count - 1].key))
					   : NULL));
}

static void start_list(struct connection *connection, const json_t *request)
{
	struct brant_data_list list = { MIN(integer_at(request, "limit"), DATA_LIST_ROWS_MAX), "" };
	struct inquiry plan = { .connection = connection,
				.read = read_listing,
				.path = REPLICATOR_PATH,
				.type = BRANT_ID(brant_data_list),
				.size = sizeof(list) };
	int rc = read_spelt(request, "after", list.after, BRANT_DATA_KEY_MAX) < 0
			 ? -EINVAL
			 : brant_data_start(connection->ctx);

	memcpy(plan.body, &list, sizeof(list));
	if (rc < 0)
		fail_to_send(connection, rc);
	else
		inquiry_start(&plan, request);
}

const struct command data_commands[] = {
	{ "data list", start_list, inquiry_advance, inquiry_interrupt, inquiry_end },
	{ "data get", start_get, advance_session, interrupt_session, end_session },
	{ "data update", start_update, advance_session, interrupt_session, end_session },
	{ "data delete", start_delete, advance_session, interrupt_session, end_session },
	{ 0 },
};
