#include "mgmt/control/excerpt.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/ledger.h>

#include "actors/ref.h"
#include "dataplane/utf8.h"
#include "dataplane/util.h"
#include "mgmt/control/json.h"

#define ANSWER_MAX_BYTES KIB(900)
#define ROW_BASE_BYTES 600 /* An incident's JSON, but for its texts. */
#define ESCAPE_BYTES 6

json_t *json_any_text(const char *text, size_t size)
{
	char clean[sizeof(struct incident)];
	uint32_t code;

	size = MIN(size, sizeof(clean));
	memcpy(clean, text, size);
	for (size_t at = 0, length; at < size; at += MAX(length, 1)) {
		length = utf8_decode(text + at, size - at, &code);
		if (!length || !code)
			clean[at] = '?';
	}
	return json_stringn_nocheck(clean, size);
}

static void put_text(json_t *object, const char *key, const char *text)
{
	if (text && *text)
		json_object_set_new_nocheck(object, key, json_any_text(text, strlen(text)));
}

static void put_number(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new_nocheck(object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static void put_incarnation(json_t *object, const char *key, uint64_t incarnation)
{
	char text[sizeof("ffffffffffffffff")];

	snprintf(text, sizeof(text), "%" PRIx64, incarnation);
	put_text(object, key, incarnation ? text : NULL);
}

void describe_ref(json_t *object, const char *role, brant_ref ref)
{
	unsigned worker = place_worker(ref.place & ~PLACE_IS_ORIGIN_ONLY);
	char key[32], name[32];

	if (!ref.place)
		return;
	snprintf(key, sizeof(key), "%s_node", role);
	put_incarnation(object, key, place_incarnation(ref.place));
	if (!ref.cell)
		return;
	snprintf(key, sizeof(key), "%s_worker", role);
	put_number(object, key, worker);
	snprintf(key, sizeof(key), "%s_ref", role);
	snprintf(name, sizeof(name), MADE_UP_NAME_FORMAT, worker,
		 (uint32_t)ref.cell >> CELL_SLOT_SHIFT, (uint32_t)(ref.cell >> 32));
	put_text(object, key, ref.cell & CELL_IS_ASK ? "ask" : name);
}

static const char *name_of(const char *const *names, size_t count, unsigned number)
{
	return !number ? NULL : number < count && names[number] ? names[number] : "unknown";
}

static void put_flags(json_t *object, uint32_t flags)
{
	static const char *const names[] = { "mixed", "ongoing", "never_ended", "on_lcore",
					     "routine" };

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (flags >> i & 1)
			json_object_set_new_nocheck(object, names[i], json_true());
}

json_t *describe_incident(const struct incident *incident)
{
#define AS_NAME(number, id, name, ...) [number] = (name),
	static const char *const kinds[] = { INCIDENT_KINDS(AS_NAME) };
	static const char *const reasons[] = { BRANT_REASONS(AS_NAME) };
	/* The ask is gone, and what matters is who was slow. */
	bool is_late = incident->reason == BRANT_REASON_LATE_REPLY &&
		       incident->target_ref.cell & CELL_IS_ASK;
	json_t *row = json_object();
	char type[sizeof("0xffffffff")];

	put_number(row, "serial", incident->serial);
	put_text(row, "kind", name_of(kinds, ARRAY_COUNT(kinds), incident->kind));
	put_text(row, "reason", name_of(reasons, ARRAY_COUNT(reasons), incident->reason));
	put_number(row, "first_us", incident->first_ns / BRANT_US(1));
	put_number(row, "last_us", incident->last_ns / BRANT_US(1));
	put_number(row, "count", incident->count);
	if (incident->length_ns)
		put_number(row, "length_ms", incident->length_ns / BRANT_MS(1));
	put_incarnation(row, "incarnation", incident->incarnation);
	if (incident->worker != INCIDENT_NO_WORKER)
		put_number(row, "worker", incident->worker);
	put_flags(row, incident->flags);
	put_text(row, "target",
		 is_late && !*incident->target ? incident->sender : incident->target);
	describe_ref(row, "target", is_late ? incident->sender_ref : incident->target_ref);
	put_text(row, "actor_type", incident->actor_type);
	put_text(row, "sender", incident->sender);
	describe_ref(row, "sender", incident->sender_ref);
	snprintf(type, sizeof(type), "%#" PRIx32, incident->type);
	put_text(row, "message_type",
		 *incident->type_name || !incident->type ? incident->type_name : type);
	if (incident->kind != INCIDENT_SAMPLE)
		put_text(row, "text", incident->text);
	return row;
}

void excerpt_open(struct excerpt *excerpt, const json_t *question, uint64_t now_ns)
{
	const json_t *target = json_object_get(question, "target");
	uint64_t ago_ns = integer_at(question, "ago_ns");
	uint64_t limit = integer_at(question, "limit");

	*excerpt = (struct excerpt){
		.since_ns = ago_ns && ago_ns < now_ns ? now_ns - ago_ns : 0,
		.limit = limit ? MIN(limit, EXCERPT_LIMIT_MAX) : EXCERPT_DEFAULT_LIMIT,
	};
	excerpt->has_target =
		json_is_string(target) &&
		path_parse(json_string_value(target), json_string_length(target), &excerpt->target);
}

/* Whether @p text, which may have been cut, is the target or lies below it. Nodes are ignored. */
static bool is_within(const char *text, const struct path *target)
{
	size_t mark_size = strlen(INCIDENT_CUT_MARK);
	size_t size;

	if (!strncmp(text, PATH_SCHEME, strlen(PATH_SCHEME)))
		text = strchrnul(text + strlen(PATH_SCHEME), '/');
	size = target->is_sharded ? strlen(text) : strcspn(text, "#");
	if (*text != '/')
		return false;
	if (target->has_wildcard)
		return path_matches(target->local, target->local_size, text, size);
	if (size > mark_size && !strcmp(text + size - mark_size, INCIDENT_CUT_MARK) &&
	    size - mark_size <= target->local_size)
		return memcmp(text, target->local, size - mark_size) == 0;
	return size >= target->local_size && memcmp(text, target->local, target->local_size) == 0 &&
	       (size == target->local_size || text[target->local_size] == '/');
}

static const char *role_of_target(const struct excerpt *excerpt, const struct incident *incident)
{
	if (!excerpt->has_target)
		return NULL;
	if (is_within(incident->target, &excerpt->target))
		return "target";
	return is_within(incident->sender, &excerpt->target) ? "sender" : NULL;
}

/* A bare ref may be the target's; only brantctl, which hears every node, can tell. */
static bool is_about_another(const struct excerpt *excerpt, const struct incident *incident)
{
	return excerpt->has_target && incident->kind <= INCIDENT_RESTART && *incident->target &&
	       !(incident->flags & INCIDENT_IS_MIXED) && !role_of_target(excerpt, incident) &&
	       !memchr(excerpt->target.local, '$', excerpt->target.local_size);
}

void excerpt_offer(struct excerpt *excerpt, const struct incident *incident)
{
	if (incident->last_ns < excerpt->since_ns || is_about_another(excerpt, incident))
		return;
	if (excerpt->count == excerpt->room) {
		size_t room = MAX(2 * excerpt->room, 64);
		struct incident *larger = reallocarray(excerpt->incidents, room, sizeof(*larger));

		excerpt->has_failed |= !larger;
		if (!larger)
			return;
		excerpt->incidents = larger;
		excerpt->room = room;
	}
	excerpt->incidents[excerpt->count++] = *incident;
}

struct candidate {
	const struct incident *incident;
	size_t rank; /* At first its class, and then its place in that. */
};

static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return COMPARE(a->rank, b->rank) ?: COMPARE(b->incident->last_ns, a->incident->last_ns);
}

static void rank(const struct excerpt *excerpt, struct candidate *candidates)
{
	size_t class = SIZE_MAX, first = 0;

	for (size_t i = 0; i < excerpt->count; i++) {
		const struct incident *at = &excerpt->incidents[i];

		candidates[i] = (struct candidate){
			at, at->kind | at->reason << 8 | !role_of_target(excerpt, at) << 16 |
				    (at->flags & (INCIDENT_IS_MIXED | INCIDENT_IS_ROUTINE)) << 17
		};
	}
	qsort(candidates, excerpt->count, sizeof(*candidates), compare_candidates);
	for (size_t i = 0; i < excerpt->count; i++) {
		first = candidates[i].rank == class ? first : i;
		class = candidates[i].rank;
		candidates[i].rank = i - first;
	}
	qsort(candidates, excerpt->count, sizeof(*candidates), compare_candidates);
}

static size_t most_bytes_of(const struct incident *incident)
{
	const char *texts[] = { incident->type_name, incident->actor_type, incident->target,
				incident->sender, incident->text };
	size_t bytes = ROW_BASE_BYTES;

	for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
		for (const char *at = texts[i]; *at; at++)
			bytes += (unsigned char)*at < ' ' || *at == '"' || *at == '\\'
					 ? ESCAPE_BYTES
					 : 1;
	return bytes;
}

json_t *excerpt_close(struct excerpt *excerpt)
{
	struct candidate *candidates = calloc(excerpt->count + 1, sizeof(*candidates));
	json_t *rows = candidates && !excerpt->has_failed ? json_array() : NULL;
	size_t taken = 0, bytes = 0;

	if (rows)
		rank(excerpt, candidates);
	for (; rows && taken < MIN(excerpt->count, excerpt->limit) && bytes < ANSWER_MAX_BYTES;
	     taken++) {
		const struct incident *incident = candidates[taken].incident;
		json_t *row = describe_incident(incident);

		put_text(row, "matches", role_of_target(excerpt, incident));
		json_array_append_new(rows, row);
		bytes += most_bytes_of(incident);
	}
	free(candidates);
	free(excerpt->incidents);
	return json_pack("{s:o, s:I}", "incidents", rows, "left_out",
			 (json_int_t)(excerpt->count - taken));
}
