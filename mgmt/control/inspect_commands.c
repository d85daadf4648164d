/* The command that describes one actor. It sends no message, and so starts no entity. */
#include <stdlib.h>

#include "actors/names.h"
#include "mgmt/control/waiting.h"
#include "remoting/cluster/region.h"

#define FAILURE_TEXT_BYTES sizeof(((brant_failure *)NULL)->text)

/* One worker's part. An entity may be on any lcore, and a guardian is on every worker. */
struct sitting {
	struct portrait portrait;
	const char *entity; /* "TYPE/ID", while that is being looked for. */
	brant_ref found;
};

struct inspection {
	struct waiting waiting;
	char target[BRANT_PATH_MAX];
	bool seeks_entity;
	struct sitting sittings[]; /* By worker. */
};

/* An entity's child is at "ID/NAME", and an id may hold a '/' too: the longest id wins. */
static brant_ref find_in_region(const struct region *region, const char *id)
{
	const struct host *host = region->host;

	for (const char *end = id + strlen(id); end; end = memrchr(id, '/', end - id)) {
		const struct resident *resident =
			end > id ? resident_find(region, id, end - id) : NULL;
		char name[MADE_UP_NAME_MAX + 1], text[BRANT_PATH_MAX];
		struct path path;
		brant_ref ref;

		if (!resident || !resident->actor)
			continue;
		names_make_up((brant_ref){ host->ctx.self.place, resident->actor }, name);
		snprintf(text, sizeof(text), "/user/%s%s", name, end);
		if (path_parse(text, strlen(text), &path) && !path.has_wildcard &&
		    names_resolve(host->system, &path, &ref) == BRANT_REASON_NONE)
			return ref;
	}
	return BRANT_NOBODY;
}

static enum lookup_progress find_entity(struct lookup *lookup)
{
	struct sitting *sitting = CONTAINER_OF(lookup, struct sitting, portrait.lookup);
	const char *slash = strchrnul(sitting->entity, '/');
	size_t size = slash - sitting->entity;

	for (const struct region *region = lookup->host->regions; region; region = region->next)
		if (region->kind->name_size == size &&
		    !memcmp(region->kind->name, sitting->entity, size) &&
		    (*slash || region->kind->is_singleton))
			sitting->found = find_in_region(region, *slash ? slash + 1 : SINGLETON_ID);
	return LOOKUP_DONE;
}

static void clear_sittings(struct inspection *inspection)
{
	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		lookup_take_back(&inspection->sittings[i].portrait.lookup);
		free(inspection->sittings[i].portrait.outline.path);
		inspection->sittings[i] = (struct sitting){ 0 };
	}
}

static void fail_for_want_of_actor(struct connection *connection, brant_reason reason)
{
	connection_fail(connection, brant_reason_name(reason),
			"no actor lives there now; 'brantctl actors' lists those that do");
}

static void begin_portrait(struct connection *connection, brant_ref actor)
{
	struct inspection *inspection = connection->state;
	bool is_guardian = (uint32_t)actor.cell >> CELL_SLOT_SHIFT < SLOT_FIRST_FREE;

	clear_sittings(inspection);
	inspection->seeks_entity = false;
	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		struct portrait *portrait = &inspection->sittings[i].portrait;
		struct host *host = connection->node->system->hosts[i];

		if (!worker_is_of_interest(host) ||
		    !(is_guardian || i == place_worker(actor.place)))
			continue;
		portrait->lookup.step = portrait_step;
		portrait->word = actor.cell;
		lookup_post(&portrait->lookup, host);
	}
}

static void begin_search(struct connection *connection, const char *entity)
{
	struct inspection *inspection = connection->state;
	brant_system *system = connection->node->system;

	inspection->seeks_entity = true;
	for (unsigned i = 0; i < system->config.lcores; i++) {
		inspection->sittings[i].entity = entity;
		inspection->sittings[i].portrait.lookup.step = find_entity;
		lookup_post(&inspection->sittings[i].portrait.lookup, system->hosts[i]);
	}
}

/* brantctl then asks where it lives. */
static void answer_absent(struct connection *connection)
{
	connection_answer(connection,
			  json_pack("{s:o, s:n}", "node", json_text(connection->node->system->name),
				    "phase"));
	connection_finish(connection);
}

static void start_inspect(struct connection *connection, const json_t *request)
{
	const char *target = json_string_value(json_object_get(request, "target")) ?: "";
	brant_system *system = connection->node->system;
	struct inspection *inspection =
		calloc(1, sizeof(*inspection) + HOSTS_MAX * sizeof(struct sitting));
	brant_reason reason;
	struct path path;
	brant_ref actor;

	if (!inspection) {
		connection_answer(connection, NULL);
		return;
	}
	connection->state = inspection;
	waiting_open(&inspection->waiting, connection, request, 0);
	snprintf(inspection->target, sizeof(inspection->target), "%s", target);
	if (!path_parse(inspection->target, strlen(target), &path) || path.has_wildcard)
		connection_fail(connection, brant_reason_name(BRANT_REASON_BAD_PATH),
				"write /user/NAME or /sharded/TYPE/ID; only 'brantctl actors' "
				"takes wildcards");
	else if (path.is_sharded)
		begin_search(connection, path.local + strlen(SHARDED_PREFIX));
	else if (!names_is_local(system, &path))
		answer_absent(connection);
	else if ((reason = names_resolve(system, &path, &actor)) != BRANT_REASON_NONE)
		fail_for_want_of_actor(connection, reason);
	else
		begin_portrait(connection, actor);
}

