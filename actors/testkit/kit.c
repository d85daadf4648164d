/* The kit: a simulated system, with its log in a file in memory. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "actors/system.h"
#include "actors/testkit/wording.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "dataplane/random.h"

#define START_NS BRANT_SECONDS(1)
#define DISPATCHER_THREADS 2

struct brant_kit {
	brant_system *system;
	brant_ctx *ctx;
	struct simulated_clock clock;
	uint64_t steps_max;
	struct dispatcher_config dispatchers[SYSTEM_DISPATCHERS_MAX];
	struct log *log;
	int log_fd;
	off_t log_read_bytes;
	char *lines;
	size_t lines_size;
	size_t lines_expected; /* Where brant_kit_expect_log() goes on from. */
};

static void kit_free(brant_kit *kit)
{
	if (kit->system) {
		system_halt(kit->system);
		system_destroy(kit->system);
	}
	log_close(kit->log);
	if (kit->log_fd >= 0)
		close(kit->log_fd);
	free(kit->lines);
	free(kit);
}

static int open_log(brant_kit *kit, const brant_kit_options *options, brant_error *error)
{
	struct log_config config = { .node_name = options->name,
				     .level = options->log_level ?: BRANT_DEBUG,
				     .synchronous = true };

	config.fd = kit->log_fd = memfd_create("brant-kit-log", MFD_CLOEXEC);
	if (config.fd < 0) {
		int rc = -errno;

		return error_set(error, rc, "cannot make the kit's log: %s", strerror(-rc));
	}
	return log_open(&config, &kit->log, error);
}

static int open_system(brant_kit *kit, const brant_kit_options *options, brant_error *error)
{
	uint64_t random_state = options->seed;
	struct system_config config = { .name = options->name,
					.incarnation = random_next(&random_state) | 1,
					.lcores = options->workers,
					.budget_bytes = options->budget_bytes,
					.log = kit->log,
					.clock = &kit->clock,
					.seed = options->seed,
					.dispatchers = kit->dispatchers };

	for (const char *const *name = options->dispatchers; name && *name; name++) {
		if (config.dispatcher_count == SYSTEM_DISPATCHERS_MAX)
			return error_set(error, -EINVAL, "a kit can have at most %d dispatchers",
					 SYSTEM_DISPATCHERS_MAX);
		kit->dispatchers[config.dispatcher_count++] =
			(struct dispatcher_config){ .name = *name, .threads = DISPATCHER_THREADS };
	}
	return system_create(&config, &kit->system, error) ?: system_start(kit->system, error);
}

int brant_kit_create_sized(const brant_kit_options *given, brant_kit **created, brant_error *error,
			   brant_message_list messages, size_t options_size)
{
	brant_kit_options options;
	brant_kit *kit;
	int rc;

	*created = NULL;
	if (options_read(&options, sizeof(options), given, options_size) < 0)
		return error_set(error, -ENOTSUP, "the kit's options need a newer Brant than %s",
				 brant_version());
	options.name = options.name ?: "kit";
	kit = malloc(sizeof(*kit));
	if (!kit)
		return error_set(error, -ENOMEM, "there is no memory for the kit");
	*kit = (brant_kit){ .clock.now_ns = START_NS, .steps_max = options.steps_max };
	rc = open_log(kit, &options, error) ?: open_system(kit, &options, error);
	if (rc == 0)
		rc = type_registry_add(system_types(kit->system), "test", messages, error);
	if (rc == 0 && brant_attach(kit->system, &kit->ctx) < 0)
		rc = error_set(error, -ENOMEM, "there is no memory for the kit's context");
	if (rc == 0)
		*created = kit;
	else
		kit_free(kit);
	return rc;
}

brant_ctx *brant_kit_ctx(brant_kit *kit)
{
	return kit->ctx;
}

int brant_kit_advance(brant_kit *kit, uint64_t duration_ns, brant_error *error)
{
	struct patience patience;
	int rc;

	if (!can_wait(kit->ctx))
		return fail_wrong_thread(error);
	patience = patience_begin(kit->ctx, duration_ns, kit->steps_max);
	while ((rc = patience_step(&patience)) == 0)
		;
	return rc == -ELOOP ? fail_livelock(error, &patience, "the system to come to rest") : 0;
}

