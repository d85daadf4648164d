#include "remoting/directory.h"

#include <string.h>

#define NOTICES_MAX ((uint64_t)4 * REMOTING_PEERS_MAX)

bool directory_open(struct directory *directory)
{
	directory->listings = table_create();
	directory->names = table_create();
	directory->fates = table_create();
	directory->notices = table_create();
	directory->requests = table_create();
	atomic_init(&directory->version, 1);
	return directory->listings && directory->names && directory->fates && directory->notices &&
	       directory->requests;
}

void directory_close(struct directory *directory)
{
	table_destroy(directory->listings);
	table_destroy(directory->names);
	table_destroy(directory->fates);
	table_destroy(directory->notices);
	table_destroy(directory->requests);
}

static bool directory_changed(struct directory *directory, bool has_changed)
{
	if (has_changed)
		atomic_fetch_add(&directory->version, 1);
	return has_changed;
}

void directory_touch(struct directory *directory)
{
	directory_changed(directory, true);
}

bool directory_put(struct directory *directory, const struct listing *listing)
{
	const char *name = listing->profile.name;

	return directory_changed(directory, table_put(directory->listings, name, strlen(name),
						      listing, sizeof(*listing)) == 0);
}

void directory_remove(struct directory *directory, const char *name)
{
	directory_changed(directory, table_remove(directory->listings, name, strlen(name)));
}

bool directory_put_name(struct directory *directory, struct net_address address, const char *name)
{
	uint64_t key = address_key(address);

	return directory_changed(directory, table_put(directory->names, &key, sizeof(key), name,
						      strlen(name) + 1) == 0);
}

void directory_remove_name(struct directory *directory, struct net_address address)
{
	uint64_t key = address_key(address);

	directory_changed(directory, table_remove(directory->names, &key, sizeof(key)));
}

const char *directory_name_at(struct directory *directory, struct net_address address)
{
	uint64_t key = address_key(address);

	return table_find(directory->names, &key, sizeof(key));
}

bool directory_put_fate(struct directory *directory, uint64_t incarnation, const struct fate *fate)
{
	return directory_changed(directory,
				 table_put(directory->fates, &incarnation, sizeof(incarnation),
					   fate, sizeof(*fate)) == 0);
}

void directory_remove_fate(struct directory *directory, uint64_t incarnation)
{
	directory_changed(directory,
			  table_remove(directory->fates, &incarnation, sizeof(incarnation)));
}

static bool copy_value(struct table *table, uint64_t key, void *to, size_t size)
{
	bool entered = rcu_enter();
	const void *value = table_find(table, &key, sizeof(key));

	if (value)
		memcpy(to, value, size);
	rcu_leave(entered);
	return value != NULL;
}

struct fate directory_fate(struct directory *directory, uint64_t incarnation)
{
	struct fate fate = { 0 };

	copy_value(directory->fates, incarnation, &fate, sizeof(fate));
	return fate;
}

void directory_put_notice(struct directory *directory, const struct notice *notice)
{
	uint64_t number = directory->notices_put;

	if (number - atomic_load(&directory->notices_taken) < NOTICES_MAX)
		directory->notices_put += directory_changed(
			directory, table_add(directory->notices, &number, sizeof(number), notice,
					     sizeof(*notice)) == 0);
}

bool directory_take_notice(struct directory *directory, struct notice *notice)
{
	uint64_t number = atomic_load(&directory->notices_taken);

	if (!copy_value(directory->notices, number, notice, sizeof(*notice)))
		return false;
	table_remove(directory->notices, &number, sizeof(number));
	atomic_store(&directory->notices_taken, number + 1);
	return true;
}

void directory_set_unmet_seeds(struct directory *directory, bool has_unmet_seeds)
{
	directory_changed(directory, atomic_exchange(&directory->has_unmet_seeds,
						     has_unmet_seeds) != has_unmet_seeds);
}

struct request_key {
	uint64_t kind;
	uint64_t subject;
};

/* Without memory the request is lost, and its messages become dead letters at their deadline. */
void directory_request(struct directory *directory, const struct request *request)
{
	const struct request_key key = { request->kind, request->subject };

	table_add(directory->requests, &key, sizeof(key), request, sizeof(*request));
	atomic_store(&directory->has_requests, true);
}

struct request_taker {
	struct directory *directory;
	request_server *serve;
	void *argument;
};

static void take_request(const void *value, void *argument)
{
	const struct request_taker *taker = argument;
	const struct request request = *(const struct request *)value;
	const struct request_key key = { request.kind, request.subject };

	table_remove(taker->directory->requests, &key, sizeof(key));
	taker->serve(&request, taker->argument);
}

void directory_take_requests(struct directory *directory, request_server *serve, void *argument)
{
	if (atomic_exchange(&directory->has_requests, false))
		table_each(directory->requests, take_request,
			   &(struct request_taker){ directory, serve, argument });
}
