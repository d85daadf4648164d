#include "actors/life/spawn.h"

#include <errno.h>

#include "actors/life/deployment.h"
#include "actors/life/lifecycle.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/routers/router.h"
#include "actors/routers/sizes.h"
#include "actors/threads/dispatcher.h"
#include "dataplane/error.h"

static void receive_outer(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct outer_state *outer = state;

	outer->receive(ctx, outer->state, msg);
}

static void free_parts(struct pool *pool, const brant_actor_type *type, void *outer_state,
		       struct side *side)
{
	if (type_has_outer_state(type))
		pool_free(pool, outer_state, type->state_size);
	if (side) {
		name_free(pool, side->name);
		origin_free(pool, side->origin);
		pool_free(pool, side->initial_state, type->state_size);
		traits_free(pool, side->traits);
		side_free(pool, side);
	}
	pool_refund(pool, CELL_CHARGE_BYTES);
}

void birth_discard(struct host *host, const struct birth *birth)
{
	free_parts(host_pool(host), birth->type, birth->outer.state, birth->side);
}

void birth_free_cell(struct host *host, struct cell *cell)
{
	free_parts(host_pool(host), cell->type, cell->outer.state, cell->side);
	cell->side = NULL;
}

/* A restart begins from the initial state again, so that is kept: in the cell, if it fits. */
static bool prepare_state(struct pool *pool, struct birth *birth, const void *initial)
{
	size_t size = birth->type->state_size;
	void *state = birth->state;

	if (type_has_outer_state(birth->type)) {
		state = pool_alloc_zeroed(pool, size, NEED_ORDINARY);
		birth->outer = (struct outer_state){ state, birth->type->receive };
	}
	if (!state || !initial || !size)
		return state != NULL;
	memcpy(state, initial, size);
	if (2 * size <= BRANT_STATE_INLINE_MAX) {
		memcpy(birth->state + size, initial, size);
		birth->flags |= KIN_INITIAL_INLINE;
		return true;
	}
	if (!side_ensure(&birth->side, pool, NEED_ORDINARY))
		return false;
	birth->side->initial_state = pool_alloc(pool, size, NEED_ORDINARY);
	return birth->side->initial_state && memcpy(birth->side->initial_state, initial, size);
}

void spawn_reset_state(struct host *host, uint32_t slot)
{
	struct cell *cell = cell_at(&host->cells, slot);
	size_t size = cell->type->state_size;
	const void *initial = cell->side ? cell->side->initial_state : NULL;

	if (host->cells.kin[slot].flags & KIN_INITIAL_INLINE)
		initial = cell->state + size;
	if (initial)
		memcpy(cell_state(cell), initial, size);
	else
		memset(cell_state(cell), 0, size);
}

static bool prepare_traits(struct host *host, struct birth *birth,
			   const brant_spawn_options *options, const struct deployment *deployment)
{
	if (!traits_are_needed(options) && !(deployment && deployment->guarantee))
		return true;
	if (!side_ensure(&birth->side, host_pool(host), NEED_ORDINARY))
		return false;
	birth->side->traits = traits_create(host, options, deployment);
	return birth->side->traits != NULL;
}

static bool prepare_side(struct host *host, struct birth *birth, uint32_t parent, const char *name)
{
	if (!name && birth->parent != SLOT_NONE)
		return true;
	if (!side_ensure(&birth->side, host_pool(host), NEED_ORDINARY))
		return false;
	if (name) {
		birth->side->name = name_create(host_pool(host), names_public_ref(host, parent),
						name, strlen(name));
		if (!birth->side->name)
			return false;
	}
	if (birth->parent == SLOT_NONE)
		birth->side->origin = origin_create(host, parent);
	return birth->parent != SLOT_NONE || birth->side->origin;
}

static void kin_reset(struct kin *kin, unsigned flags, unsigned path_size, unsigned depth)
{
	kin->parent = kin->first_child = SLOT_NONE;
	kin->flags = flags;
	kin->path_size = path_size;
	kin->depth = depth;
}

static void install(struct host *host, uint32_t slot, const struct birth *birth)
{
	struct cell *cell = cell_at(&host->cells, slot);

	cell->receive = type_has_outer_state(birth->type) ? receive_outer : birth->type->receive;
	cell->type = birth->type;
	cell->side = birth->side;
	memcpy(cell->state, birth->state, sizeof(cell->state));
	kin_reset(&host->cells.kin[slot], birth->flags, birth->path_size, birth->depth);
	counter_add(&host->actors, 1);
	if (birth->side && traits_need_mailbox(birth->side->traits))
		mailbox_ensure(host, slot);
	actor_born(host, slot, birth->parent);
}