int brant_kit_settle(brant_kit *kit, brant_error *error)
{
	return brant_kit_advance(kit, 0, error);
}

/* The date is the real one, and would tell two runs of a seed apart. @return The size left. */
static size_t drop_dates(char *text)
{
	char *kept_end = text;

	for (const char *line = text; (line = strchr(line, ' '));) {
		size_t size = strcspn(++line, "\n");

		size += line[size] == '\n';
		memmove(kept_end, line, size);
		kept_end += size;
		line += size;
	}
	*kept_end = '\0';
	return kept_end - text;
}

const char *brant_kit_log(brant_kit *kit)
{
	size_t new_bytes = lseek(kit->log_fd, 0, SEEK_END) - kit->log_read_bytes;
	char *lines = realloc(kit->lines, kit->lines_size + new_bytes + 1);
	char *fresh;
	ssize_t got;

	if (!lines)
		return NULL;
	kit->lines = lines;
	fresh = lines + kit->lines_size;
	got = pread(kit->log_fd, fresh, new_bytes, kit->log_read_bytes);
	if (got < 0)
		return NULL;
	fresh[got] = '\0';
	kit->log_read_bytes += got;
	kit->lines_size += drop_dates(fresh);
	return lines;
}

static int fail_log(const brant_kit *kit, const char *text, brant_error *error)
{
	const char *rest = kit->lines + kit->lines_expected;
	size_t size = kit->lines_size - kit->lines_expected;
	const char *last_break = size ? memrchr(rest, '\n', size - 1) : NULL;
	const char *last = last_break ? last_break + 1 : rest;
	struct phrase expected = { 0 };
	struct phrase instead = { 0 };

	phrase_add(&expected, "a log line with \"%s\"", text);
	if (size)
		phrase_add(&instead, "none has it; the last is \"%.*s\"", (int)strcspn(last, "\n"),
			   last);
	else
		phrase_add(&instead, "there are no new lines");
	return fail_expectation(error, -ENOMSG, kit->ctx, expected.text, instead.text);
}

int brant_kit_expect_log(brant_kit *kit, const char *text, brant_error *error)
{
	int rc = brant_kit_settle(kit, error);
	const char *found;

	if (rc < 0)
		return rc;
	if (!brant_kit_log(kit))
		return error_set(error, -ENOMEM, "there is no memory for the kit's log");
	found = strstr(kit->lines + kit->lines_expected, text);
	if (!found)
		return fail_log(kit, text, error);
	found = strchrnul(found, '\n');
	kit->lines_expected = found - kit->lines + (*found == '\n');
	return 0;
}

static int check_end(const brant_kit *kit, brant_error *error)
{
	struct phrase instead = { 0 };
	struct system_status status;
	brant_ledger ledger;
	uint64_t dead = 0;

	system_read_status(kit->system, &status);
	brant_ledger_read(kit->system, &ledger);
	if (!status.actors && !ledger.in_flight && brant_ledger_balances(&ledger))
		return 0;
	for (unsigned reason = 0; reason < BRANT_REASON_LIMIT; reason++)
		dead += ledger.dead_letters[reason];
	phrase_add(&instead,
		   "%" PRIu64 " actor(s) are left, and of %" PRIu64 " message(s) sent, %" PRIu64
		   " were handled, %" PRIu64 " are dead letters and %" PRIu64 " are in flight",
		   status.actors, ledger.sent, ledger.handled, dead, ledger.in_flight);
	return fail_expectation(error, -EPROTO, kit->ctx,
				"every actor to stop and the ledger to balance", instead.text);
}

int brant_kit_finish(brant_kit *kit, brant_error *error)
{
	int rc;

	if (!kit)
		return 0;
	if (!can_wait(kit->ctx))
		return fail_wrong_thread(error);
	/* The probes go last, so that what stopping actors tell them is no dead letter. */
	system_stop_actors(kit->system, 0);
	brant_detach(kit->ctx);
	for (uint64_t left = kit->steps_max ?: BRANT_KIT_DEFAULT_STEPS_MAX;
	     left && system_step(kit->system); left--)
		;
	rc = check_end(kit, error);
	kit_free(kit);
	return rc;
}
