/*
 * The command that describes one actor, and the topic that does so for another node. They send no
 * message, and so start no entity.
 */
#include "mgmt/control/inspect_commands.h"

#include <stdlib.h>

#include "actors/naming/names.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/control/waiting.h"
#include "remoting/cluster/region.h"

#define FAILURE_TEXT_BYTES sizeof(((brant_failure *)NULL)->text)
#define POLLED_MAX 8 /* Inspections for other nodes. A further one ends the oldest. */

/* One worker's part. An entity may be on any lcore, and a guardian is on every worker. */
struct sitting {
	struct portrait portrait;
	const char *entity; /* "TYPE/ID", while that is being looked for. */
	brant_ref found;
};

struct inspection {
	struct waiting waiting;
	brant_system *system;
	json_int_t id;            /* Of one that another node polls. */
	struct inspection *older; /* Among those. */
	char target[BRANT_PATH_MAX];
	bool seeks_entity;
	bool is_over;
	json_t *outcome; /* A portrait, or {"failure":WORD,"detail":TEXT}. NULL without memory. */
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

/* Takes @p outcome. */
static void settle(struct inspection *inspection, json_t *outcome)
{
	inspection->outcome = outcome;
	inspection->is_over = true;
}

static void fail(struct inspection *inspection, const char *reason, const char *detail)
{
	settle(inspection, json_pack("{s:s, s:o}", "failure", reason, "detail", json_text(detail)));
}

static void fail_for_want_of_actor(struct inspection *inspection, brant_reason reason)
{
	fail(inspection, brant_reason_name(reason),
	     "no actor lives there now; 'brantctl actors' lists those that do");
}

static void begin_portrait(struct inspection *inspection, brant_ref actor)
{
	bool is_guardian = (uint32_t)actor.cell >> CELL_SLOT_SHIFT < SLOT_FIRST_FREE;

	clear_sittings(inspection);
	inspection->seeks_entity = false;
	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		struct portrait *portrait = &inspection->sittings[i].portrait;
		struct host *host = inspection->system->hosts[i];

		if (!worker_is_of_interest(host) ||
		    !(is_guardian || i == place_worker(actor.place)))
			continue;
		portrait->lookup.step = portrait_step;
		portrait->word = actor.cell;
		lookup_post(&portrait->lookup, host);
	}
}

static void begin_search(struct inspection *inspection, const char *entity)
{
	brant_system *system = inspection->system;

	inspection->seeks_entity = true;
	for (unsigned i = 0; i < system->config.lcores; i++) {
		inspection->sittings[i].entity = entity;
		inspection->sittings[i].portrait.lookup.step = find_entity;
		lookup_post(&inspection->sittings[i].portrait.lookup, system->hosts[i]);
	}
}

/* brantctl then asks where it lives. */
static void answer_absent(struct inspection *inspection)
{
	settle(inspection,
	       json_pack("{s:o, s:n}", "node", json_text(inspection->system->name), "phase"));
}

static struct inspection *create(brant_system *system)
{
	struct inspection *inspection =
		calloc(1, sizeof(*inspection) + HOSTS_MAX * sizeof(struct sitting));

	if (inspection)
		inspection->system = system;
	return inspection;
}

static void destroy(struct inspection *inspection)
{
	clear_sittings(inspection);
	json_decref(inspection->outcome);
	free(inspection);
}

