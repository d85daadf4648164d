#include "actors/routers/settings.h"

#include <errno.h>
#include <stdio.h>

#include "actors/asks/ask.h"
#include "actors/life/spawn.h"
#include "actors/naming/names.h"
#include "actors/spawning/request.h"

#define DEFAULT_INTERVAL_NS BRANT_MS(10)

bool routee_path_is_legal(const char *path, size_t size)
{
	struct path parsed;

	return path_parse(path, size, &parsed) && !parsed.has_wildcard;
}

static bool is_own_path(struct host *host, const brant_spawn_options *options,
			const struct parcel *address)
{
	char own[BRANT_PATH_MAX];
	struct path path;
	size_t size;

	path_parse(address->path, address->path_size, &path);
	if (!options->name || !names_is_local(host->system, &path))
		return false;
	size = names_local_path(host, spawn_parent(host, options), own);
	own[size++] = '/';
	return path.local_size == size + strlen(options->name) &&
	       memcmp(path.local, own, size) == 0 &&
	       memcmp(path.local + size, options->name, path.local_size - size) == 0;
}

static bool suits_every_member(const char *given, const struct parcel *address)
{
	struct path path;

	path_parse(address->path, address->path_size, &path);
	return strncmp(given, PATH_SCHEME, strlen(PATH_SCHEME)) != 0 &&
	       path.local_size <= LOCAL_PATH_MAX;
}

static bool group_is_legal(struct host *host, const brant_spawn_options *options)
{
	const brant_router *router = options->router;

	if (router->size || router->size_min || router->size_max || router->supervision ||
	    router->size_per_member || router->node_count ||
	    (router->path_count && !router->paths) || (router->ref_count && !router->refs) ||
	    (uint64_t)router->path_count + router->ref_count > routing_routees_max(router->routing))
		return false;
	if (router->members && !router->path_count)
		return false;
	for (unsigned i = 0; i < router->ref_count; i++)
		if (brant_is_nobody(router->refs[i]))
			return false;
	for (unsigned i = 0; i < router->path_count; i++) {
		char room[BRANT_PATH_MAX];
		struct parcel address;

		names_address(host, &address, router->paths[i], room);
		if (!address.path || !routee_path_is_legal(address.path, address.path_size) ||
		    is_own_path(host, options, &address) ||
		    (router->members && !suits_every_member(router->paths[i], &address)))
			return false;
	}
	return true;
}

/* The load of a routee on another node cannot be seen, and a state may hold pointers. */
static bool nodes_are_legal(const brant_actor_type *type, const brant_spawn_options *options)
{
	const brant_router *router = options->router;

	if (!router->nodes || router->node_count > BRANT_ROUTEES_MAX || router->size_max ||
	    options->state)
		return false;
	for (size_t i = 0; i < router->node_count; i++)
		if (!spawn_request_is_legal(router->nodes[i], type->name))
			return false;
	return true;
}

static bool pool_is_legal(const brant_actor_type *type, const brant_spawn_options *options)
{
	const brant_router *router = options->router;
	unsigned limit = routing_routees_max(router->routing);

	if (!type->receive || router->path_count || router->ref_count ||
	    options->mailbox > BRANT_MAILBOX_BOUNDED_PRIORITY ||
	    (options->arguments_size && !options->arguments) ||
	    (router->node_count && !nodes_are_legal(type, options)))
		return false;
	if (router->members)
		return !router->size_min && !router->size_max && !options->state &&
		       MAX(router->size, router->size_per_member) <= limit &&
		       spawn_request_is_legal("member", type->name);
	if (!router->size_max)
		return !router->size_min && router->size && router->size <= limit;
	return router->size_max <= limit && router->size_min <= router->size_max &&
	       router->size <= router->size_max &&
	       (!router->size || router->size >= router->size_min);
}

static bool members_are_legal(const brant_router *router)
{
	const char *role = router->role;

	if (!router->members)
		return !role && !router->size_per_member && router->routing != BRANT_ADAPTIVE;
	return router->members <= BRANT_OTHER_MEMBERS && !router->ref_count &&
	       !router->node_count &&
	       (!role ||
		(*role && !strchr(role, ',') && strlen(role) < sizeof(((brant_member *)0)->roles)));
}

