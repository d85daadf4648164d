#include "mgmt/config/layout.h"

#include <errno.h>
#include <stdlib.h>

#include <brant/io.h>

#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "mgmt/config/forms.h"
#include "mgmt/config/nearest.h"

/* Describe a fault, after the place where the section's key was set and the section's name. */
#define FAULT(section, key, error, ...) \
	(error_format(error, __VA_ARGS__), blame(section, key, error))

static const char *const built_in_dispatchers[] = { BRANT_DEFAULT_DISPATCHER, BRANT_PINNED,
						    BRANT_BLOCKING, BRANT_IO,
						    BRANT_CALLING_THREAD };

static int blame(const struct section *section, unsigned key, brant_error *error)
{
	char name[256];

	snprintf(name, sizeof(name), "[%.200s]", section->name);
	origin_blame(name, -EINVAL, error);
	origin_blame(section->values[key].is_set ? section->values[key].origin : section->origin,
		     -EINVAL, error);
	return -EINVAL;
}

static int take_lcore(struct layout *layout, const struct section *section, unsigned lcore,
		      brant_error *error)
{
	for (unsigned i = 0; i < layout->dispatcher_count; i++)
		if (layout->dispatchers[i].lcores >> lcore & 1)
			return FAULT(section, DISPATCHER_KEY_LCORES, error,
				     "lcore %u belongs to the dispatcher %s; give it to only one",
				     lcore, layout->dispatchers[i].name);
	layout->dispatchers[layout->dispatcher_count].lcores |= UINT64_C(1) << lcore;
	return 0;
}

static int take_lcores(struct layout *layout, const struct section *section, unsigned lcores,
		       brant_error *error)
{
	const struct text_list *ranges = &section->values[DISPATCHER_KEY_LCORES].list;
	unsigned taken = 0;
	int rc = 0;

	for (size_t i = 0; i < ranges->count && rc == 0; i++) {
		unsigned first, last;

		form_read_range(ranges->items[i], &first, &last);
		if (last >= lcores)
			return FAULT(
				section, DISPATCHER_KEY_LCORES, error,
				"there is no lcore %u: the node has %u, counted from 0; name a "
				"lower one, or raise the node's lcores",
				last, lcores);
		for (; first <= last && rc == 0; first++)
			rc = take_lcore(layout, section, first, error);
	}
	for (unsigned i = 0; i <= layout->dispatcher_count; i++)
		taken += __builtin_popcountll(layout->dispatchers[i].lcores);
	if (rc == 0 && taken == lcores)
		return FAULT(
			section, DISPATCHER_KEY_LCORES, error,
			"no lcore is left for the default dispatcher; name fewer, or raise the "
			"node's lcores");
	return rc;
}

/* A section whose keys are all empty counts as absent, so that a flag can take one back. */
static bool is_blank(const struct section *section)
{
	for (size_t i = 0; i < section->key_count; i++)
		if (section->values[i].is_set)
			return false;
	return true;
}

static int add_dispatcher(struct layout *layout, const struct section *section, unsigned lcores,
			  brant_error *error)
{
	const char *name = section->name + strlen(DISPATCHER_PREFIX);
	const struct section_value *threads = &section->values[DISPATCHER_KEY_THREADS];
	bool has_lcores = section->values[DISPATCHER_KEY_LCORES].is_set;
	int rc;

	if (has_lcores && (!strcmp(name, BRANT_BLOCKING) || !strcmp(name, BRANT_IO)))
		return FAULT(section, DISPATCHER_KEY_LCORES, error,
			     "this is a pool of threads; set threads instead of lcores");
	if (has_lcores && threads->is_set)
		return FAULT(section, DISPATCHER_KEY_THREADS, error,
			     "a dispatcher has lcores or threads, not both; remove one");
	if (layout->dispatcher_count == SYSTEM_DISPATCHERS_MAX)
		return FAULT(section, DISPATCHER_KEY_THREADS, error,
			     "a node has at most %d named dispatchers; merge some",
			     SYSTEM_DISPATCHERS_MAX);
	layout->dispatchers[layout->dispatcher_count] =
		(struct dispatcher_config){ .name = name, .threads = threads->number };
	rc = take_lcores(layout, section, lcores, error);
	layout->dispatcher_count++;
	return rc;
}

