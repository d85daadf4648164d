#include "mgmt/sim/journal.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/persistence/memory.h"
#include "dataplane/error.h"
#include "dataplane/random.h"
#include "mgmt/node/journal.h"
#include "mgmt/sim/state.h"

#define DEFAULT_DELAY_NS BRANT_US(100)

static int reach(const struct journal_way *way, brant_error *error)
{
	return way->faults.is_unreachable
		       ? error_set(error, -ENOTCONN, "the simulated journal cannot be reached")
		       : 0;
}

static int before(void *owner, enum store_call call, brant_error *error)
{
	struct journal_way *way = owner;

	(void)call;
	if (way->faults.is_unreachable || !chance_happens(&way->random_state, way->faults.failure))
		return reach(way, error);
	return error_set(error, -EIO, "the simulated journal has failed");
}

static int after_commit(void *owner, enum store_call call, brant_error *error)
{
	struct journal_way *way = owner;

	(void)call;
	if (!chance_happens(&way->random_state, way->faults.failure_after_commit))
		return 0;
	return error_set(error, -EIO, "the simulated journal has failed after its commit");
}

static int find_lasting(brant_sim *sim, const brant_sim_node *owner, const char *name,
			struct store *store, brant_error *error)
{
	struct lasting_store *lasting;

	SLIST_FOREACH(lasting, &sim->stores, in_sim)
		if (lasting->owner == owner && strcmp(lasting->name, name) == 0)
			break;
	if (!lasting) {
		lasting = malloc(sizeof(*lasting) + strlen(name) + 1);
		if (!lasting || memory_backend.open(NULL, &lasting->memory, error) < 0) {
			free(lasting);
			return error_set(error, -ENOMEM, "there is no memory for a journal");
		}
		lasting->owner = owner;
		memcpy(lasting->name, name, strlen(name) + 1);
		SLIST_INSERT_HEAD(&sim->stores, lasting, in_sim);
	}
	*store = (struct store){ &memory_backend, lasting->memory };
	return 0;
}

void lasting_stores_free(struct lasting_stores *stores)
{
	for (struct lasting_store *lasting; (lasting = SLIST_FIRST(stores)); free(lasting)) {
		SLIST_REMOVE_HEAD(stores, in_sim);
		memory_backend.close(lasting->memory);
	}
}

static bool has_scheme(const char *url, const char *scheme)
{
	return strncmp(url, scheme, strlen(scheme)) == 0 && url[strlen(scheme)] == ':';
}

static int open_store(brant_node *node, struct journal_way *way, brant_error *error)
{
	brant_sim_node *machine = machine_of(node);
	const char *url = node->config->journal;
	bool is_database = url && (has_scheme(url, "postgresql") || has_scheme(url, "postgres"));
	int rc;

	way->backend.scheme = is_database ? "postgresql" : "leveldb";
	way->backend.is_shared = is_database;
	way->is_lasting = !url || is_database || has_scheme(url, "leveldb");
	if (way->is_lasting)
		return find_lasting(machine->sim, is_database ? NULL : machine,
				    url ? strchr(url, ':') : node->config->data_dir ?: "",
				    &way->faulty.inner, error);
	rc = node_open_store(node, &way->faulty.inner, error);
	if (rc == 0) {
		way->backend.scheme = way->faulty.inner.backend->scheme;
		way->backend.is_shared = way->faulty.inner.backend->is_shared;
		if (!way->faulty.inner.backend->swap_lease)
			way->backend.swap_lease = NULL;
	}
	return rc;
}

static int open_way(void *node, struct store *store, brant_error *error)
{
	struct journal_way *way = &machine_of(node)->journal;

	way->backend = faulty_backend;
	way->faulty =
		(struct faulty_store){ .before = before, .after = after_commit, .owner = way };
	*store = (struct store){ &way->backend, &way->faulty };
	return reach(way, error) ?: open_store(node, way, error);
}

static void close_way(void *node, struct store *store)
{
	if (!machine_of(node)->journal.is_lasting)
		store->backend->close(store->self);
}

static uint64_t delay_ns(void *node)
{
	struct journal_way *way = &machine_of(node)->journal;
	uint64_t jitter_ns = way->faults.jitter_ns;

	return time_after(way->faults.delay_ns ?: DEFAULT_DELAY_NS,
			  jitter_ns ? random_next(&way->random_state) % jitter_ns : 0);
}

struct journal_config sim_journal_config(void)
{
	return (struct journal_config){ .open = open_way,
					.close = close_way,
					.delay_ns = delay_ns };
}

int brant_sim_set_journal_sized(brant_sim_node *machine, const brant_sim_journal *given,
				brant_error *error, size_t journal_size)
{
	brant_sim_journal faults;

	if (options_read(&faults, sizeof(faults), given, journal_size) < 0)
		return error_set(error, -ENOTSUP, "the journal's faults need a newer Brant than %s",
				 brant_version());
	if (!is_chance(faults.failure) || !is_chance(faults.failure_after_commit))
		return error_set(error, -EINVAL,
				 "failure and failure_after_commit are chances from 0 to 1; "
				 "write 5%% as 0.05");
	machine->journal.faults = faults;
	machine->journal.random_state = brant_sim_random(machine->sim);
	return 0;
}