static bool routing_is_legal(const brant_router *router)
{
	for (size_t i = 0; i < ARRAY_COUNT(router->reserved); i++)
		if (router->reserved[i])
			return false;
	return router->routing >= BRANT_ROUND_ROBIN && router->routing <= BRANT_ADAPTIVE &&
	       members_are_legal(router) &&
	       !(router->hash_field && (router->hash_key || !*router->hash_field));
}

/* With no @p block this only measures. @return The part's offset. */
static size_t append(struct router_settings *head, char *block, const void *part, size_t size)
{
	size_t offset = head->bytes;

	if (!part || !size)
		return 0;
	if (block)
		memcpy(block + offset, part, size);
	head->bytes += size;
	return offset;
}

static size_t append_text(struct router_settings *head, char *block, const char *text)
{
	return append(head, block, text, text ? strlen(text) + 1 : 0);
}

/* The refs come first, since only they are read in place and need aligning. */
static void append_parts(struct host *host, struct router_settings *head, char *block,
			 const brant_spawn_options *options)
{
	const brant_router *router = options->router;

	head->bytes = sizeof(*head);
	head->refs_at = append(head, block, router->refs, router->ref_count * sizeof(brant_ref));
	head->hash_field_at = append_text(head, block, router->hash_field);
	head->role_at = append_text(head, block, router->role);
	head->paths_at = head->bytes;
	for (unsigned i = 0; i < router->path_count; i++) {
		char room[BRANT_PATH_MAX];
		struct parcel address;

		names_address(host, &address, router->paths[i], room);
		append_text(head, block, address.path);
	}
	if (!head->type)
		return;
	head->nodes_at = head->bytes;
	for (size_t i = 0; i < router->node_count; i++) {
		char node[NODE_NAME_BYTES] = "";

		snprintf(node, sizeof(node), "%s", router->nodes[i]);
		append(head, block, node, sizeof(node));
	}
	head->state_at = append(head, block, options->state, head->type->state_size);
	head->arguments_at = append(head, block, options->arguments, options->arguments_size);
	head->dispatcher_at = append_text(head, block, options->dispatcher);
}

static void fill_head(struct router_settings *head, const brant_spawn_options *options)
{
	brant_router *router = &head->router;

	*router = *options->router;
	router->paths = NULL;
	router->refs = NULL;
	router->nodes = NULL;
	router->hash_field = NULL;
	router->role = NULL;
	if (router->size_max) {
		router->size_min = router->size_min ?: 1;
		router->size = router->size ?: router->size_min;
	}
	router->within_ns = router->within_ns ?: ASK_DEFAULT_TIMEOUT_NS;
	router->interval_ns = router->interval_ns ?: DEFAULT_INTERVAL_NS;
	head->routee = (brant_spawn_options){
		.arguments_size = options->arguments_size,
		.placement = options_stay_here(options) ? BRANT_PLACE_HERE : BRANT_PLACE_SPREAD,
		.mailbox = options->mailbox,
		.mailbox_capacity = options->mailbox_capacity,
		.stash_capacity = options->stash_capacity,
		.supervision = router->supervision,
	};
}

int settings_create(struct host *host, const brant_actor_type *type,
		    const brant_spawn_options *options, const struct deployment *deployment,
		    struct router_settings **created)
{
	struct router_settings head = { .type = type, .deployment = deployment };

	if (!routing_is_legal(options->router) ||
	    !(head.type ? pool_is_legal(type, options) : group_is_legal(host, options)))
		return -EINVAL;
	if (head.type &&
	    MAX(type->state_size, options->arguments_size) > host->system->config.budget_bytes)
		return -ENOBUFS;
	fill_head(&head, options);
	append_parts(host, &head, NULL, options);
	*created = pool_alloc(host_pool(host), head.bytes, NEED_ORDINARY);
	if (!*created)
		return -ENOBUFS;
	append_parts(host, &head, (char *)*created, options);
	**created = head;
	return 0;
}
