#include "office.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <brant/module.h>

#include "actors/host.h"
#include "actors/queries/cursor.h"
#include "dataplane/error.h"
#include "tests/support/folder.h"

#define PATIENCE_NS BRANT_SECONDS(60)
#define SEEDS 5

struct office office;
brant_ctx *tester;
brant_probe *probe;
brant_error last_error;

/* A thread blocks. With no threads, the journal has to come back later. */
static int before(void *owner, enum store_call call, brant_error *why)
{
	unsigned bit = 1U << call;

	(void)owner;
	while (office.stalls & bit) {
		office.stalled |= bit;
		if (!office.rig.has_threads)
			return error_set(why, -ENOTCONN, "the store is slow");
		usleep(200);
	}
	if (office.unreachable & bit)
		return error_set(why, -ENOTCONN, "the store is away");
	return office.fails & bit ? error_set(why, office.failure ?: -EIO, "the disk is broken")
				  : 0;
}

static int after(void *owner, enum store_call call, brant_error *why)
{
	(void)owner;
	return office.fails_after & 1U << call ? error_set(why, -EIO, "the answer is lost") : 0;
}

struct visit {
	brant_stored_visitor *visit;
	void *argument;
};

static bool visit_unless_lost(void *argument, const brant_stored *stored)
{
	const struct visit *real = argument;

	return stored->sequence == office.lost_event || real->visit(real->argument, stored);
}

static int replay(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		  brant_stored_visitor *visit, void *argument, brant_error *why)
{
	return office.backend->replay(store, id, from, to, max, visit_unless_lost,
				      &(struct visit){ visit, argument }, why);
}

static int claim(void *store, brant_history *histories, size_t count, brant_error *why)
{
	for (size_t i = 0; office.has_damaged_head && i < count; i++)
		if (id_compare(histories[i].id, text_bytes("purse/a")) == 0)
			return error_set(why, -EBADMSG, "a head is damaged");
	return office.backend->claim(store, histories, count, why);
}

static int open_leveldb(void *faulty, struct store *store, brant_error *why)
{
	const char *path = getenv("BRANT_LEVELDB_MODULE");
	void *library = path ? dlopen(path, RTLD_NOW) : NULL;
	const brant_module *const *entry = library ? dlsym(library, "brant_module_entry") : NULL;
	char url[sizeof("leveldb:/store") + sizeof(office.folder)];

	snprintf(office.folder, sizeof(office.folder), "%s/brant-office-XXXXXX",
		 getenv("TMPDIR") ?: "/tmp");
	REQUIRE(entry && mkdtemp(office.folder));
	snprintf(url, sizeof(url), "leveldb:%s/store", office.folder);
	*store = (struct store){ &faulty_backend, faulty };
	office.store.inner.backend = (*entry)->journal;
	return office.store.inner.backend->open(
		&(brant_journal_setup){ sizeof(brant_journal_setup), url, PATIENCE_NS },
		&office.store.inner.self, why);
}

static void office_open(struct office_options options, unsigned run, bool is_on_leveldb)
{
	static brant_journal_backend lossy;
	struct system_config config = { .lcores = run ? 2 : 1,
					.budget_bytes = options.budget_bytes };
	struct log_config log = { .node_name = "office", .synchronous = true };

	office = (struct office){ .store = { .before = before, .after = after } };
	REQUIRE(transcript_open(&office.transcript, &last_error) == 0);
	log.fd = office.transcript.fd;
	REQUIRE(log_open(&log, &office.log, &last_error) == 0);
	config.log = office.log;
	config.seed = run < SEEDS ? run : 0;
	(run < SEEDS ? rig_open : rig_open_threads)(&office.rig, config);
	tester = office.rig.ctx;
	REQUIRE(journal_create(office.rig.system,
			       &(struct journal_config){
				       .open = is_on_leveldb ? open_leveldb : faulty_open_memory,
				       .owner = &office.store,
				       .recoveries_max = options.recoveries_max,
				       .timeout_ns = options.timeout_ns ?: 10 * PATIENCE_NS },
			       &last_error) == 0);
	REQUIRE(journal_open(office.rig.system, &last_error) == 0);
	office.backend = office.store.inner.backend;
	lossy = *office.backend;
	lossy.replay = replay;
	lossy.claim = claim;
	office.store.inner.backend = &lossy;
	REQUIRE(brant_probe_create(
			tester, &(brant_probe_options){ .name = "probe", .within_ns = PATIENCE_NS },
			&probe) == 0);
}

void shut_down(void)
{
	system_stop_actors(office.rig.system, BRANT_MS(5));
	stall(0);
	CHECK_EQUAL(system_stop_actors(office.rig.system, PATIENCE_NS), 0);
}

