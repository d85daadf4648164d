/* Events on their way to business logic: making one, finding who gets it, and reading it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include <brant/topic_streams.h>

#include "compose.h"

#define EVENT_TOPICS "push.events"
/* A handler is in the one group of two topics: the cluster's, and its own node's. */
#define HANDLERS "handlers"

/* The data is the namespace and the name, each with a NUL, and then the body. */
struct report_head {
	brant_ref gateway;
	uint64_t link;
	uint64_t ack_id;
	uint64_t tag;
	char sid[BRANT_PUSH_ID_SIZE];
	uint32_t name_size;
	uint32_t json_size;
	int32_t error;
	uint8_t kind;
	uint8_t nsp_size;
	uint8_t attachment_count;
	uint8_t wants_ack;
	uint8_t is_recovered;
	uint8_t is_recoverable;
	uint8_t reserved[2];
};
_Static_assert(sizeof(struct report_head) == sizeof(struct brant_push_message), "one layout");

static bool has_auth(brant_push_kind kind)
{
	return kind == BRANT_PUSH_KNOCK || kind == BRANT_PUSH_CONNECT;
}

/* Write the first element as the name, and the others as an array. @return The name's size. */
static size_t add_event(struct draft *draft, brant_json array)
{
	const char *rest, *end = array.text + array.size;
	brant_json_item first = { 0 };
	ptrdiff_t size;

	brant_json_next(array, &first);
	size = brant_json_string(first.value, draft->at, first.value.size);
	if (size < 0) {
		size = (ptrdiff_t)first.value.size;
		memcpy(draft->at, first.value.text, size);
	}
	draft->at += size;
	draft_add(draft, "\0[", 2);
	rest = first.value.text + first.value.size;
	while (*rest != ',' && *rest != ']')
		rest++;
	rest += *rest == ',';
	draft_add(draft, rest, end - rest);
	return size;
}

static size_t add_other(struct draft *draft, const struct push_report *report, const char *reason)
{
	brant_json json = report->json;

	draft_add(draft, reason, strlen(reason) + 1);
	if (has_auth(report->kind)) {
		draft_add(draft, "[", 1);
		draft_add(draft, json.size ? json.text : "{}", json.size ?: 2);
		draft_add(draft, "]", 1);
	} else {
		draft_add(draft, json.size ? json.text : "[]", json.size ?: 2);
	}
	return strlen(reason);
}

static int compose(brant_ctx *ctx, struct draft *draft, const struct push_report *report)
{
	const char *reason = report->reason ?: "", *name;
	size_t nsp_size = strlen(report->nsp);
	struct report_head *head;

	if (report->attachment_count > BRANT_PUSH_ATTACHMENTS_MAX)
		return -E2BIG;
	if (draft_begin(ctx, draft,
			sizeof(*head) + nsp_size + strlen(reason) + report->json.size + 8 +
				attachments_size(report->attachments, report->attachment_count)) <
	    0)
		return -ENOBUFS;
	head = (struct report_head *)draft->at;
	*head = (struct report_head){ .gateway = brant_self(ctx),
				      .link = report->link,
				      .ack_id = report->ack_id,
				      .tag = report->tag,
				      .error = report->error,
				      .kind = report->kind,
				      .nsp_size = nsp_size,
				      .attachment_count = report->attachment_count,
				      .wants_ack = report->wants_ack,
				      .is_recovered = report->is_recovered,
				      .is_recoverable = report->is_recoverable };
	memcpy(head->sid, report->sid, strnlen(report->sid, BRANT_PUSH_ID_SIZE));
	draft->at += sizeof(*head);
	draft_add(draft, report->nsp, nsp_size + 1);
	name = draft->at;
	head->name_size = report->kind == BRANT_PUSH_EVENT ? add_event(draft, report->json)
							   : add_other(draft, report, reason);
	head->json_size = draft->at - name - head->name_size - 1;
	draft_add_attachments(draft, report->attachments, report->attachment_count);
	return 0;
}

static bool read_event(const struct report_head *head, size_t size, brant_push_event *event)
{
	const char *nsp = (const char *)(head + 1), *name, *json;
	size_t names_size;

	if (size < sizeof(*head))
		return false;
	size -= sizeof(*head);
	names_size = (size_t)head->nsp_size + head->name_size + 2;
	if (size < names_size || head->json_size < 2)
		return false;
	name = nsp + head->nsp_size + 1;
	json = nsp + names_size;
	if (name[-1] || json[-1] ||
	    !push_body_read((struct push_body){ head->json_size, head->attachment_count }, json,
			    size - names_size, event->attachments))
		return false;
	event->kind = head->kind;
	event->error = head->error;
	event->tag = head->tag;
	*(char *)mempcpy(event->device, head->sid, sizeof(head->sid)) = '\0';
	event->wants_ack = head->wants_ack;
	event->is_recovered = head->is_recovered;
	event->is_recoverable = head->is_recoverable;
	memcpy(event->route, head, sizeof(event->route));
	event->nsp = nsp;
	event->name = name;
	event->name_size = head->name_size;
	event->arguments = (brant_json){ json, head->json_size };
	event->auth = has_auth(event->kind) ? (brant_json){ json + 1, head->json_size - 2 }
					    : (brant_json){ 0 };
	event->attachment_count = head->attachment_count;
	return true;
}

