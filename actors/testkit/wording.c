#include "actors/testkit/wording.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/naming/names.h"
#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"

#define CUT_MARK "..."
#define SHOWN_BYTES_MAX 32
#define SHOWN_JSON_MAX 240

void phrase_add(struct phrase *phrase, const char *format, ...)
{
	size_t used = strlen(phrase->text);
	size_t room = sizeof(phrase->text) - used;
	va_list arguments;

	va_start(arguments, format);
	if ((size_t)vsnprintf(phrase->text + used, room, format, arguments) >= room)
		memcpy(phrase->text + sizeof(phrase->text) - sizeof(CUT_MARK), CUT_MARK,
		       sizeof(CUT_MARK));
	va_end(arguments);
}

void phrase_add_duration(struct phrase *phrase, uint64_t duration_ns)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	unsigned unit = 0;

	for (; unit < 3 && duration_ns % 1000 == 0; unit++)
		duration_ns /= 1000;
	phrase_add(phrase, "%" PRIu64 " %s", duration_ns, units[unit]);
}

void phrase_add_type(struct phrase *phrase, const brant_ctx *ctx, uint32_t type)
{
	const brant_message_type *known = type_by_id(brant_system_of(ctx)->types, type);

	if (known)
		phrase_add(phrase, "%s", known->name);
	else
		phrase_add(phrase, "type %#x", type);
}

void phrase_add_payload(struct phrase *phrase, const brant_ctx *ctx, uint32_t type,
			const void *data, size_t size)
{
	const brant_message_type *known = type_by_id(brant_system_of(ctx)->types, type);
	size_t json_size;
	char *json;

	if (known && payload_to_json(known, data, size, &json, &json_size, NULL) == 0) {
		phrase_add(phrase, " %.*s%s", SHOWN_JSON_MAX, json,
			   json_size > SHOWN_JSON_MAX ? CUT_MARK : "");
		free(json);
		return;
	}
	phrase_add(phrase, " [%zu bytes%s", size, size ? ": " : "");
	for (size_t i = 0; i < MIN(size, SHOWN_BYTES_MAX); i++)
		phrase_add(phrase, "%02x", ((const uint8_t *)data)[i]);
	phrase_add(phrase, "%s]", size > SHOWN_BYTES_MAX ? CUT_MARK : "");
}

/* The host of a live actor, if this thread may read it: as it may any in a simulated system. */
static const struct host *readable_host(const brant_ctx *ctx, brant_ref ref)
{
	const struct host *host = host_of(ctx);

	if (!host_knows_worker(host, ref.place))
		return NULL;
	host = host->system->hosts[place_worker(ref.place)];
	return host_is_mine(host) && phase_takes_mail(word_phase(&host->cells, ref.cell)) ? host
											  : NULL;
}

void phrase_add_ref(struct phrase *phrase, const brant_ctx *ctx, brant_ref ref)
{
	const struct host *host = brant_is_nobody(ref) ? NULL : readable_host(ctx, ref);
	char path[BRANT_PATH_MAX];

	if (host) {
		names_local_path(host, slot_of(&host->cells, ref.cell), path);
		phrase_add(phrase, "%s", path);
	} else if (brant_is_nobody(ref)) {
		phrase_add(phrase, "nobody");
	} else {
		phrase_add(phrase, "actor #%" PRIx64, brant_incarnation(ref));
	}
}

void phrase_add_message(struct phrase *phrase, const brant_ctx *ctx, const brant_msg *msg)
{
	const struct brant_dead_letter *dead = BRANT_AS(msg, brant_dead_letter);

	if (dead) {
		phrase_add(phrase, "a dead letter of ");
		phrase_add_type(phrase, ctx, dead->type);
		phrase_add(phrase, " for %s", brant_reason_name(dead->reason) ?: "no known reason");
		return;
	}
	phrase_add_type(phrase, ctx, msg->type);
	phrase_add_payload(phrase, ctx, msg->type, brant_msg_data(msg), msg->size);
	phrase_add(phrase, " from ");
	phrase_add_ref(phrase, ctx, msg->sender);
}

int fail_with_seed(brant_error *error, int code, uint64_t seed, const char *expected,
		   const char *instead)
{
	return error_set(error, code, "expected %s, but %s (seed %" PRIu64 ")", expected, instead,
			 seed);
}

static uint64_t seed_of(const brant_system *system)
{
	return system->config.driver ? system->config.driver->seed : system->config.seed;
}

int fail_expectation(brant_error *error, int code, const brant_ctx *ctx, const char *expected,
		     const char *instead)
{
	const brant_system *system = brant_system_of(ctx);

	if (!system->config.clock)
		return error_set(error, code, "expected %s, but %s", expected, instead);
	return fail_with_seed(error, code, seed_of(system), expected, instead);
}

int fail_ledger(brant_system *system, const char *expected, brant_error *error)
{
	struct phrase instead = { 0 };
	struct system_status status;
	brant_ledger ledger;
	uint64_t dead = 0;

	system_read_status(system, &status);
	brant_ledger_read(system, &ledger);
	for (unsigned reason = 0; reason < BRANT_REASON_LIMIT; reason++)
		dead += ledger.dead_letters[reason];
	phrase_add(&instead,
		   "%" PRIu64 " actor(s) are left, and of %" PRIu64 " message(s) sent, %" PRIu64
		   " were handled, %" PRIu64 " are dead letters and %" PRIu64 " are in flight",
		   status.actors, ledger.sent, ledger.handled, dead, ledger.in_flight);
	if (system->config.driver)
		phrase_add(&instead,
			   "; node %s also received %" PRIu64 ", transmitted %" PRIu64
			   " and left %" PRIu64 " unconfirmed",
			   system->name, ledger.received, ledger.transmitted, ledger.unconfirmed);
	return fail_with_seed(error, -EPROTO, seed_of(system), expected, instead.text);
}

int check_end(brant_system *system, brant_error *error)
{
	struct system_status status;
	brant_ledger ledger;

	system_read_status(system, &status);
	brant_ledger_read(system, &ledger);
	if (!status.actors && !ledger.in_flight && brant_ledger_balances(&ledger))
		return 0;
	return fail_ledger(system, "every actor to stop and the ledger to balance", error);
}

void phrase_add_livelock(struct phrase *phrase, uint64_t steps)
{
	phrase_add(phrase,
		   "the actors were still busy after %" PRIu64 " steps in which no time passed: "
		   "that is a livelock, or else raise steps_max",
		   steps);
}

int fail_livelock(brant_error *error, const struct patience *patience, const char *expected)
{
	struct phrase instead = { 0 };

	phrase_add_livelock(&instead, patience->steps);
	return fail_expectation(error, -ELOOP, patience->ctx, expected, instead.text);
}

int fail_wrong_thread(brant_error *error)
{
	return error_set(error, -EPERM,
			 "a kit or a probe is for the thread that made it, outside any handler");
}