static int check_dispatcher(const struct layout *layout, const struct section *section,
			    brant_error *error)
{
	const char *name = section->values[PATH_KEY_DISPATCHER].text;
	struct nearest nearest = { .typed = name };

	if (!name)
		return 0;
	if (!strcmp(name, BRANT_CALLING_THREAD) &&
	    strchr(section->name + 1, '/') == strrchr(section->name, '/'))
		return FAULT(section, PATH_KEY_DISPATCHER, error,
			     "a top-level actor on %s would end with its module's start; choose "
			     "another dispatcher",
			     name);
	for (size_t i = 0; i < ARRAY_COUNT(built_in_dispatchers) + layout->dispatcher_count; i++) {
		const char *known = i < layout->dispatcher_count
					    ? layout->dispatchers[i].name
					    : built_in_dispatchers[i - layout->dispatcher_count];

		if (!strcmp(known, name))
			return 0;
		nearest_offer(&nearest, known);
	}
	if (nearest.best)
		return FAULT(section, PATH_KEY_DISPATCHER, error,
			     "there is no dispatcher '%s'; did you mean '%s'?", name, nearest.best);
	return FAULT(section, PATH_KEY_DISPATCHER, error,
		     "there is no dispatcher '%s'; give it lcores or threads under [%s%s]", name,
		     DISPATCHER_PREFIX, name);
}

/* @return What @p key lacks to have an effect, or NULL. */
static const char *lack_of(const struct deployment *deployment, enum path_key key)
{
	brant_routing routing = deployment->router.routing;
	brant_mailbox mailbox = deployment->mailbox;

	switch (key) {
	case PATH_KEY_MAILBOX_CAPACITY:
		return mailbox == BRANT_MAILBOX_BOUNDED || mailbox == BRANT_MAILBOX_BOUNDED_PRIORITY
			       ? NULL
			       : "mailbox = bounded or bounded-priority";
	case PATH_KEY_URGENT:
		return mailbox >= BRANT_MAILBOX_PRIORITY ? NULL
							 : "mailbox = priority or bounded-priority";
	case PATH_KEY_POOL_MIN:
		return deployment->router.size_max ? NULL : "pool_max";
	case PATH_KEY_POOL_NODES:
		return deployment->router.size && !deployment->router.size_max
			       ? NULL
			       : "pool_size without pool_max";
	case PATH_KEY_ROLE:
	case PATH_KEY_POOL_PER_MEMBER:
		return deployment->router.members ? NULL : "members = all or others";
	case PATH_KEY_MEMBERS:
	case PATH_KEY_POOL_SIZE:
	case PATH_KEY_POOL_MAX:
	case PATH_KEY_ROUTEES:
		return routing ? NULL : "a router, such as router = round-robin";
	case PATH_KEY_WITHIN:
		return routing == BRANT_SCATTER_GATHER || routing == BRANT_TAIL_CHOPPING
			       ? NULL
			       : "router = scatter-gather or tail-chopping";
	case PATH_KEY_INTERVAL:
		return routing == BRANT_TAIL_CHOPPING ? NULL : "router = tail-chopping";
	case PATH_KEY_HASH_FIELD:
		return routing == BRANT_CONSISTENT_HASHING ? NULL : "router = consistent-hashing";
	default:
		return NULL;
	}
}

