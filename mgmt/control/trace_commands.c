/*
 * The topic `trace`. brantctl opens a session on every node, starts them once all are open, polls
 * them for their events, and closes them. The question's "do" says which.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/trace/match.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/utf8.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/control/command.h"

#define PAGE_BYTES KIB(32) /* Of the log, for one answer: a millisecond or two of work. */
#define SHOWN_BYTES 256    /* Of a payload or a path. */

#define STEP_ROW(id, name, value) { name, value },
static const struct {
	const char *name;
	enum trace_value value;
} steps[] = { TRACE_STEPS(STEP_ROW) };

/* Cut short with "...", and with '?' for each byte that JSON cannot hold. */
static json_t *json_excerpt(brant_bytes bytes)
{
	char text[SHOWN_BYTES + sizeof("....") + sizeof("...")];
	const char *from = bytes.data;
	size_t at = 0;

	while (at < MIN(bytes.size, SHOWN_BYTES)) {
		uint32_t code;
		size_t length = from[at] ? utf8_decode(from + at, bytes.size - at, &code) : 0;

		memcpy(text + at, length ? from + at : "?", length ?: 1);
		at += length ?: 1;
	}
	snprintf(text + at, sizeof(text) - at, "%s", at < bytes.size ? "..." : "");
	return json_string(text);
}

static json_t *json_mark(uint64_t mark)
{
	return json_sprintf("%" PRIx64, mark);
}

static json_t *json_ref(brant_ref ref)
{
	return json_sprintf("%016" PRIx64 "-%016" PRIx64, ref.place, ref.cell);
}

static json_t *json_payload(const brant_message_type *type, brant_bytes payload)
{
	json_t *shown;
	brant_error error;
	size_t size;
	char *text;

	if (!type || !payload.data ||
	    payload_to_json(type, payload.data, payload.size, &text, &size, &error) < 0)
		return json_null();
	shown = json_excerpt((brant_bytes){ text, size });
	free(text);
	return shown;
}

static json_t *describe_message(brant_node *node, const struct trace_event *event)
{
	const brant_message_type *type = type_by_id(system_types(node->system), event->type);

	return json_pack("{s:o*, s:o, s:I, s:o, s:o*, s:o*}", "cause",
			 event->value ? json_mark(event->value) : NULL, "type",
			 type ? json_string(type->name) : json_sprintf("0x%x", event->type), "size",
			 (json_int_t)event->size, "payload", json_payload(type, event->payload),
			 "path", event->text.data ? json_excerpt(event->text) : NULL, "ref",
			 event->to.cell ? json_ref(event->to) : NULL);
}

static json_t *describe_event(brant_node *node, const struct trace_event *event, size_t offset)
{
	enum trace_value value = steps[event->step].value;
	json_t *row =
		json_pack("{s:I, s:o, s:I, s:s, s:i, s:o*}", "offset", (json_int_t)offset, "mark",
			  json_mark(event->mark), "time_ns", (json_int_t)event->time_ns, "step",
			  steps[event->step].name, "worker", event->worker, "actor",
			  event->actor.size ? json_excerpt(event->actor) : NULL);

	if (value == TRACE_CAUSE)
		json_object_set_new(row, "message", describe_message(node, event));
	else if (event->text.data)
		json_object_set_new(row, "text", json_excerpt(event->text));
	if (value == TRACE_REASON)
		json_object_set_new(row, "reason", json_string(brant_reason_name(event->value)));
	if (value == TRACE_PLACE && event->value) {
		json_object_set_new(row, "peer", json_incarnation(place_incarnation(event->value)));
		set_integer(row, "peer_worker", place_worker(event->value));
	}
	return row;
}

static json_t *problem(const char *word)
{
	return json_pack("{s:s}", "problem", word);
}

static json_t *open_session(brant_node *node, struct host *host, const json_t *question)
{
	const char *type_name = json_string_value(json_object_get(question, "type"));
	const brant_message_type *type =
		type_name ? type_by_name(system_types(node->system), type_name) : NULL;
	int rc = trace_session_open(host, integer_at(question, "id"),
				    json_string_value(json_object_get(question, "target")));
	struct trace_session *session =
		rc == 0 ? trace_session_find(host, integer_at(question, "id")) : NULL;
	bool is_here;
	brant_ref ref;

	if (!session)
		return problem(rc == -EBUSY ? "busy" : rc == -EINVAL ? "bad_path" : "no_memory");
	is_here = trace_resolve_target(node->system, session, &ref);
	trace_session_release(session);
	return json_pack("{s:o, s:I, s:o*}", "incarnation",
			 json_incarnation(system_incarnation(node->system)), "type",
			 (json_int_t)(type ? type->id : 0), "ref", is_here ? json_ref(ref) : NULL);
}

static void start_session(brant_node *node, struct trace_session *session, const json_t *question)
{
	brant_ref refs[TRACE_REFS_MAX];
	unsigned count = trace_resolve_target(node->system, session, refs);
	const json_t *given;
	size_t i;

	json_array_foreach(json_object_get(question, "refs"), i, given) {
		char *end;

		if (count == TRACE_REFS_MAX)
			break;
		refs[count].place = strtoull(json_string_value(given) ?: "", &end, 16);
		refs[count++].cell = *end == '-' ? strtoull(end + 1, NULL, 16) : 0;
	}
	trace_session_start(session, integer_at(question, "count"), integer_at(question, "type"),
			    refs, count);
}

/* Whether the question names this node among those whose last answer never arrived. */
static bool must_repeat(const json_t *question, const json_t *incarnation)
{
	const json_t *named;
	size_t i;

	json_array_foreach(json_object_get(question, "repeat"), i, named)
		if (json_equal(named, incarnation))
			return true;
	return false;
}

static json_t *read_page(brant_node *node, struct host *host, struct trace_session *session,
			 const json_t *question)
{
	json_t *incarnation = json_incarnation(system_incarnation(node->system));
	json_t *events = json_array();
	struct trace_event event;
	size_t cursor;

	if (!must_repeat(question, incarnation))
		session->page_offset = session->next_page_offset;
	cursor = session->page_offset;
	while (cursor - session->page_offset < PAGE_BYTES &&
	       trace_session_read(session, &cursor, &event))
		json_array_append_new(events, describe_event(node, &event, cursor));
	session->next_page_offset = cursor;
	return json_pack("{s:o, s:o, s:b, s:I, s:I, s:b}", "incarnation", incarnation, "events",
			 events, "has_more", cursor - session->page_offset >= PAGE_BYTES, "now_ns",
			 (json_int_t)(session->epoch_ns + host_clock_ns(host)), "dropped",
			 (json_int_t)session->dropped, "is_crowded",
			 trace_session_is_crowded(session));
}

json_t *answer_trace(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	const char *verb = text_at(question, "do");
	struct host *host = host_of(ctx);
	struct trace_session *session;
	json_t *answer;

	if (!strcmp(verb, "open"))
		return open_session(node, host, question);
	session = trace_session_find(host, integer_at(question, "id"));
	if (!session)
		return problem("not_tracing");
	if (!strcmp(verb, "start"))
		start_session(node, session, question);
	if (flag_at(question, "has_enough"))
		trace_session_stop_hunting(session);
	if (!strcmp(verb, "close"))
		trace_session_end(node->system, session);
	answer = strcmp(verb, "poll") ? json_object() : read_page(node, host, session, question);
	trace_session_release(session);
	return answer;
}
