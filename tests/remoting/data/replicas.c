#include "tests/remoting/data/replicas.h"

#include <stdio.h>
#include <stdlib.h>

#include <xxhash.h>

#include "remoting/cluster/data/types/treap.h"

const struct brant_data_reply *answer;

BRANT_MODULE(replicating, brant_data_start);

void replicas_form(unsigned count, const char *settings)
{
	fleet_begin(1, count, settings);
	fleet.module = &replicating_module;
	fleet.prints_log = getenv("BRANT_TEST_LOG");
	fleet_form(count);
}

int64_t number_of(brant_value counter)
{
	int64_t number;

	return !counter.type || brant_value_number(&counter, &number) ? NO_NUMBER : number;
}

int64_t number_at(unsigned node, const char *key)
{
	return GET(node, key) ? NO_NUMBER : number_of(brant_data_value(answer));
}

const char *elements_at(unsigned node, const char *key)
{
	static char text[256];
	int result = GET(node, key, BRANT_ORSET);
	size_t length = 0;
	brant_value set;

	if (result)
		return strerrorname_np(-result);
	set = brant_data_value(answer);
	text[0] = '\0';
	for (brant_bytes at = { 0 }; length < sizeof(text) && brant_value_next(&set, &at);)
		length += snprintf(text + length, sizeof(text) - length, "%.*s ", (int)at.size,
				   (const char *)at.data);
	return text;
}

int fill_set(unsigned node, const char *key, unsigned first, unsigned count, unsigned size)
{
	static char names[BRANT_DATA_CHANGES_MAX][BRANT_DATA_ELEMENT_MAX + 1];
	static brant_change changes[BRANT_DATA_CHANGES_MAX];
	int result = 0;

	for (unsigned done = 0, batch; done < count && !result; done += batch) {
		batch = MIN(count - done, (unsigned)BRANT_DATA_CHANGES_MAX);
		for (unsigned i = 0; i < batch; i++) {
			snprintf(names[i], sizeof(names[i]), "%0*u", (int)size, first + done + i);
			changes[i] = (brant_change){ BRANT_DATA_ADD, .value = { names[i], size } };
		}
		result = UPDATE(node, key, BRANT_ORSET, changes, batch);
	}
	return result;
}

/* NOLINTNEXTLINE(misc-no-recursion): maps nest BRANT_DATA_DEPTH_MAX deep. */
static uint64_t fingerprint(brant_value value)
{
	bool is_map = value.type >= BRANT_ORMAP && value.type <= BRANT_PNCOUNTERMAP;
	brant_bytes bytes = brant_value_bytes(&value);
	uint64_t hash = (uint64_t)number_of(value) * 32 + value.type * 2ULL;

	hash = XXH64(bytes.data, bytes.size, hash + brant_value_is_enabled(&value));
	for (brant_bytes at = { 0 }; brant_value_next(&value, &at);)
		hash = XXH64(at.data, at.size,
			     hash + (is_map ? fingerprint(brant_value_at(&value, at)) : 0));
	return hash;
}

static int add_hash(struct crdt_record *entry, void *sum)
{
	*(uint64_t *)sum += entry->hash;
	return 0;
}

/* Two replicas of a counter read alike while each lacks one write of the other's. */
static uint64_t fingerprint_with_entries(brant_value value)
{
	uint64_t sum = fingerprint(value);

	treap_each(&(struct treap){ value.root, .is_by_name = true },
		   &(struct treap_key){ .name = brant_text("") }, add_hash, &sum);
	return sum;
}

bool replicas_match(const char *key)
{
	uint64_t model = 0;

	for (unsigned node = 0; node < fleet.count; node++) {
		uint64_t own;
		int result;

		if (!fleet_node(node))
			continue;
		result = GET(node, key);
		if (result && result != -ENOENT && result != -EIDRM)
			return false;
		own = result ? (uint64_t)result
			     : fingerprint_with_entries(brant_data_value(answer));
		model = model ?: own;
		if (own != model)
			return false;
	}
	return true;
}

bool replicas_await(const char *key, uint64_t limit_ns)
{
	uint64_t began_ns = brant_sim_now(fleet.sim);

	while (!replicas_match(key)) {
		if (brant_sim_now(fleet.sim) - began_ns >= limit_ns)
			return false;
		fleet_run(limit_ns / 20);
	}
	return true;
}

const struct brant_data_listing *list_keys(unsigned node, const char *after, unsigned limit,
					   size_t *count)
{
	struct brant_data_list request = { limit, "" };
	brant_letter letter = { .path = REPLICATOR_PATH,
				.type = BRANT_ID(brant_data_list),
				.data = &request,
				.size = sizeof(request) };
	const brant_msg *reply;

	snprintf(request.after, sizeof(request.after), "%s", after);
	REQUIRE(brant_ask_wait(on(node), &letter, &reply) == 0);
	REQUIRE(BRANT_AS(reply, brant_data_listing));
	*count = BRANT_TAIL_COUNT(reply, brant_data_listing);
	return brant_msg_data(reply);
}

struct data_row row_at(unsigned node, const char *key)
{
	size_t count;
	const struct brant_data_listing *listing = list_keys(node, "", 0, &count);

	for (size_t i = 0; i < count; i++)
		if (!strcmp(listing->rows[i].key, key))
			return listing->rows[i];
	return (struct data_row){ 0 };
}

struct data_status status_at(unsigned node)
{
	struct data_status status;

	data_read_status(fleet_node(node)->system, &status);
	return status;
}

uint64_t total_of(enum data_counter counter)
{
	uint64_t total = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		total += fleet_node(node) ? status_at(node).counters[counter] : 0;
	return total;
}
