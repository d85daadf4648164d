/* Incidents in words. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "actors/naming/path.h"
#include "dataplane/utf8.h"
#include "dataplane/util.h"
#include "mgmt/brantctl/findings.h"
#include "mgmt/config/text.h"

#define LENGTH_BYTES 32
#define SECONDS_FROM_MS 10000

/* Append. What does not fit is cut at a whole character. */
static PRINTF_LIKE(2, 3) void say(char words[WORDS_BYTES], const char *format, ...)
{
	size_t at = strlen(words), size, length;
	va_list arguments;
	uint32_t code;

	va_start(arguments, format);
	vsnprintf(words + at, WORDS_BYTES - at, format, arguments);
	va_end(arguments);
	for (size = strlen(words);
	     at < size && (length = utf8_decode(words + at, size - at, &code));)
		at += length;
	words[at] = '\0';
}

void print_safely(const char *format, ...)
{
	char line[2 * WORDS_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	puts(text_make_printable(line));
}

json_t *json_words(const char *words)
{
	return (*words ? json_string(words) : NULL) ?: json_null();
}

const char *word_time(int64_t time_us, char words[WORDS_BYTES])
{
	time_t seconds = time_us / 1000000;
	struct tm date;

	strftime(words, WORDS_BYTES, "%FT%T", gmtime_r(&seconds, &date));
	say(words, ".%03dZ", (int)(time_us / 1000 % 1000));
	return words;
}

static const char *word_length(int64_t length_ms, char words[LENGTH_BYTES])
{
	bool is_long = length_ms >= SECONDS_FROM_MS;

	snprintf(words, LENGTH_BYTES, "%" PRId64 " %s", is_long ? length_ms / 1000 : length_ms,
		 is_long ? "s" : "ms");
	return words;
}

const char *word_party(const struct finding *finding, const struct party *party,
		       char words[WORDS_BYTES])
{
	bool is_far = party->node && party->node != finding->witness;

	*words = '\0';
	if (*party->path == '/' && is_far && !party_is_entity(party))
		say(words, PATH_SCHEME "%s%s", party->node->name, party->path);
	else if (*party->path)
		say(words, "%s", party->path);
	else if (*party->ref == '$' && party->node)
		say(words, "%s%s/user/%s", is_far ? PATH_SCHEME : "",
		    is_far ? party->node->name : "", party->ref);
	else if (*party->ref)
		say(words, "an %s on %s%s", *party->ref == '$' ? "actor" : "ask",
		    party->node ? "" : "the incarnation ",
		    party->node ? party->node->name : party->incarnation);
	return words;
}

static void say_party(char words[WORDS_BYTES], const char *before, const struct finding *finding,
		      const struct party *party)
{
	const char *type = party == &finding->target ? finding_text(finding, "actor_type") : "";
	char name[WORDS_BYTES];

	if (*word_party(finding, party, name))
		say(words, "%s%s", before, name);
	if (*name && *type)
		say(words, " (a '%s')", type);
}

static void say_field(char words[WORDS_BYTES], const char *before, const struct finding *finding,
		      const char *key)
{
	if (*finding_text(finding, key))
		say(words, "%s%s", before, finding_text(finding, key));
}

static void say_message(char words[WORDS_BYTES], const struct finding *finding, const char *noun,
			const char *fate)
{
	char length[LENGTH_BYTES];

	say(words, "%s", noun);
	say_field(words, " of the type ", finding, "message_type");
	if (finding->reason != BRANT_REASON_LATE_REPLY)
		say_party(words, " from ", finding, &finding->sender);
	say_party(words, finding->reason == BRANT_REASON_LATE_REPLY ? " from " : " to ", finding,
		  &finding->target);
	say(words, " %s: %s", fate, finding_text(finding, "reason"));
	if (finding->length_ms < 0 && finding->reason)
		say(words, ", %s", meaning_of_reason(finding->reason));
	else if (finding->length_ms >= 0)
		say(words,
		    finding->reason == BRANT_REASON_TIMEOUT ? ", no reply came in %s"
		    : finding->reason == BRANT_REASON_LATE_REPLY
			    ? ", the ask had ended %s before"
			    : ", the actor had stopped %s before",
		    word_length(finding->length_ms, length));
}

static void say_activity(char words[WORDS_BYTES], const struct finding *finding)
{
	say_field(words, " in the ", finding, "text");
	say_party(words, " of ", finding, &finding->target);
	say_field(words, " for the message ", finding, "message_type");
}

static void say_wait(char words[WORDS_BYTES], const struct finding *finding, const char *verb)
{
	char length[LENGTH_BYTES];

	say(words, " %s %s %s%s", finding_is(finding, "ongoing") ? "has been" : "was", verb,
	    finding_number(finding, "count") > 1 ? "up to " : "",
	    word_length(finding->length_ms, length));
}

static void say_ending(char words[WORDS_BYTES], const struct finding *finding)
{
	if (finding_is(finding, "ongoing"))
		say(words, ", and still is");
	if (finding_is(finding, "never_ended"))
		say(words, ", until the process ended");
}

static void say_failure(char words[WORDS_BYTES], const struct finding *finding, const char *verb)
{
	say_party(words, "", finding, &finding->target);
	say(words, "%s %s", *words ? "" : "an actor", verb);
	say_field(words, " on the message ", finding, "message_type");
	say_field(words, ": ", finding, "text");
}

static void say_life(char words[WORDS_BYTES], const struct finding *finding)
{
	switch (finding->kind) {
	case INCIDENT_CRASH:
		say(words, "the node crashed with %s", finding->sender.path);
		say_activity(words, finding);
		say(words, "%s", *finding->target.path ? "" : ", outside any actor");
		break;
	case INCIDENT_KILLED:
		say(words, "the node ended without stopping, after its last entry: it was killed, "
			   "or its machine went down");
		break;
	default:
		say(words, "the node %s", finding->kind == INCIDENT_START ? "started" : "stopped");
		say_field(words, ": ", finding, "text");
	}
}

const char *word_event(const struct finding *finding, char words[WORDS_BYTES])
{
	*words = '\0';
	switch (finding->kind) {
	case INCIDENT_DEAD_LETTER:
	case INCIDENT_SAMPLE:
		say_message(words, finding,
			    finding->reason == BRANT_REASON_LATE_REPLY ? "a reply" : "a message",
			    "was a dead letter");
		break;
	case INCIDENT_REFUSAL:
		say_message(words, finding, "a send", "was refused");
		break;
	case INCIDENT_ASK_FAILED:
		say_message(words, finding, "an ask", "failed");
		break;
	case INCIDENT_FAILURE:
		say_failure(words, finding, "failed");
		break;
	case INCIDENT_RESTART:
		say_failure(words, finding, "was restarted after a failure");
		break;
	case INCIDENT_RESTART_LIMIT:
		say_failure(words, finding,
			    "had no restarts left, and was stopped after a failure");
		break;
	case INCIDENT_STALL:
		say(words, "%s %d", finding_is(finding, "on_lcore") ? "lcore" : "thread",
		    finding->worker);
		say_wait(words, finding, "stalled for");
		say_activity(words, finding);
		say_ending(words, finding);
		break;
	case INCIDENT_JOURNAL_SLOW:
		say(words, "the journal (%s)", finding->sender.path);
		say_wait(words, finding, "slow, taking");
		say_field(words, " for a ", finding, "text");
		say_ending(words, finding);
		break;
	case INCIDENT_START:
	case INCIDENT_STOP:
	case INCIDENT_CRASH:
	case INCIDENT_KILLED:
		say_life(words, finding);
		break;
	default:
		say(words, "%s", *finding->sender.path ? finding->sender.path : "an incident");
		say_field(words, ": ", finding, "text");
	}
	if (finding_is(finding, "mixed"))
		say(words, "; the count includes others of its kind, too many to list");
	return words;
}

static void say_silence(char words[WORDS_BYTES], const struct finding *finding)
{
	const struct witness *node = finding->target.node;

	if (node && !node->answer) {
		say(words, "%s does not answer now either, so it is down or cut off", node->name);
		return;
	}
	say(words, "no stall, failure or slow journal was recorded for it then, so the actor never "
		   "answered the request, or had too long a backlog");
	if (node != finding->witness)
		say(words, "; or its link lost packets, too briefly to be noticed");
}

const char *word_cause(const struct finding *finding, char words[WORDS_BYTES])
{
	const struct finding *cause = finding->cause;
	char event[WORDS_BYTES];

	*words = '\0';
	if (cause)
		say(words, "on %s, %s", cause->witness->name, word_event(cause, event));
	else if (finding->is_direct && finding->kind == INCIDENT_ASK_FAILED &&
		 finding->reason == BRANT_REASON_TIMEOUT)
		say_silence(words, finding);
	if (cause && (cause->kind == INCIDENT_JOURNAL_SLOW || cause->kind == INCIDENT_JOURNAL) &&
	    !party_is_entity(&finding->target))
		say(words, "; that matters if the actor is persistent");
	return words;
}
