/* The message types that a node knows, by id and by name. Thread: any. */
#ifndef ACTORS_TYPES_REGISTRY_H
#define ACTORS_TYPES_REGISTRY_H

#include <brant/module.h>

/** These ids are for the services that ship with Brant. Their messages are like a user's. */
static inline bool type_id_is_service(uint32_t type)
{
	return type >= 0x400 && type < 0x500;
}

struct type_registry;

/** A registry that holds the built-in types. @return NULL without memory. */
struct type_registry *type_registry_create(void);
void type_registry_destroy(struct type_registry *registry);

/**
 * Add all of the types of @p module, or none. They must outlive the registry. The same type may
 * come any number of times, the built-in ones too.
 * @return 0; -EEXIST if an id or a name has another layout; -EINVAL; -ENOMEM.
 */
int type_registry_add(struct type_registry *registry, const char *module, brant_message_list types,
		      brant_error *error);

/** @return NULL if there is no such type. */
const brant_message_type *type_by_id(struct type_registry *registry, uint32_t id);
const brant_message_type *type_by_name(struct type_registry *registry, const char *name);

#endif
