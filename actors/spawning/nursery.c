#include "actors/spawning/nursery.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/life/tie.h"
#include "actors/messaging/signal.h"
#include "actors/spawning/catalogue.h"
#include "actors/spawning/protocol.h"
#include "actors/supervision/watch.h"
#include "dataplane/error.h"

#define WAITING_REQUESTS_MAX 4096

struct nursery {
	unsigned ward_count;
};

/* Whoever the nursery watches for the sake of some wards: an ask, or an owner. */
struct patron {
	struct tie tie;
	brant_ref ref;
	LIST_HEAD(, ward) wards;
};

struct ward {
	struct tie tie;
	brant_ref ref;
	brant_ref owner;
	uint64_t life;
	struct patron *patron; /* NULL once it has been told to stop. */
	LIST_ENTRY(ward) in_patron;
	bool is_awaited; /* A stashed request wants its name. */
};

static const struct tie_kind patron_kind = { .end = tie_free };
static const struct tie_kind ward_kind = { .end = tie_free };

static void *find(struct host *host, const struct tie_kind *kind, brant_ref ref)
{
	return tie_find(host, host_caller(host), kind, ref);
}

/* The limit on wards bounds this memory. */
static void attach(struct host *host, struct ward *ward, brant_ref ref)
{
	ward->patron = find(host, &patron_kind, ref)
			       ?: tie_create(host, host_caller(host), &patron_kind, ref,
					     sizeof(struct patron), NEED_PROMISED);
	ward->patron->ref = ref;
	LIST_INSERT_HEAD(&ward->patron->wards, ward, in_patron);
	watch_start(host, host_caller(host), ref, NEED_PROMISED);
}

static void detach(struct host *host, struct ward *ward)
{
	struct patron *patron = ward->patron;

	if (!patron)
		return;
	ward->patron = NULL;
	LIST_REMOVE(ward, in_patron);
	if (!LIST_EMPTY(&patron->wards))
		return;
	if (!find(host, &ward_kind, patron->ref))
		watch_stop(host, host_caller(host), patron->ref);
	tie_free(host, &patron->tie);
}

static void stop_ward(struct host *host, brant_ref ward)
{
	signal_send(host, ward, SIGNAL_STOP, NULL, 0, NEED_PROMISED);
}

static void note_end(struct host *host, struct nursery *nursery, brant_ref actor)
{
	struct patron *patron;
	struct ward *ward;

	while ((patron = find(host, &patron_kind, actor))) {
		stop_ward(host, LIST_FIRST(&patron->wards)->ref);
		detach(host, LIST_FIRST(&patron->wards));
	}
	ward = find(host, &ward_kind, actor);
	if (!ward)
		return;
	if (ward->patron)
		signal_send_from(host, actor, ward->owner, SIGNAL_RELEASED, NULL, 0, NEED_PROMISED);
	if (ward->is_awaited)
		brant_unstash_all(&host->ctx);
	detach(host, ward);
	catalogue_remove_ward(host->system, actor);
	tie_free(host, &ward->tie);
	nursery->ward_count--;
}

static bool is_listed(const struct system_config *config, const char *type)
{
	for (unsigned i = 0; i < config->spawnable_count; i++)
		if (strcmp(config->spawnable[i], type) == 0)
			return true;
	return false;
}

/* A node that may not spawn a type does not learn whether there is one. */
static int find_type(brant_system *system, const struct brant_spawn_request *request,
		     struct registered_type *entry)
{
	bool is_known;

	if (request->type[BRANT_TYPE_NAME_MAX] || request->name[BRANT_NAME_MAX] ||
	    brant_is_nobody(request->owner))
		return -EINVAL;
	is_known = catalogue_find_type(system, request->type, entry);
	if (!(is_known && request->key == entry->key) && !is_listed(&system->config, request->type))
		return -EACCES;
	return is_known ? 0 : -ENOENT;
}