static void office_close(void)
{
	brant_system *system = office.rig.system;
	struct driver accountant = { 0 };
	struct system_status status;
	brant_ledger ledger;

	stall(0);
	brant_probe_destroy(probe);
	brant_detach(tester);
	CHECK_EQUAL(system_stop_actors(system, PATIENCE_NS), 0);
	journal_stop(system);
	REQUIRE(system_halt(system) == 0);
	ledger = rig_ledger(&office.rig);
	CU_ASSERT(brant_ledger_balances(&ledger));
	system_read_status(system, &status);
	CHECK_EQUAL(status.actors, 0);
	if (!office.rig.has_threads) {
		CHECK_EQUAL(ledger.in_flight, 0);
		CHECK_EQUAL(journal_status().recoveries, 0);
	}
	system->config.driver = &accountant;
	system_destroy(system);
	CHECK_EQUAL(accountant.unreturned_bytes, 0);
	log_close(office.log);
	transcript_close(&office.transcript);
	if (*office.folder)
		folder_remove(office.folder);
}

void office_run(void (*story)(void), struct office_options options)
{
	unsigned runs = options.runs_once ? 1 : options.needs_clock ? SEEDS : SEEDS + 1;
	unsigned failures = CU_get_number_of_failures();

	for (unsigned run = 0; run < runs && CU_get_number_of_failures() == failures; run++) {
		office_open(options, run, false);
		story();
		office_close();
		if (CU_get_number_of_failures() > failures)
			printf(run < SEEDS ? "\nfailed with seed %u\n" : "\nfailed on threads\n",
			       run);
	}
	if (!options.also_on_leveldb || CU_get_number_of_failures() > failures)
		return;
	office_open(options, 0, true);
	story();
	office_close();
	if (CU_get_number_of_failures() > failures)
		puts("\nfailed on LevelDB");
}

struct journal_status journal_status(void)
{
	struct journal_status status;

	journal_read_status(office.rig.system, &status);
	return status;
}

void settle(void)
{
	for (unsigned quiet = 0; quiet < 2;) {
		rig_settle(&office.rig);
		quiet = journal_status().jobs || journal_status().recoveries ? 0 : quiet + 1;
		AWAIT(!journal_status().jobs);
	}
}

void stall(unsigned calls)
{
	office.stalls = calls;
	office.stalled &= calls;
}

void await_stall(unsigned calls)
{
	AWAIT((office.stalled & calls) == calls);
}

static bool take_history(void *argument, const brant_history *history)
{
	brant_history *wanted = argument;

	if (history->id.size == wanted->id.size &&
	    memcmp(history->id.data, wanted->id.data, wanted->id.size) == 0)
		*wanted = (brant_history){ wanted->id, history->epoch, history->last,
					   history->trimmed };
	return false;
}

brant_history history_of(const char *id)
{
	brant_history history = { .id = text_bytes(id) };

	REQUIRE(office.backend->list(office.store.inner.self, history.id, 1, take_history, &history,
				     &last_error) == 0);
	return history;
}

static bool take_sequence(void *argument, const brant_stored *stored)
{
	*(uint64_t *)argument = stored->sequence;
	return false;
}

const char *snapshots_of(const char *id)
{
	static char text[256];
	size_t length = 0;

	text[0] = 0;
	for (uint64_t at_most = UINT64_MAX, found = 0; length < 200; at_most = found - 1) {
		found = 0;
		REQUIRE(office.backend->load_snapshot(office.store.inner.self, text_bytes(id),
						      at_most, take_sequence, &found,
						      &last_error) == 0);
		if (!found)
			break;
		length += sprintf(text + length, "%s%" PRIu64, length ? " " : "", found);
	}
	return text;
}

void store_record(const char *id, brant_entry entry)
{
	brant_history history = { .id = text_bytes(id) };
	brant_append append;

	REQUIRE(office.backend->claim(office.store.inner.self, &history, 1, &last_error) == 0);
	append = (brant_append){ history.id, history.epoch, history.last + 1, &entry, 1, 0 };
	REQUIRE(office.backend->append(office.store.inner.self, &append, 1, &last_error) == 0);
	CHECK_EQUAL(append.result, 0);
}

void store_snapshot(const char *id, uint64_t sequence, brant_bytes bytes)
{
	brant_stored snapshot = { .id = text_bytes(id), .sequence = sequence, .bytes = bytes };

	REQUIRE(office.backend->save_snapshot(office.store.inner.self, &snapshot, &last_error) ==
		0);
}
