/* Both live in the table of names, under parents that no actor can be: their place is 0. */
#include "actors/spawning/catalogue.h"

#include <brant/remote_spawn.h>

#include "dataplane/table.h"

enum shelf {
	SHELF_TYPES = 1,
	SHELF_WARDS
};

struct key {
	brant_ref shelf;
	char name[BRANT_TYPE_NAME_MAX + 1];
};

static struct key type_key(const char *name)
{
	struct key key = { .shelf.cell = SHELF_TYPES };

	memcpy(key.name, name, strnlen(name, BRANT_TYPE_NAME_MAX));
	return key;
}

static struct key ward_key(brant_ref ward)
{
	struct key key = { .shelf.cell = SHELF_WARDS };

	memcpy(key.name, &ward, sizeof(ward));
	return key;
}

static bool copy_out(brant_system *system, struct key key, void *value, size_t size)
{
	bool entered = rcu_enter();
	const void *found = table_find(system->names, &key, sizeof(key));

	if (found)
		memcpy(value, found, size);
	rcu_leave(entered);
	return found != NULL;
}

int catalogue_add_type(brant_system *system, const struct registered_type *entry)
{
	struct key key = type_key(entry->type->name);

	return table_add(system->names, &key, sizeof(key), entry, sizeof(*entry));
}

bool catalogue_find_type(brant_system *system, const char *name, struct registered_type *entry)
{
	return copy_out(system, type_key(name), entry, sizeof(*entry));
}

int catalogue_add_ward(brant_system *system, brant_ref ward, brant_ref owner)
{
	struct key key = ward_key(ward);

	return table_put(system->names, &key, sizeof(key), &owner, sizeof(owner));
}

void catalogue_remove_ward(brant_system *system, brant_ref ward)
{
	struct key key = ward_key(ward);

	table_remove(system->names, &key, sizeof(key));
}

brant_ref catalogue_owner(brant_system *system, brant_ref actor)
{
	brant_ref owner = BRANT_NOBODY;

	copy_out(system, ward_key(actor), &owner, sizeof(owner));
	return owner;
}
