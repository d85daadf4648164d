/* What a node answers from its record: its incidents, and its dead letters. */
#include <stdlib.h>

#include "actors/diagnosis/recorder.h"
#include "actors/naming/names.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/hex.h"
#include "dataplane/utf8.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/control/command.h"
#include "mgmt/control/excerpt.h"

#define HEX_SHOWN_BYTES 48

/* The names of the peers that a canvass passes over, by incarnation, which is all that a ref has.
 */
static json_t *name_lost_peers(const struct remoting *remoting)
{
	size_t count = 0;
	struct peer_status *peers = remoting ? read_peers(remoting, &count) : NULL;
	json_t *names = json_object();

	for (size_t i = 0; i < count; i++) {
		json_t *incarnation = json_incarnation(peers[i].incarnation);

		if (peers[i].state != PEER_ACTIVE && *peers[i].name)
			json_object_set_new(names, json_string_value(incarnation),
					    json_text(peers[i].name));
		json_decref(incarnation);
	}
	free(peers);
	return names;
}

/* Takes @p answer. */
static json_t *sign(const brant_node *node, json_t *answer)
{
	json_object_set_new(answer, "incarnation",
			    json_incarnation(system_incarnation(node->system)));
	json_object_set_new(answer, "address", json_text(node->system->alias));
	json_object_set_new(answer, "lost", name_lost_peers(node->remoting));
	return answer;
}

json_t *answer_why(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	struct recorder_cursor cursor = { .part = RECORDER_INCIDENTS };
	struct recorder *recorder = node->record.recorder;
	struct incident incident;
	struct excerpt excerpt;
	const struct path *target = &excerpt.target;
	json_t *answer;
	brant_ref ref;

	(void)ctx;
	excerpt_open(&excerpt, question, recorder_time_ns(recorder));
	while (recorder_next(recorder, &cursor, &incident))
		excerpt_offer(&excerpt, &incident);
	answer = sign(node, excerpt_close(&excerpt));
	if (excerpt.has_target && target->local_size && !target->is_sharded &&
	    !target->has_wildcard && names_is_local(node->system, target) &&
	    names_resolve(node->system, target, &ref) == BRANT_REASON_NONE)
		describe_ref(answer, "home", ref);
	return answer;
}

/* The last character may have been cut, and NULs may pad the end. @return Its length, or 0. */
static size_t length_as_text(const char *bytes, size_t size, bool is_cut)
{
	size_t at = 0;

	while (size && !bytes[size - 1])
		size--;
	while (at < size) {
		uint32_t code;
		size_t length = utf8_decode(bytes + at, size - at, &code);

		if (!length)
			return is_cut && size - at < 4 ? at : 0;
		if (code < ' ' && code != '\n' && code != '\t' && code != '\r')
			return 0;
		at += length;
	}
	return at;
}

static void show_payload(json_t *row, const char *form, json_t *payload, bool is_cut)
{
	json_object_update_new(row, json_pack("{s:s, s:o, s:b}", "payload_form", form, "payload",
					      payload, "payload_is_cut", is_cut));
}

static void describe_payload(json_t *row, const brant_node *node, const struct incident *sample)
{
	const brant_message_type *type = type_by_id(node->system->types, sample->type);
	size_t size = sample->flags & INCIDENT_LACKS_PAYLOAD
			      ? 0
			      : MIN(sample->size, sizeof(sample->text));
	size_t text_size = length_as_text(sample->text, size, size < sample->size);
	char hex[2 * HEX_SHOWN_BYTES + 1] = "";
	char *json;

	if (type && size == sample->size &&
	    payload_to_json(type, sample->text, size, &json, &size, NULL) == 0) {
		show_payload(row, size <= sizeof(*sample) ? "json" : "text",
			     json_any_text(json, size), size > sizeof(*sample));
		free(json);
	} else if (text_size > sizeof(uint16_t)) { /* Anything shorter is more likely a number. */
		show_payload(row, "text", json_any_text(sample->text, text_size),
			     size < sample->size);
	} else {
		size = MIN(size, HEX_SHOWN_BYTES);
		hex_write(hex, sample->text, size);
		show_payload(row, "hex", json_string(hex), size < sample->size);
	}
}

static int compare_newest_first(const void *left, const void *right)
{
	return COMPARE(((const struct incident *)right)->serial,
		       ((const struct incident *)left)->serial);
}

static void add_samples(json_t *rows, const brant_node *node, struct incident *samples,
			size_t count, size_t limit)
{
	qsort(samples, count, sizeof(*samples), compare_newest_first);
	for (size_t i = MIN(count, limit); i-- > 0;) {
		json_t *row = describe_incident(&samples[i]);

		set_integer(row, "size", samples[i].size);
		describe_payload(row, node, &samples[i]);
		json_array_append_new(rows, row);
	}
}

/* The question is {"limit":N,"ago_ns":N}, whose limit is for each reason. */
json_t *answer_dead_letters(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	uint64_t limit = integer_at(question, "limit");
	uint64_t ago_ns = integer_at(question, "ago_ns");
	struct recorder_cursor cursor = { .part = RECORDER_SAMPLES };
	uint64_t now_ns = recorder_time_ns(node->record.recorder);
	struct incident samples[RECORDER_SAMPLES_PER_REASON], sample;
	json_t *rows = json_array(), *counts = json_object();
	brant_ledger ledger;
	size_t count = 0;

	(void)ctx;
	brant_ledger_read(node->system, &ledger);
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		if (ledger.dead_letters[i])
			set_integer(counts, brant_reason_name(i) ?: "unknown",
				    (json_int_t)ledger.dead_letters[i]);
	/* A reason's samples come together. */
	while (recorder_next(node->record.recorder, &cursor, &sample)) {
		if (count && (sample.reason != samples->reason || count == ARRAY_COUNT(samples))) {
			add_samples(rows, node, samples, count, limit);
			count = 0;
		}
		if (!ago_ns || time_after(sample.last_ns, ago_ns) >= now_ns)
			samples[count++] = sample;
	}
	add_samples(rows, node, samples, count, limit);
	return sign(node, json_pack("{s:I, s:o, s:o}", "run", (json_int_t)node->started_ns,
				    "counts", counts, "incidents", rows));
}
