#include "mgmt/brantctl/story.h"

#include <stdlib.h>
#include <string.h>

#include "actors/trace/event.h"
#include "dataplane/clock.h"
#include "dataplane/util.h"

/* Sums of a few such times cannot overflow. */
#define TIME_MAX_NS (INT64_MAX / 3)

void story_open(struct story *story)
{
	*story = (struct story){ json_object(), json_object(), json_object(), json_array() };
}

void story_close(struct story *story)
{
	json_decref(story->nodes);
	json_decref(story->names);
	json_decref(story->messages);
	json_decref(story->roots);
}

static json_t *message_with(struct story *story, const char *mark)
{
	if (!json_object_get(story->messages, mark))
		json_object_set_new(story->messages, mark,
				    json_pack("{s:[], s:[]}", "events", "effects"));
	return json_object_get(story->messages, mark);
}

static void add_event(struct story *story, json_t *event)
{
	json_t *message = message_with(story, text_at(event, "mark"));
	const json_t *description = json_object_get(event, "message");
	const char *cause = text_at(description, "cause");

	json_array_append(json_object_get(message, "events"), event);
	if (!description || json_object_get(message, "first"))
		return;
	json_object_set(message, "first", event);
	if (*cause)
		json_array_append(json_object_get(message_with(story, cause), "effects"),
				  json_object_get(event, "mark"));
	else
		json_array_append(story->roots, json_object_get(event, "mark"));
}

size_t story_add(struct story *story, const char *node, json_t *answer)
{
	json_t *state, *event;
	size_t i, count = 0;

	if (!json_object_get(story->nodes, node))
		json_object_set_new(story->nodes, node, json_object());
	state = json_object_get(story->nodes, node);
	json_object_set_new(story->names, text_at(answer, "incarnation"), json_string(node));
	json_object_set(state, "now_ns", json_object_get(answer, "now_ns"));
	json_array_foreach(json_object_get(answer, "events"), i, event) {
		if (integer_at(event, "offset") <= integer_at(state, "offset"))
			continue;
		json_object_set(state, "offset", json_object_get(event, "offset"));
		json_object_set_new(event, "node", json_string(node));
		add_event(story, event);
		count++;
	}
	return count;
}

static bool is_step(const json_t *event, const char *step)
{
	return !strcmp(text_at(event, "step"), step);
}

static json_int_t shift_of(const struct story *story, const char *node)
{
	return integer_at(json_object_get(story->nodes, node), "shift_ns");
}

static json_int_t aligned_ns(const struct story *story, const char *node, json_int_t time_ns)
{
	return MIN(MAX(time_ns, 0), TIME_MAX_NS) + shift_of(story, node);
}

static json_int_t time_of(const struct story *story, const json_t *event)
{
	return aligned_ns(story, text_at(event, "node"), integer_at(event, "time_ns"));
}

/* A node that takes no part in the trace is known only by its incarnation. */
static const char *peer_of(const struct story *story, const json_t *event)
{
	const char *incarnation = text_at(event, "peer");

	return *incarnation ? json_string_value(json_object_get(story->names, incarnation))
				      ?: incarnation
			    : "";
}

static const json_t *find_crossing(const struct story *story, const json_t *events,
				   const char *step, const char *node, const char *peer)
{
	const json_t *event;
	size_t i;

	json_array_foreach(events, i, event)
		if (is_step(event, step) && !strcmp(text_at(event, "node"), node) &&
		    !strcmp(peer_of(story, event), peer))
			return event;
	return NULL;
}

static void set_shift(struct story *story, const char *node, json_int_t shift_ns)
{
	json_object_set_new(json_object_get(story->nodes, node), "shift_ns",
			    json_integer(MIN(MAX(shift_ns, -TIME_MAX_NS), TIME_MAX_NS)));
}

/* @return Whether a clock had to move. */
static bool put_after(struct story *story, const json_t *cause, const json_t *effect)
{
	const char *node = text_at(effect, "node");

	if (!cause || !effect || time_of(story, effect) > time_of(story, cause))
		return false;
	set_shift(story, node,
		  time_of(story, cause) + 1 - (time_of(story, effect) - shift_of(story, node)));
	return true;
}