void birth_arrive(struct host *host, uint32_t slot, const struct birth *birth)
{
	struct letter *last_early = cell_at(&host->cells, slot)->last_early;

	install(host, slot, birth);
	tenure_note_birth(host);
	deliver_early(host, cell_word(&host->cells, slot), last_early);
}

static int claim_name(struct host *host, const struct birth *birth, brant_ref ref)
{
	return birth->side && birth->side->name ? name_claim(host->system, birth->side->name, ref)
						: 0;
}

static int spawn_here(struct host *host, const struct birth *birth, brant_ref *ref)
{
	uint32_t slot = cells_take(&host->cells);
	int rc;

	if (slot == SLOT_NONE)
		return -ENOSPC;
	*ref = host_ref(host, slot);
	rc = claim_name(host, birth, *ref);
	if (rc < 0)
		cells_release(&host->cells, slot);
	else
		install(host, slot, birth);
	return rc;
}

static void stub_install(struct host *host, uint32_t stub, uint32_t parent, brant_ref child)
{
	pool_charge(host_pool(host), CELL_CHARGE_BYTES, NEED_PROMISED);
	cell_at(&host->cells, stub)->far_child = child;
	kin_reset(&host->cells.kin[stub], 0, 0, 0);
	cell_set_phase(&host->cells, stub, PHASE_STUB);
	kin_adopt(&host->cells, parent, stub);
}

static int spawn_far(struct host *host, struct host *target, uint32_t parent,
		     const struct birth *birth, brant_ref *ref)
{
	bool needs_stub = birth->parent == SLOT_NONE;
	uint32_t stub = needs_stub ? cells_take(&host->cells) : SLOT_NONE;
	uint32_t slot = needs_stub && !stub ? SLOT_NONE : cells_reserve(&target->cells);
	int rc = -ENOSPC;

	if (slot != SLOT_NONE) {
		*ref = (brant_ref){ host_worker_ref(host, target->index).place,
				    cell_word(&target->cells, slot) };
		rc = claim_name(host, birth, *ref);
	}
	if (rc < 0) {
		if (slot != SLOT_NONE)
			cells_unreserve(&target->cells, slot);
		if (stub != SLOT_NONE)
			cells_release(&host->cells, stub);
		return rc;
	}
	if (needs_stub) {
		stub_install(host, stub, parent, *ref);
		birth->side->origin->stub = host_ref(host, stub);
	}
	tenure_expect_birth(target);
	signal_send(host, *ref, SIGNAL_BIRTH, birth, sizeof(*birth), NEED_PROMISED);
	return 0;
}

static bool options_are_legal(const brant_spawn_options *options, uint32_t parent, size_t name_size)
{
	return options->placement <= BRANT_PLACE_HERE &&
	       options->mailbox <= BRANT_MAILBOX_BOUNDED_PRIORITY &&
	       (options->arguments || !options->arguments_size) &&
	       !options->id == !options->id_size &&
	       (!options->is_system || parent < SLOT_FIRST_FREE) &&
	       (!options->name || name_is_legal(options->name, name_size));
}

/* Check the request, and start the birth with its place in the tree. */
static int plan(struct host *host, uint32_t parent, const brant_spawn_options *options,
		struct birth *birth)
{
	const struct kin *kin = &host->cells.kin[parent];
	size_t name_size = options->name ? strnlen(options->name, BRANT_NAME_MAX + 1) : 0;
	size_t path_size = kin->path_size + 1 + (options->name ? name_size : MADE_UP_NAME_MAX);

	if (name_size > BRANT_NAME_MAX || path_size > LOCAL_PATH_MAX ||
	    options->id_size > BRANT_JOURNAL_ID_MAX)
		return -ENAMETOOLONG;
	if (!birth->type || !birth->type->receive || !options_are_legal(options, parent, name_size))
		return -EINVAL;
	if (kin->depth == BRANT_DEPTH_MAX)
		return -ELOOP;
	if (cell_phase(&host->cells, parent) >= PHASE_RESTARTING ||
	    (parent < SLOT_FIRST_FREE && atomic_load(&host->system->stopping_guardian) >= parent))
		return -ESHUTDOWN;
	birth->path_size = path_size;
	birth->depth = kin->depth + 1;
	return 0;
}

