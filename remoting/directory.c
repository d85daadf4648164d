#include "remoting/directory.h"

#include <string.h>

bool directory_open(struct directory *directory)
{
	directory->listings = table_create();
	directory->names = table_create();
	directory->dials = table_create();
	atomic_init(&directory->version, 1);
	return directory->listings && directory->names && directory->dials;
}

void directory_close(struct directory *directory)
{
	table_destroy(directory->listings);
	table_destroy(directory->names);
	table_destroy(directory->dials);
}

static bool directory_changed(struct directory *directory, bool has_changed)
{
	if (has_changed)
		atomic_fetch_add(&directory->version, 1);
	return has_changed;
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

void directory_set_unmet_seeds(struct directory *directory, bool has_unmet_seeds)
{
	directory_changed(directory, atomic_exchange(&directory->has_unmet_seeds,
						     has_unmet_seeds) != has_unmet_seeds);
}

/* Without memory the request is lost, and its messages become dead letters at their deadline. */
void directory_ask_dial(struct directory *directory, struct net_address address)
{
	uint64_t key = address_key(address);

	table_add(directory->dials, &key, sizeof(key), &address, sizeof(address));
	atomic_store(&directory->has_dials, true);
}

struct dial_taker {
	struct directory *directory;
	void (*dial)(struct net_address address, void *argument);
	void *argument;
};

static void take_dial(const void *value, void *argument)
{
	const struct dial_taker *taker = argument;
	struct net_address address = *(const struct net_address *)value;
	uint64_t key = address_key(address);

	table_remove(taker->directory->dials, &key, sizeof(key));
	taker->dial(address, taker->argument);
}

void directory_take_dials(struct directory *directory,
			  void (*dial)(struct net_address address, void *argument), void *argument)
{
	if (atomic_exchange(&directory->has_dials, false))
		table_each(directory->dials, take_dial,
			   &(struct dial_taker){ directory, dial, argument });
}