static json_t *describe_failure(brant_system *system, const struct portrait *portrait)
{
	static const char *const kinds[] = { [BRANT_FAILURE_ERROR] = "error",
					     [BRANT_FAILURE_FATAL] = "fatal",
					     [BRANT_FAILURE_START] = "start",
					     [BRANT_FAILURE_KILLED] = "killed",
					     [BRANT_FAILURE_DEATH_PACT] = "death_pact" };
	const brant_failure *failure = &portrait->failure;
	char text[FAILURE_TEXT_BYTES + 1];

	if (!portrait->has_failure)
		return json_null();
	snprintf(text, sizeof(text), "%.*s", (int)FAILURE_TEXT_BYTES, failure->text);
	return json_pack("{s:o, s:b, s:s?, s:i, s:o, s:o}", "at",
			 portrait->failed_ns ? json_moment(portrait->failed_ns) : json_null(),
			 "its_own", portrait->failed_ns != 0, "kind",
			 failure->kind < ARRAY_COUNT(kinds) ? kinds[failure->kind] : NULL, "code",
			 failure->code, "message_type",
			 json_message_type(system, failure->message_type), "text", json_text(text));
}

static json_t *count_if(bool applies, uint64_t count)
{
	return applies ? json_integer((json_int_t)count) : json_null();
}

static json_t *describe_portrait(brant_system *system, const struct portrait *portrait)
{
	json_t *result = describe_outline(system, &portrait->outline);
	json_t *more = json_pack(
		"{s:o, s:I, s:I, s:o, s:b, s:I, s:I, s:i, s:i, s:i, s:o, s:o, s:o}", "node",
		json_text(system->name), "in_lanes", (json_int_t)portrait->in_lanes, "mail_bytes",
		(json_int_t)portrait->mailbox_bytes, "mailbox_capacity",
		count_if(portrait->mailbox_capacity, portrait->mailbox_capacity), "has_become",
		portrait->has_become, "children", (json_int_t)portrait->children, "asks",
		(json_int_t)portrait->asks, "timers", portrait->timers, "watchers",
		portrait->watchers, "watching", portrait->watching, "sequence",
		count_if(portrait->is_persistent, portrait->sequence), "snapshot_sequence",
		count_if(portrait->is_persistent, portrait->snapshot_sequence), "last_failure",
		describe_failure(system, portrait));

	if (json_object_update_new(result, more) == 0)
		return result;
	json_decref(result);
	return NULL;
}

static void fail_for_silence(struct connection *connection, const struct host *host)
{
	json_t *silence =
		describe_silence(&((struct inspection *)connection->state)->waiting, host);
	const char *state = json_string_value(json_object_get(silence, "state")) ?: "silent";
	const char *holder = json_string_value(json_object_get(silence, "actor"));

	connection_fail(connection, state, "%s %u is %s%s%s, and only it can look at its actors",
			host_kind_name(host), host->index, state, holder ? " in " : "",
			holder ?: "");
	json_decref(silence);
}

static void conclude(struct connection *connection, struct inspection *inspection)
{
	struct portrait *drawn = NULL;

	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		struct portrait *portrait = &inspection->sittings[i].portrait;

		if (portrait->lookup.host && !lookup_is_done(&portrait->lookup)) {
			fail_for_silence(connection, portrait->lookup.host);
			return;
		}
		if (drawn)
			drawn->children += portrait->children;
		else if (portrait->outline.path)
			drawn = portrait;
	}
	if (drawn) {
		connection_answer(connection, describe_portrait(connection->node->system, drawn));
		connection_finish(connection);
	} else if (inspection->seeks_entity) {
		answer_absent(connection);
	} else {
		fail_for_want_of_actor(connection, BRANT_REASON_NO_SUCH_PATH);
	}
}

static void advance_inspect(struct connection *connection)
{
	struct inspection *inspection = connection->state;
	bool goes_on = false;

	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		const struct sitting *sitting = &inspection->sittings[i];

		goes_on |= waiting_goes_on(&inspection->waiting, &sitting->portrait.lookup);
		if (lookup_is_done(&sitting->portrait.lookup) && !brant_is_nobody(sitting->found)) {
			begin_portrait(connection, sitting->found);
			connection_wake(connection);
			return;
		}
	}
	if (!goes_on)
		conclude(connection, inspection);
}

static void end_inspect(struct connection *connection)
{
	struct inspection *inspection = connection->state;

	clear_sittings(inspection);
	waiting_close(&inspection->waiting);
	free(inspection);
}

const struct command inspect_commands[] = {
	{ "inspect", start_inspect, advance_inspect, waiting_interrupt, end_inspect },
	{ 0 },
};