bool brant_push_read_sized(const void *data, size_t size, brant_push_event *event,
			   size_t event_size)
{
	brant_push_event whole;

	if (!data || !event)
		return false;
	if (event_size >= sizeof(*event)) {
		memset(event + 1, 0, event_size - sizeof(*event));
		return read_event(data, size, event);
	}
	/* The caller was built before the struct grew. */
	if (!read_event(data, size, &whole))
		return false;
	memcpy(event, &whole, event_size);
	return true;
}

static const char *event_topic(const char *nsp, char *topic)
{
	stpcpy(stpcpy(topic, EVENT_TOPICS), nsp);
	return topic;
}

int brant_push_topic(const char *nsp, char topic[BRANT_PUSH_TOPIC_SIZE])
{
	int rc = check_namespace(nsp);

	if (rc == 0)
		event_topic(nsp, topic);
	return rc;
}

brant_flow brant_source_push(brant_graph *graph, const char *nsp)
{
	char topic[BRANT_PUSH_TOPIC_SIZE] = "";
	int rc = brant_push_topic(nsp, topic);

	if (rc < 0)
		brant_graph_fail(graph, rc,
				 "the push source needs a namespace: a '/', and up to %d bytes of "
				 "UTF-8 in all, with no comma",
				 BRANT_PUSH_NAMESPACE_MAX);
	return brant_source_topic(graph, topic);
}

static const char *handler_topic(brant_ctx *ctx, const char *nsp, bool is_near,
				 char topic[BRANT_TOPIC_NAME_MAX + 1])
{
	if (is_near)
		snprintf(topic, BRANT_TOPIC_NAME_MAX + 1, "push.handlers.%" PRIx64 "%s",
			 sessions_of(ctx)->node, nsp);
	else
		snprintf(topic, BRANT_TOPIC_NAME_MAX + 1, "push.handlers%s", nsp);
	return topic;
}

int brant_push_handle(brant_ctx *ctx, const char *nsp)
{
	const struct push_sessions *sessions = sessions_of(ctx);
	char topic[BRANT_TOPIC_NAME_MAX + 1];
	brant_subscription subscription = { .topic = topic, .group = HANDLERS, .is_quiet = true };
	int rc = check_namespace(nsp);

	if (rc == 0 && (!sessions || !sessions->is_started))
		rc = -ENODEV;
	for (int is_near = 0; rc == 0 && is_near < 2; is_near++) {
		handler_topic(ctx, nsp, is_near, topic);
		rc = brant_topic_subscribe(ctx, &subscription);
	}
	return rc;
}

static int offer(brant_ctx *ctx, const char *nsp, const brant_letter *letter)
{
	char topic[BRANT_TOPIC_NAME_MAX + 1];

	for (int is_near = 1; is_near >= 0; is_near--)
		if (brant_topic_has_members(ctx, handler_topic(ctx, nsp, is_near, topic), HANDLERS))
			return brant_topic_send(ctx, BRANT_TO_EACH_GROUP, topic, letter);
	return -ENOENT;
}

/* With nobody as the @p handler, any will do. */
static int dispatch(brant_ctx *ctx, brant_ref handler, const struct push_report *report)
{
	char topic[BRANT_PUSH_TOPIC_SIZE];
	brant_letter letter;
	struct draft draft;
	int rc = compose(ctx, &draft, report);
	bool is_published = report->kind != BRANT_PUSH_KNOCK && report->kind != BRANT_PUSH_OUTCOME;

	if (rc < 0)
		return rc;
	if (is_published && brant_topic_has_subscribers(ctx, event_topic(report->nsp, topic))) {
		letter = draft_letter(&draft, BRANT_ID(brant_push_message));
		brant_topic_publish(ctx, topic, &letter);
	}
	if (!brant_is_nobody(handler))
		return draft_send(ctx, &draft, handler, BRANT_ID(brant_push_message));
	letter = draft_letter(&draft, BRANT_ID(brant_push_message));
	rc = offer(ctx, report->nsp, &letter);
	draft_end(ctx, &draft);
	return rc;
}

int push_knock(brant_ctx *ctx, const struct push_report *report)
{
	return check_namespace(report->nsp) < 0 ? -ENOENT : dispatch(ctx, BRANT_NOBODY, report);
}

int push_report(brant_ctx *ctx, brant_ref handler, const struct push_report *report)
{
	if (strnlen(report->nsp, BRANT_PUSH_NAMESPACE_MAX + 1) > BRANT_PUSH_NAMESPACE_MAX)
		return -ENAMETOOLONG;
	return dispatch(ctx, handler, report);
}
