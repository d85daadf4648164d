#include "mgmt/node/record.h"

#include <errno.h>

#include <xxhash.h>

#include "actors/diagnosis/epitaphs.h"
#include "actors/diagnosis/scribe.h"
#include "dataplane/error.h"

static void note(brant_node *node, enum incident_kind kind, const char *text)
{
	struct incident incident = { 0 };

	INCIDENT_SET(incident.text, text);
	recorder_add(node->record.recorder,
		     &(struct occurrence){ .kind = kind, .worker = INCIDENT_NO_WORKER }, &incident);
}

static bool starts_with(const char *text, const char *start)
{
	return strncmp(text, start, strlen(start)) == 0;
}

/* @return 0 for a line that is not recorded. */
static enum incident_kind kind_of_line(brant_log_level level, const char *source)
{
	static const char *const network[] = { "remoting", "cluster", "port",  "udp",
					       "tcp",      "seeds",   "client" };

	for (size_t i = 0; i < ARRAY_COUNT(network); i++)
		if (!strcmp(source, network[i]))
			return INCIDENT_NETWORK;
	if (!strcmp(source, "journal"))
		return INCIDENT_JOURNAL;
	/* Stalls and failures have entries of their own, and a user's log is not Brant's to keep.
	 */
	if (level < BRANT_WARNING || !strcmp(source, "watchdog") || starts_with(source, "/user") ||
	    starts_with(source, "/sharded"))
		return 0;
	return INCIDENT_WARNING;
}

static void hear_line(void *argument, brant_log_level level, const char *source, const char *text)
{
	brant_node *node = argument;
	struct occurrence occurrence = { .kind = kind_of_line(level, source),
					 .worker = INCIDENT_NO_WORKER };
	struct incident incident;

	if (!occurrence.kind)
		return;
	occurrence.subject = XXH3_64bits(text, strlen(text));
	occurrence.now_ns = clock_now_ns(node->platform->clock);
	if (recorder_fold(node->record.recorder, &occurrence))
		return;
	incident = (struct incident){ .flags = level < BRANT_WARNING ? INCIDENT_IS_ROUTINE : 0 };
	INCIDENT_SET(incident.sender, source);
	INCIDENT_SET(incident.text, text);
	recorder_add(node->record.recorder, &occurrence, &incident);
}

int record_open(brant_node *node, brant_error *error)
{
	const struct simulated_clock *clock = node->platform->clock;
	const brant_config *config = node->config;
	brant_system *system = node->system;
	brant_error trouble = { "" };

	node->record.epitaphs = epitaphs_create();
	if (node->record.epitaphs)
		node->record.recorder = recorder_create(clock, system_incarnation(system));
	if (!node->record.recorder)
		return error_set(error, -ENOMEM, "there is no memory for the record of incidents");
	system->epitaphs = node->record.epitaphs;
	system->recorder = node->record.recorder;
	if (config->data_dir && !clock)
		node->record.scribe = scribe_start(system->recorder, config->data_dir, system->name,
						   node->log, &trouble);
	note(node, INCIDENT_START, "version " BRANT_VERSION_TEXT);
	log_set_tap(node->log, hear_line, node);
	if (*trouble.text)
		log_write(node->log, BRANT_WARNING, "record", "%s", trouble.text);
	return 0;
}

void record_note_rebirth(brant_node *node)
{
	recorder_set_incarnation(node->record.recorder, system_incarnation(node->system));
	note(node, INCIDENT_START, "a new incarnation in the same process");
}

void record_end(brant_node *node, bool is_stuck)
{
	if (!node->record.recorder)
		return;
	note(node, INCIDENT_STOP,
	     is_stuck                                     ? "a handler was stuck"
	     : atomic_load(&node->phase) == NODE_STARTING ? "it could not start; see its log"
							  : "");
	scribe_stop(node->record.scribe);
	node->record.scribe = NULL;
}

void record_close(brant_node *node)
{
	recorder_destroy(node->record.recorder);
	epitaphs_destroy(node->record.epitaphs);
}