static void begin(struct inspection *inspection, const char *target)
{
	brant_reason reason;
	struct path path;
	brant_ref actor;

	snprintf(inspection->target, sizeof(inspection->target), "%s", target);
	if (!path_parse(inspection->target, strlen(target), &path) || path.has_wildcard)
		fail(inspection, brant_reason_name(BRANT_REASON_BAD_PATH),
		     "write /user/NAME or /sharded/TYPE/ID; only 'brantctl actors' takes "
		     "wildcards");
	else if (path.is_sharded)
		begin_search(inspection, path.local + strlen(SHARDED_PREFIX));
	else if (!names_is_local(inspection->system, &path))
		answer_absent(inspection);
	else if ((reason = names_resolve(inspection->system, &path, &actor)) != BRANT_REASON_NONE)
		fail_for_want_of_actor(inspection, reason);
	else
		begin_portrait(inspection, actor);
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

static void fail_for_silence(struct inspection *inspection, const struct host *host)
{
	json_t *silence = describe_silence(&inspection->waiting, host);
	const char *state = json_string_value(json_object_get(silence, "state")) ?: "silent";
	const char *holder = text_at(silence, "actor");
	char detail[sizeof(brant_error)];

	snprintf(detail, sizeof(detail), "%s %u is %s%s%s, and only it can look at its actors",
		 host_kind_name(host), host->index, state, *holder ? " in " : "", holder);
	fail(inspection, state, detail);
	json_decref(silence);
}

static void conclude(struct inspection *inspection)
{
	struct portrait *drawn = NULL;

	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		struct portrait *portrait = &inspection->sittings[i].portrait;

		if (portrait->lookup.host && !lookup_is_done(&portrait->lookup)) {
			fail_for_silence(inspection, portrait->lookup.host);
			return;
		}
		if (drawn)
			drawn->children += portrait->children;
		else if (portrait->outline.path)
			drawn = portrait;
	}
	if (drawn)
		settle(inspection, describe_portrait(inspection->system, drawn));
	else if (inspection->seeks_entity)
		answer_absent(inspection);
	else
		fail_for_want_of_actor(inspection, BRANT_REASON_NO_SUCH_PATH);
}

static bool awaits_workers(struct inspection *inspection)
{
	bool goes_on = false;

	for (unsigned i = 0; i < inspection->waiting.worker_count; i++)
		goes_on |= waiting_goes_on(&inspection->waiting,
					   &inspection->sittings[i].portrait.lookup);
	return goes_on;
}

/* @return Whether it is over. */
static bool advance(struct inspection *inspection)
{
	bool goes_on;

	if (inspection->is_over)
		return true;
	goes_on = awaits_workers(inspection);
	for (unsigned i = 0; i < inspection->waiting.worker_count; i++) {
		const struct sitting *sitting = &inspection->sittings[i];

		if (lookup_is_done(&sitting->portrait.lookup) && !brant_is_nobody(sitting->found)) {
			begin_portrait(inspection, sitting->found);
			goes_on = awaits_workers(inspection);
			break;
		}
	}
	if (!goes_on)
		conclude(inspection);
	return !goes_on;
}

static void start_inspect(struct connection *connection, const json_t *request)
{
	struct inspection *inspection = create(connection->node->system);

	if (!inspection) {
		connection_answer(connection, NULL);
		return;
	}
	connection->state = inspection;
	waiting_open(&inspection->waiting, connection, request, 0);
	begin(inspection, text_at(request, "target"));
}

static void advance_inspect(struct connection *connection)
{
	struct inspection *inspection = connection->state;

	if (!advance(inspection))
		return;
	if (*text_at(inspection->outcome, "failure"))
		connection_fail(connection, text_at(inspection->outcome, "failure"), "%s",
				text_at(inspection->outcome, "detail"));
	else
		connection_answer(connection, json_incref(inspection->outcome));
	connection_finish(connection);
}

static void end_inspect(struct connection *connection)
{
	struct inspection *inspection = connection->state;

	waiting_close(&inspection->waiting);
	destroy(inspection);
}

/* @return What it has taken out of the list. */
static struct inspection *take_out(struct inspection **link)
{
	struct inspection *inspection = *link;

	*link = inspection->older;
	return inspection;
}

/* The question is {"id":N,"target":…,"timeout_ns":N}. It gets null until the workers are done. */
json_t *answer_inspect(brant_node *node, brant_ctx *ctx, const json_t *question)
{
	struct inspection **link = &node->inspections;
	json_int_t id = integer_at(question, "id");
	json_t *outcome;

	for (unsigned count = 1; *link && (*link)->id != id; count++)
		if (count < POLLED_MAX)
			link = &(*link)->older;
		else
			destroy(take_out(link));
	if (!*link) {
		struct inspection *inspection = create(node->system);

		if (!inspection)
			return NULL;
		inspection->id = id;
		inspection->older = node->inspections;
		node->inspections = inspection;
		link = &node->inspections;
		waiting_open_polled(&inspection->waiting, ctx, question);
		begin(inspection, text_at(question, "target"));
	}
	if (!advance(*link))
		return json_null();
	outcome = json_incref((*link)->outcome);
	destroy(take_out(link));
	return outcome;
}

void inspections_close(brant_node *node)
{
	while (node->inspections)
		destroy(take_out(&node->inspections));
}

const struct command inspect_commands[] = {
	{ "inspect", start_inspect, advance_inspect, waiting_interrupt, end_inspect },
	{ 0 },
};