static int check_members(const brant_router *router, const struct section *section,
			 brant_error *error)
{
	if (!router->members && router->routing == BRANT_ADAPTIVE)
		return FAULT(section, PATH_KEY_ROUTER, error,
			     "adaptive chooses among the cluster's members; add members = all or "
			     "others");
	if (!router->members)
		return 0;
	if (router->node_count)
		return FAULT(section, PATH_KEY_POOL_NODES, error,
			     "the members are the pool's nodes; remove pool_nodes, or members");
	if (router->size_max)
		return FAULT(section, PATH_KEY_POOL_MAX, error,
			     "a pool on the members does not resize; limit it with pool_size");
	if (router->routing == BRANT_CONSISTENT_HASHING &&
	    router->size_per_member > BRANT_HASHED_ROUTEES_MAX)
		return FAULT(section, PATH_KEY_POOL_PER_MEMBER, error,
			     "that is too many for consistent hashing; give at most %d",
			     BRANT_HASHED_ROUTEES_MAX);
	for (unsigned i = 0; i < router->path_count; i++)
		if (router->paths[i][0] != '/')
			return FAULT(section, PATH_KEY_ROUTEES, error,
				     "with members, each path is on every member; write it with no "
				     "node, such as /user/a");
	return 0;
}

static int check_router(const brant_router *router, const struct section *section,
			brant_error *error)
{
	bool is_pool = router->size || router->size_max || router->size_per_member;

	if (router->routing && !is_pool && !router->path_count)
		return FAULT(section, PATH_KEY_ROUTER, error,
			     "the router has no routees; add %s or routees",
			     router->members ? "pool_per_member" : "pool_size, pool_max");
	if (is_pool && router->path_count)
		return FAULT(section, PATH_KEY_ROUTEES, error,
			     "a pool spawns its own routees; remove routees, or the pool's sizes");
	if (router->size_min > router->size_max)
		return FAULT(section, PATH_KEY_POOL_MIN, error,
			     "pool_min is above pool_max; lower the first or raise the second");
	if (router->size && router->size_max &&
	    (router->size < router->size_min || router->size > router->size_max))
		return FAULT(section, PATH_KEY_POOL_SIZE, error,
			     "pool_size is where the pool starts; give from %u to %u",
			     MAX(router->size_min, 1), router->size_max);
	if (router->routing == BRANT_CONSISTENT_HASHING &&
	    MAX(router->size, router->size_max) > BRANT_HASHED_ROUTEES_MAX)
		return FAULT(section, router->size_max ? PATH_KEY_POOL_MAX : PATH_KEY_POOL_SIZE,
			     error, "the pool is too large for consistent hashing; give at most %d",
			     BRANT_HASHED_ROUTEES_MAX);
	if (router->within_ns && router->interval_ns >= router->within_ns)
		return FAULT(section, PATH_KEY_INTERVAL, error,
			     "no second routee would be tried; make interval shorter than within");
	for (unsigned i = 0; i < router->path_count; i++)
		if (!strcmp(router->paths[i], section->name))
			return FAULT(
				section, PATH_KEY_ROUTEES, error,
				"the router is among its own routees; remove it from the list");
	return check_members(router, section, error);
}

static struct deployment deployment_of(const struct section *section)
{
	const struct section_value *values = section->values;
	const struct section_value *router = &values[PATH_KEY_ROUTER];
	const struct section_value *members = &values[PATH_KEY_MEMBERS];

	return (struct deployment){
		.path = section->name,
		.dispatcher = values[PATH_KEY_DISPATCHER].text,
		.has_mailbox = values[PATH_KEY_MAILBOX].is_set,
		.mailbox = values[PATH_KEY_MAILBOX].number,
		.mailbox_capacity = values[PATH_KEY_MAILBOX_CAPACITY].number,
		.stash_capacity = values[PATH_KEY_STASH_CAPACITY].number,
		.guarantee = values[PATH_KEY_DELIVERY].is_set ? BRANT_AT_MOST_ONCE + values[PATH_KEY_DELIVERY].number : 0,
		.urgent_types = (const char *const *)values[PATH_KEY_URGENT].list.items,
		.urgent_type_count = values[PATH_KEY_URGENT].list.count,
		.router = {
			.routing = router->is_set ? BRANT_ROUND_ROBIN + router->number : 0,
			.size = values[PATH_KEY_POOL_SIZE].number,
			.size_min = values[PATH_KEY_POOL_MIN].number,
			.size_max = values[PATH_KEY_POOL_MAX].number,
			.nodes = (const char *const *)values[PATH_KEY_POOL_NODES].list.items,
			.node_count = values[PATH_KEY_POOL_NODES].list.count,
			.paths = (const char *const *)values[PATH_KEY_ROUTEES].list.items,
			.path_count = values[PATH_KEY_ROUTEES].list.count,
			.members = members->is_set ? BRANT_ALL_MEMBERS + members->number : 0,
			.role = values[PATH_KEY_ROLE].text,
			.size_per_member = values[PATH_KEY_POOL_PER_MEMBER].number,
			.within_ns = values[PATH_KEY_WITHIN].number,
			.interval_ns = values[PATH_KEY_INTERVAL].number,
			.hash_field = values[PATH_KEY_HASH_FIELD].text,
		},
	};
}