/* A message is received after it is transmitted, and acknowledged after that. */
static bool order_crossings(struct story *story, const json_t *events)
{
	bool has_moved = false;
	const json_t *event;
	size_t i;

	json_array_foreach(events, i, event) {
		const char *to = text_at(event, "node"), *from = peer_of(story, event);

		if (!is_step(event, "received") ||
		    event != find_crossing(story, events, "received", to, from))
			continue;
		has_moved |= put_after(story, find_crossing(story, events, "transmitted", from, to),
				       event);
		has_moved |= put_after(story, event,
				       find_crossing(story, events, "acknowledged", from, to));
	}
	return has_moved;
}

/* Set each node's `shift_ns`: what must be added to its clock for causes to precede effects. */
static void story_align_clocks(struct story *story)
{
	bool has_moved = true;
	json_int_t home_ns;
	const char *key;
	json_t *value;

	json_object_foreach(story->nodes, key, value)
		set_shift(story, key, 0);
	/* A shift spreads by at least one node in each round. */
	for (size_t round = 0; has_moved && round < json_object_size(story->nodes); round++) {
		has_moved = false;
		json_object_foreach(story->messages, key, value)
			has_moved |= order_crossings(story, json_object_get(value, "events"));
	}
	home_ns = integer_at(json_object_iter_value(json_object_iter(story->nodes)), "shift_ns");
	json_object_foreach(story->nodes, key, value)
		set_shift(story, key, shift_of(story, key) - home_ns);
}

struct timed {
	json_int_t time_ns;
	size_t index;
	json_t *value;
};

static int compare_timed(const void *left, const void *right)
{
	const struct timed *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->index < b->index ? -1 : 1;
}

/* Events, or the marks of messages, in the order of their times. @return A new array. */
static json_t *sorted(const struct story *story, const json_t *values)
{
	struct timed *list = calloc(json_array_size(values) + 1, sizeof(*list));
	json_t *result = json_array(), *value;
	size_t i;

	if (!list)
		return result;
	json_array_foreach(values, i, value) {
		const json_t *message = json_object_get(story->messages, json_string_value(value));

		list[i] =
			(struct timed){ time_of(story, json_object_get(message, "first") ?: value),
					i, value };
	}
	qsort(list, json_array_size(values), sizeof(*list), compare_timed);
	for (i = 0; i < json_array_size(values); i++)
		json_array_append(result, list[i].value);
	free(list);
	return result;
}

struct telling {
	const struct story *story;
	json_int_t began_ns; /* Of the trace that is being told. */
	bool is_settled;
};

static json_t *tell_step(const struct telling *telling, const json_t *event)
{
	const char *peer = peer_of(telling->story, event);

	return json_pack("{s:I, s:s, s:I, s:s, s:O*, s:s*, s:O*, s:O*, s:O*}", "at_ns",
			 (json_int_t)((uint64_t)time_of(telling->story, event) - telling->began_ns),
			 "node", text_at(event, "node"), "worker_number",
			 integer_at(event, "worker"), "step", text_at(event, "step"), "actor",
			 json_object_get(event, "actor"), "peer", *peer ? peer : NULL,
			 "peer_worker_number", json_object_get(event, "peer_worker"), "reason",
			 json_object_get(event, "reason"), "text", json_object_get(event, "text"));
}

/* What a message's events add up to. */
struct summary {
	const json_t *end;    /* The event that is its fate. */
	const json_t *place;  /* The last that says where it is. */
	const json_t *answer; /* If that is a transmission: what the sender learnt of it. */
	const json_t *receiver;
	int open_asks;
	bool is_cut;
};

static bool is_among(const json_t *event, const char *const *steps)
{
	while (*steps && !is_step(event, *steps))
		steps++;
	return *steps;
}

#define IS_AMONG(event, ...) is_among(event, (const char *const[]){ __VA_ARGS__, NULL })

static void summarise(struct summary *summary, const json_t *event)
{
	if (json_object_get(event, "actor") && !is_step(event, "sent"))
		summary->receiver = event;
	if (IS_AMONG(event, "handled", "dead_letter", "refused", "copied", "moved")) {
		summary->end = event;
	} else if (IS_AMONG(event, "acknowledged", "unconfirmed")) {
		if (is_step(summary->place, "transmitted") &&
		    !strcmp(text_at(summary->place, "node"), text_at(event, "node")))
			summary->answer = event;
	} else if (IS_AMONG(event, "asked", "ask_ended")) {
		summary->open_asks += is_step(event, "asked") ? 1 : -1;
	} else if (is_step(event, "cut")) {
		summary->is_cut = true;
	} else if (!is_step(event, "failed")) {
		summary->place = event;
		summary->answer = NULL;
	}
}

