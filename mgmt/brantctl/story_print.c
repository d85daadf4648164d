/* Traces for people: a line for each step, with the messages that one causes indented below it. */
#include <stdarg.h>
#include <string.h>

#include "dataplane/util.h"
#include "mgmt/brantctl/story.h"
#include "mgmt/config/text.h"

#define TIME_WIDTH 11
#define INDENT_WIDTH 4
#define WORDS_BYTES 1024

/* A step's words are followed by one of its members, if it has that, and are otherwise `bare`. */
static const struct wording {
	const char *step;
	const char *words;
	const char *member;
	const char *bare;
} wordings[] = {
	{ "sent", "sent by ", "actor", "sent" },
	{ "seen", .bare = "first seen" },
	{ "held", .bare = "held until its sender's events are durable" },
	{ "parked", .bare = "parked until its shard or entity is ready" },
	{ "posted", "in the queue to ", "peer", "in the queue to a node that has yet to answer" },
	{ "transmitted", "on the wire to ", "peer", "on the wire" },
	{ "received", "received from ", "peer", "received" },
	{ "acknowledged", "acknowledged by ", "peer", "acknowledged" },
	{ "unconfirmed", "never acknowledged by ", "peer", "never acknowledged" },
	{ "queued", "in the mailbox of ", "actor", "waiting for its actor to start" },
	{ "handling", "in the handler of ", "actor", "in a handler" },
	{ "stashed", .bare = "in the actor's stash" },
	{ "failed", "the actor failed: ", "text", "the actor failed" },
	{ "dead_letter", "dead letter: ", "reason", "dead letter" },
	{ "refused", "refused: ", "reason", "refused" },
	{ "copied", .bare = "copied to an actor that matches" },
	{ "moved", .bare = "packed, to follow its entity" },
};

static const char *word_step(const json_t *step, char text[WORDS_BYTES])
{
	for (const struct wording *at = wordings; at < wordings + ARRAY_COUNT(wordings); at++) {
		if (strcmp(at->step, text_at(step, "step")) != 0)
			continue;
		if (!at->member || !*text_at(step, at->member))
			return at->bare;
		if (json_object_get(step, "peer_worker_number"))
			snprintf(text, WORDS_BYTES, "%s%s/%lld", at->words,
				 text_at(step, at->member), integer_at(step, "peer_worker_number"));
		else
			snprintf(text, WORDS_BYTES, "%s%s", at->words, text_at(step, at->member));
		return text;
	}
	return text_at(step, "step");
}

static const char *word_time(json_int_t time_ns, char text[WORDS_BYTES])
{
	double time = (double)time_ns;

	if (time < 1e6)
		snprintf(text, WORDS_BYTES, "%.1f us", time / 1e3);
	else if (time < 1e9)
		snprintf(text, WORDS_BYTES, "%.3f ms", time / 1e6);
	else
		snprintf(text, WORDS_BYTES, "%.3f s ", time / 1e9);
	return text;
}

struct margin {
	int place_width;
	int indent;
};

static int word_place(const json_t *step, char text[WORDS_BYTES])
{
	return snprintf(text, WORDS_BYTES, "%.64s/%lld", text_at(step, "node"),
			integer_at(step, "worker_number"));
}

/* With the time and the place of @p step, unless that is NULL. */
static PRINTF_LIKE(3, 4) void print_line(struct margin margin, const json_t *step,
					 const char *format, ...)
{
	char time[WORDS_BYTES] = "", place[WORDS_BYTES] = "", text[2 * WORDS_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	if (step) {
		word_time(integer_at(step, "at_ns"), time);
		word_place(step, place);
	}
	printf("%*s  %-*s  %*s%s\n", TIME_WIDTH, time, margin.place_width,
	       text_make_printable(place), margin.indent, "", text_make_printable(text));
}

static void print_fate(struct margin margin, const json_t *message)
{
	const json_t *wait = json_object_get(message, "waits");
	const char *reason = text_at(message, "reason"), *fate = text_at(message, "fate");
	char words[WORDS_BYTES], time[WORDS_BYTES];

	if (json_is_object(wait))
		print_line(margin, NULL, "= in flight for %s on %s: %s",
			   text_trim((char *)word_time(integer_at(wait, "for_ns"), time)),
			   text_at(wait, "node"), word_step(wait, words));
	else
		print_line(margin, NULL, "= %s%s%s",
			   strcmp(fate, "dead_letter") ? fate : "dead letter", *reason ? ": " : "",
			   reason);
	if (flag_at(message, "awaits_reply"))
		print_line(margin, NULL, "  its ask still waits for a reply");
	if (flag_at(message, "has_more_effects"))
		print_line(margin, NULL, "  it caused more messages than are followed");
}

static void print_message(struct margin margin, const json_t *message)
{
	const char *payload = text_at(message, "payload"), *to = text_at(message, "to");
	char words[WORDS_BYTES];
	const json_t *value;
	size_t i;

	snprintf(words, sizeof(words), "(%lld bytes)", integer_at(message, "size_bytes"));
	print_line(margin, NULL, "%s %s to %s", text_at(message, "type"),
		   *payload ? payload : words, *to ? to : "nobody");
	json_array_foreach(json_object_get(message, "steps"), i, value)
		print_line(margin, value, "| %s", word_step(value, words));
	print_fate(margin, message);
	margin.indent += INDENT_WIDTH;
	json_array_foreach(json_object_get(message, "effects"), i, value)
		print_message(margin, value);
}

static int widest_place(const json_t *message)
{
	char place[WORDS_BYTES];
	const json_t *value;
	int width = 0;
	size_t i;

	json_array_foreach(json_object_get(message, "steps"), i, value) {
		int own = word_place(value, place);

		width = MAX(width, own);
	}
	json_array_foreach(json_object_get(message, "effects"), i, value) {
		int below = widest_place(value);

		width = MAX(width, below);
	}
	return width;
}

void story_print(json_t *traces)
{
	const json_t *trace;
	size_t i;

	json_array_foreach(traces, i, trace) {
		printf("%strace %zu, at %s\n", i ? "\n" : "", i + 1, text_at(trace, "time"));
		print_message((struct margin){ .place_width = widest_place(trace) }, trace);
	}
}
