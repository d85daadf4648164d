#include "actors/routers/management.h"

#include <errno.h>

#include "actors/messaging/dead_letter.h"
#include "actors/routers/logic.h"
#include "actors/routers/pool.h"
#include "actors/routers/resizer.h"

/* Each of these functions returns why its message is a dead letter, or none. */

static brant_reason broadcast(struct router *router, const brant_msg *msg)
{
	const struct brant_broadcast *wrapper = BRANT_AS(msg, brant_broadcast);

	if (!wrapper)
		return BRANT_REASON_UNHANDLED;
	if (router_resizes(router))
		resizer_note_message(router);
	if (!router->routees.count)
		return BRANT_REASON_NO_ROUTEES;
	logic_broadcast(router, (struct parcel){ .type = wrapper->type,
						 .size = BRANT_TAIL_COUNT(msg, brant_broadcast),
						 .sender = msg->sender,
						 .data = wrapper->data });
	return BRANT_REASON_NONE;
}

static brant_reason reply_and_free(struct router *router, uint32_t type, void *data, size_t size)
{
	int rc = brant_reply(router_ctx(router), type, data, size);

	brant_free(router_ctx(router), data);
	if (rc == 0)
		return BRANT_REASON_NONE;
	return rc == -EMSGSIZE ? BRANT_REASON_TOO_LARGE : BRANT_REASON_OVER_BUDGET;
}

static brant_reason list_refs(struct router *router)
{
	const struct routees *routees = &router->routees;
	size_t size = offsetof(struct brant_routees, refs) + routees->count * sizeof(brant_ref);
	struct brant_routees *list = brant_alloc(router_ctx(router), size);

	if (!list)
		return BRANT_REASON_OVER_BUDGET;
	*list = (struct brant_routees){ .count = routees->count };
	for (unsigned i = 0; i < routees->count; i++)
		list->refs[i] = routee_resolve(router->host, routees->all[i]);
	return reply_and_free(router, BRANT_ID(brant_routees), list, size);
}

static brant_reason list_paths(struct router *router)
{
	const struct routees *routees = &router->routees;
	size_t size = offsetof(struct brant_routee_paths, paths);
	struct brant_routee_paths *list;
	char *line;

	for (unsigned i = 0; i < routees->count; i++)
		size += routees->all[i]->path_size + 1;
	list = brant_alloc(router_ctx(router), size);
	if (!list)
		return BRANT_REASON_OVER_BUDGET;
	list->count = routees->count;
	line = list->paths;
	for (unsigned i = 0; i < routees->count; i++) {
		line = mempcpy(line, routees->all[i]->path, routees->all[i]->path_size);
		*line++ = '\n';
	}
	return reply_and_free(router, BRANT_ID(brant_routee_paths), list, size);
}

static brant_reason refuse_growth(struct router *router, int rc)
{
	if (rc == -E2BIG)
		brant_log(router_ctx(router), BRANT_WARNING,
			  "cannot have more than %u routees; use several routers",
			  routing_routees_max(router->routing));
	else
		brant_log(router_ctx(router), BRANT_WARNING, "cannot add a routee: %s",
			  strerror(-rc));
	return rc == -ENOBUFS ? BRANT_REASON_OVER_BUDGET : BRANT_REASON_UNHANDLED;
}

static brant_reason add(struct router *router, brant_ref ref, const char *path, size_t size)
{
	char text[BRANT_PATH_MAX] = "";
	brant_ref actor = ref;

	if (size)
		brant_resolve(router_ctx(router), memcpy(text, path, size), &actor);
	/* It would pass every message round for ever. */
	if (brant_ref_equal(actor, brant_self(router_ctx(router))))
		return BRANT_REASON_NOT_PERMITTED;
	if (router->routees.count == routing_routees_max(router->routing))
		return refuse_growth(router, -E2BIG);
	return router_admit(router, ref, path, size) ? BRANT_REASON_NONE
						     : refuse_growth(router, -ENOBUFS);
}

static void remove_routee(struct router *router, struct routee *routee)
{
	if (routee->number) {
		routee_pool_retire(router, routee);
		return;
	}
	router_dismiss(router, routee);
	brant_unwatch(router_ctx(router), routee->ref);
	routee_free(router->host, routee);
}

static brant_reason add_or_remove(struct router *router, const brant_msg *msg)
{
	/* The two have one layout. */
	const struct brant_add_routee *request = brant_msg_data(msg);
	struct routee *routee;
	size_t size;

	if (!brant_type_fits(&brant_type_brant_add_routee, msg->size))
		return BRANT_REASON_UNHANDLED;
	size = strnlen(request->path, BRANT_TAIL_COUNT(msg, brant_add_routee));
	if (brant_is_nobody(request->actor)
		    ? size >= BRANT_PATH_MAX || !routee_path_is_legal(request->path, size)
		    : size != 0)
		return BRANT_REASON_BAD_PATH;
	routee = routees_find(&router->routees, request->actor, request->path, size);
	if (msg->type == BRANT_ID(brant_add_routee))
		return routee ? BRANT_REASON_NONE
			      : add(router, request->actor, request->path, size);
	if (routee)
		remove_routee(router, routee);
	return BRANT_REASON_NONE;
}

static brant_reason adjust(struct router *router, const brant_msg *msg)
{
	const struct brant_adjust_pool *request = BRANT_AS(msg, brant_adjust_pool);
	const brant_router *bounds = &router->settings->router;
	int64_t size;
	int rc;

	if (!request || !router->settings->type)
		return BRANT_REASON_UNHANDLED;
	size = router_is_far(router) ? router->far_pool.size : router->own_count;
	size = MAX(size + request->change, (int64_t)bounds->size_min);
	if (router_resizes(router))
		size = MIN(size, (int64_t)bounds->size_max);
	if (size + router->routees.count - router->own_count > routing_routees_max(router->routing))
		return refuse_growth(router, -E2BIG);
	rc = routee_pool_resize(router, size);
	return rc < 0 ? refuse_growth(router, rc) : BRANT_REASON_NONE;
}

static brant_reason change(struct router *router, const brant_msg *msg)
{
	brant_reason reason = msg->type == BRANT_ID(brant_adjust_pool) ? adjust(router, msg)
								       : add_or_remove(router, msg);

	if (router_resizes(router) && !router->resizer.is_ticking)
		resizer_wake(router);
	if (reason == BRANT_REASON_NONE && msg->sender.cell & CELL_IS_ASK)
		return list_refs(router);
	return reason;
}

static brant_reason refuse_change(struct router *router)
{
	brant_log(router_ctx(router), BRANT_WARNING,
		  "cannot change routees that follow the cluster's members; use roles instead");
	return BRANT_REASON_UNHANDLED;
}

bool management_receive(struct router *router, const brant_msg *msg)
{
	brant_reason reason;

	switch (msg->type) {
	case BRANT_ID(brant_broadcast):
		reason = broadcast(router, msg);
		break;
	case BRANT_ID(brant_get_routees):
		reason = list_refs(router);
		break;
	case BRANT_ID(brant_get_routee_paths):
		reason = list_paths(router);
		break;
	case BRANT_ID(brant_add_routee):
	case BRANT_ID(brant_remove_routee):
	case BRANT_ID(brant_adjust_pool):
		reason = router_follows_members(router) ? refuse_change(router)
							: change(router, msg);
		break;
	default:
		return false;
	}
	if (reason != BRANT_REASON_NONE)
		dead_letter_being_handled(router->host, reason);
	return true;
}