static int spawn_on(struct host *host, struct host *target, struct birth *birth,
		    const brant_spawn_options *options, const struct deployment *deployment,
		    brant_ref *ref)
{
	uint32_t parent = spawn_parent(host, options);
	int rc;

	if (counter_read(&target->actors) >= host->system->config.actors_max)
		return -ENOSPC;
	/* Every worker has cells for the guardians, in the same slots. */
	birth->parent = target == host || parent < SLOT_FIRST_FREE ? parent : SLOT_NONE;
	if (!pool_charge(host_pool(host), CELL_CHARGE_BYTES, NEED_ORDINARY))
		return -ENOBUFS;
	if (!prepare_state(host_pool(host), birth, options->state) ||
	    !prepare_traits(host, birth, options, deployment) ||
	    !prepare_side(host, birth, parent, options->name))
		rc = -ENOBUFS;
	else if (target == host)
		rc = spawn_here(host, birth, ref);
	else
		rc = spawn_far(host, target, parent, birth, ref);
	if (rc < 0)
		birth_discard(host, birth);
	return rc;
}

/* With no @p target, the options choose one. */
static inline int spawn_at(struct host *host, struct host *target, const brant_actor_type *type,
			   const brant_spawn_options *options, const struct deployment *deployment,
			   brant_ref *ref)
{
	uint32_t parent = spawn_parent(host, options);
	struct birth birth = { .type = type };
	int rc = plan(host, parent, options, &birth);

	if (rc != 0)
		return rc;
	if (!tenure_hold(host))
		return -ESHUTDOWN;
	rc = target ? dispatcher_join(target) : dispatcher_choose(host, parent, options, &target);
	if (rc == 0) {
		rc = spawn_on(host, target, &birth, options, deployment, ref);
		if (rc < 0)
			dispatcher_leave(target);
	}
	tenure_release(host);
	return rc;
}

int spawn_actor(struct host *host, const brant_actor_type *type, const brant_spawn_options *options,
		const struct deployment *deployment, brant_ref *ref)
{
	return spawn_at(host, NULL, type, options, deployment, ref);
}

int spawn_beside(struct host *host, brant_ref neighbour, const brant_actor_type *type,
		 const brant_spawn_options *options, brant_ref *ref)
{
	return spawn_at(host, host->system->hosts[place_worker(neighbour.place)], type, options,
			NULL, ref);
}

int spawn_under(struct host *host, uint32_t parent, const brant_actor_type *type,
		const brant_spawn_options *options, brant_ref *ref)
{
	uint64_t caller = host->ctx.self.cell;
	int rc;

	host_set_running(host, parent ? cell_word(&host->cells, parent) : 0, host->ctx.msg);
	rc = spawn_actor(host, type, options, NULL, ref);
	host_set_running(host, caller, host->ctx.msg);
	host_publish_outside(host);
	return rc;
}

int spawn_unless_present(brant_ctx *ctx, const char *path, const brant_actor_type *type,
			 const brant_spawn_options *options)
{
	brant_ref ref;
	int rc = brant_resolve(ctx, path, &ref);

	if (rc == -ENOENT)
		rc = spawn_under(host_of(ctx), SLOT_NONE, type, options, &ref);
	/* Another thread may have come between the look and the spawn. */
	return rc == -EEXIST ? 0 : rc;
}

static int deploy(struct host *host, const brant_actor_type *type, brant_spawn_options *options,
		  brant_ref *ref)
{
	const brant_router *coded = options->router;
	const struct deployment *deployment = deployment_apply(host, options);
	brant_spawn_options routed;
	brant_router router;

	if (!options->router)
		return spawn_actor(host, type, options, deployment, ref);
	if (options->router == coded)
		return router_spawn(host, type, options, deployment, ref);
	router = deployment_merge_router(options->router, coded);
	deployment_read_sizes(deployment, &router);
	if (!type && !router.path_count) {
		log_write(host->system->config.log, BRANT_ERROR, deployment->path,
			  "the code spawns no type here, so there can be no pool; set routees "
			  "instead");
		return -EINVAL;
	}
	routed = *options;
	routed.router = &router;
	/* The operator may put a group where the code has an actor. */
	return router_spawn(host, router.path_count ? NULL : type, &routed, deployment, ref);
}

int brant_spawn_sized(brant_ctx *ctx, const brant_actor_type *type,
		      const brant_spawn_options *given, brant_ref *ref, size_t options_size)
{
	struct host *host = host_of(ctx);
	brant_spawn_options options;
	brant_ref spawned = BRANT_NOBODY;
	int rc = 0;

	if (LIKELY(given && options_size == sizeof(options)))
		options = *given;
	else
		rc = options_read(&options, sizeof(options), given, options_size);
	if (!host_is_mine(host))
		rc = -EPERM;
	if (rc == 0) {
		tenure_catch_up(host);
		rc = deploy(host, type, &options, &spawned);
	}
	if (ref)
		*ref = rc == 0 ? spawned : BRANT_NOBODY;
	if (rc == 0)
		host_publish_outside(host);
	return rc;
}