static int add_deployment(struct layout *layout, const struct section *section, brant_error *error)
{
	struct deployment *deployment = &layout->deployments[layout->deployment_count++];

	*deployment = deployment_of(section);
	for (unsigned key = 0; key < section->key_count; key++)
		if (section->values[key].is_set && lack_of(deployment, key))
			return FAULT(section, key, error,
				     "%s has no effect without %s; add that to the section, or "
				     "remove %s",
				     section->keys[key].name, lack_of(deployment, key),
				     section->keys[key].name);
	if (deployment->urgent_type_count > DEPLOYMENT_URGENT_TYPES_MAX)
		return FAULT(section, PATH_KEY_URGENT, error, "list at most %d urgent types",
			     DEPLOYMENT_URGENT_TYPES_MAX);
	return check_dispatcher(layout, section, error)
		       ?: check_router(&deployment->router, section, error);
}

static bool opens_section(const struct entries *entries, size_t index, enum section_kind kind)
{
	if (entries->items[index].kind != kind)
		return false;
	for (size_t i = index; i-- > 0;)
		if (entry_is_in(&entries->items[i], kind, entries->items[index].assignment.section))
			return false;
	return true;
}

int layout_read(struct layout *layout, const struct entries *entries, unsigned lcores,
		brant_error *error)
{
	int rc = 0;

	layout->deployments = calloc(entries->count + 1, sizeof(*layout->deployments));
	if (!layout->deployments)
		return error_set(error, -ENOMEM, "out of memory for the config");
	for (size_t i = 0; i < entries->count && rc == 0; i++) {
		if (!opens_section(entries, i, SECTION_DISPATCHER))
			continue;
		rc = section_read(entries, SECTION_DISPATCHER, entries->items[i].assignment.section,
				  dispatcher_keys, &layout->dispatcher_sections, error);
		if (rc == 0 && !is_blank(layout->dispatcher_sections))
			rc = add_dispatcher(layout, layout->dispatcher_sections, lcores, error);
	}
	for (size_t i = 0; i < entries->count && rc == 0; i++) {
		if (!opens_section(entries, i, SECTION_PATH))
			continue;
		rc = section_read(entries, SECTION_PATH, entries->items[i].assignment.section,
				  path_keys, &layout->path_sections, error);
		if (rc == 0 && !is_blank(layout->path_sections))
			rc = add_deployment(layout, layout->path_sections, error);
	}
	return rc;
}

int layout_check_types(const struct layout *layout, struct type_registry *types, brant_error *error)
{
	for (const struct section *at = layout->path_sections; at; at = at->next) {
		const struct text_list *urgent = &at->values[PATH_KEY_URGENT].list;

		for (size_t i = 0; i < urgent->count; i++)
			if (!type_by_name(types, urgent->items[i]))
				return FAULT(at, PATH_KEY_URGENT, error,
					     "no module has a message type '%.100s'; correct the "
					     "name, or add its module to modules or later_modules",
					     urgent->items[i]);
	}
	return 0;
}

void layout_free(struct layout *layout)
{
	sections_free(layout->dispatcher_sections);
	sections_free(layout->path_sections);
	free(layout->deployments);
}