static int spawn_ward(struct host *host, struct nursery *nursery, const brant_msg *msg,
		      brant_ref *ref)
{
	const struct brant_spawn_request *request = brant_msg_data(msg);
	struct registered_type entry;
	struct ward *ward;
	int rc = find_type(host->system, request, &entry);

	if (rc < 0)
		return rc;
	if (nursery->ward_count >= (host->system->config.wards_max ?: SYSTEM_DEFAULT_WARDS_MAX))
		return -ENOSPC;
	entry.options.name = *request->name ? request->name : NULL;
	entry.options.arguments = request->arguments;
	entry.options.arguments_size = BRANT_TAIL_COUNT(msg, brant_spawn_request);
	rc = brant_spawn(&host->ctx, entry.type, &entry.options, ref);
	if (rc < 0)
		return rc;
	if (catalogue_add_ward(host->system, *ref, request->owner) < 0) {
		stop_ward(host, *ref);
		return -ENOBUFS;
	}
	ward = tie_create(host, host_caller(host), &ward_kind, *ref, sizeof(*ward), NEED_PROMISED);
	ward->ref = *ref;
	ward->owner = request->owner;
	ward->life = request->life;
	nursery->ward_count++;
	watch_start(host, host_caller(host), *ref, NEED_PROMISED);
	attach(host, ward, msg->sender);
	return 0;
}

/* An owner that has restarted, or has come back, waits for the name of its former ward. */
static bool await_name(struct host *host, const struct brant_spawn_request *request)
{
	struct ward *holder;
	brant_ref ref;

	/* Its holder has just stopped, and so the next try may succeed. */
	if (brant_resolve(&host->ctx, request->name, &ref) < 0)
		return brant_forward(&host->ctx, brant_self(&host->ctx)) == 0;
	holder = find(host, &ward_kind, ref);
	if (!holder || (holder->patron && !(brant_ref_equal(holder->owner, request->owner) &&
					    holder->life != request->life)))
		return false;
	holder->is_awaited = true;
	brant_stash(&host->ctx);
	return true;
}

static void serve(struct host *host, struct nursery *nursery, const brant_msg *msg)
{
	brant_ref ref = BRANT_NOBODY;
	int rc = spawn_ward(host, nursery, msg, &ref);

	if (rc != -EEXIST || !await_name(host, brant_msg_data(msg)))
		BRANT_REPLY(&host->ctx, brant_spawned, rc == 0 ? ref : BRANT_NOBODY, rc, 0);
}

static void hand_to_owner(struct host *host, brant_ref actor, brant_ref ask)
{
	struct ward *ward = find(host, &ward_kind, actor);

	if (!ward || !ward->patron || !brant_ref_equal(ward->patron->ref, ask))
		return;
	detach(host, ward);
	attach(host, ward, ward->owner);
}

static void nursery_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_spawn_claim *claim = BRANT_AS(msg, brant_spawn_claim);
	struct host *host = host_of(ctx);

	if (host->tag == TAG_DEATH_NOTICE)
		note_end(host, state, msg->sender);
	else if (claim)
		hand_to_owner(host, claim->ward, msg->sender);
	else if (BRANT_AS(msg, brant_spawn_request) && msg->sender.cell & CELL_IS_ASK)
		serve(host, state, msg);
	else
		brant_unhandled(ctx);
}

static const brant_actor_type nursery_type = { .name = "nursery",
					       .state_size = sizeof(struct nursery),
					       .receive = nursery_receive };

bool actor_is_guardian(const struct host *host, uint32_t slot)
{
	return slot < SLOT_FIRST_FREE || cell_at(&host->cells, slot)->type == &nursery_type;
}

static bool can_register(const brant_actor_type *type, const brant_spawn_options *options)
{
	return type && type->receive && type->name && *type->name &&
	       strlen(type->name) <= BRANT_TYPE_NAME_MAX && !options->name && !options->arguments &&
	       !options->router && !options->is_system;
}

int brant_register_actor_type_sized(brant_ctx *ctx, const brant_actor_type *type,
				    const brant_spawn_options *options, size_t options_size)
{
	struct host *host = host_of(ctx);
	struct registered_type entry = { .type = type };
	int rc;

	if (!host_is_mine(host) || !host_is_outside(host))
		return -EPERM;
	rc = options_read(&entry.options, sizeof(entry.options), options, options_size);
	if (rc < 0 || !can_register(type, &entry.options))
		return rc ?: -EINVAL;
	entry.options.placement = entry.options.placement ?: BRANT_PLACE_SPREAD;
	while (!entry.key)
		arc4random_buf(&entry.key, sizeof(entry.key));
	rc = brant_spawn(ctx, &nursery_type,
			 &(brant_spawn_options){ .name = NURSERY_NAME,
						 .placement = BRANT_PLACE_WORKER,
						 .stash_capacity = WAITING_REQUESTS_MAX,
						 .is_system = true },
			 NULL);
	return rc == 0 || rc == -EEXIST ? catalogue_add_type(host->system, &entry) : rc;
}