static const char *fate_of(const struct summary *summary)
{
	if (summary->end)
		return text_at(summary->end, "step");
	if (summary->answer)
		return is_step(summary->answer, "unconfirmed") ? "unconfirmed" : "transmitted";
	return "in_flight";
}

static json_t *tell_wait(const struct telling *telling, const json_t *event)
{
	const struct story *story = telling->story;
	const char *node = text_at(event, "node");
	json_int_t now_ns = integer_at(json_object_get(story->nodes, node), "now_ns");
	json_t *step = tell_step(telling, event);

	set_integer(step, "for_ns",
		    MAX(aligned_ns(story, node, now_ns) - time_of(story, event), 0));
	return step;
}

static json_t *tell_address(const json_t *description, const json_t *receiver)
{
	if (json_object_get(description, "path") || !receiver)
		return json_incref(json_object_get(description, "path")
					   ?: json_object_get(description, "ref"));
	return json_sprintf("brant://%s%s", text_at(receiver, "node"), text_at(receiver, "actor"));
}

static json_t *tell_message(struct telling *telling, const json_t *mark, unsigned depth)
{
	const json_t *message = json_object_get(telling->story->messages, json_string_value(mark));
	const json_t *description = json_object_get(json_object_get(message, "first"), "message");
	json_t *events = sorted(telling->story, json_object_get(message, "events"));
	json_t *marks = sorted(telling->story, json_object_get(message, "effects"));
	json_t *steps = json_array(), *effects = json_array(), *told, *value;
	struct summary summary = { 0 };
	bool waits;
	size_t i;

	json_array_foreach(events, i, value) {
		summarise(&summary, value);
		if (!IS_AMONG(value, "cut", "asked", "ask_ended"))
			json_array_append_new(steps, tell_step(telling, value));
	}
	json_array_foreach(depth < TRACE_DEPTH_MAX ? marks : NULL, i, value)
		json_array_append_new(effects, tell_message(telling, value, depth + 1));
	waits = !summary.end && !summary.answer;
	telling->is_settled &= !waits && summary.open_asks <= 0;
	told = json_pack("{s:s, s:I, s:O?, s:o?, s:s, s:O?, s:o?, s:b, s:b, s:o, s:o}", "type",
			 text_at(description, "type"), "size_bytes",
			 integer_at(description, "size"), "payload",
			 json_object_get(description, "payload"), "to",
			 tell_address(description, summary.receiver), "fate", fate_of(&summary),
			 "reason", json_object_get(summary.end, "reason"), "waits",
			 waits ? tell_wait(telling, summary.place) : NULL, "awaits_reply",
			 summary.open_asks > 0, "has_more_effects", summary.is_cut, "steps", steps,
			 "effects", effects);
	json_decref(events);
	json_decref(marks);
	return told;
}

static json_t *json_moment(json_int_t time_ns)
{
	struct timespec time = timespec_of(MAX(time_ns, 0));
	char text[sizeof("2000-01-01T00:00:00")] = "";
	struct tm date;

	if (gmtime_r(&time.tv_sec, &date))
		strftime(text, sizeof(text), "%FT%T", &date);
	return json_sprintf("%s.%06ldZ", text, time.tv_nsec / 1000);
}

json_t *story_tell(struct story *story, size_t count, bool *is_settled)
{
	struct telling telling = { .story = story, .is_settled = true };
	json_t *traces = json_array(), *roots;

	story_align_clocks(story);
	roots = sorted(story, story->roots);
	for (size_t i = 0; i < MIN(count, json_array_size(roots)); i++) {
		const json_t *mark = json_array_get(roots, i);
		const json_t *root = json_object_get(story->messages, json_string_value(mark));
		json_t *trace;

		telling.began_ns = time_of(story, json_object_get(root, "first"));
		trace = json_pack("{s:o}", "time", json_moment(telling.began_ns));
		json_object_update_new(trace, tell_message(&telling, mark, 0));
		json_array_append_new(traces, trace);
	}
	json_decref(roots);
	*is_settled = telling.is_settled;
	return traces;
}
