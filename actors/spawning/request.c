#include "actors/spawning/request.h"

#include <errno.h>
#include <stdio.h>

#include "actors/asks/ask.h"
#include "actors/memory/letter.h"
#include "actors/messaging/post.h"
#include "actors/naming/names.h"
#include "actors/spawning/catalogue.h"
#include "actors/spawning/dismissal.h"
#include "actors/supervision/recovery.h"
#include "actors/supervision/watch.h"
#include "dataplane/error.h"

bool spawn_request_is_legal(const char *node, const char *type)
{
	size_t size = node ? strnlen(node, SYSTEM_NAME_MAX + 1) : 0;

	return size && size <= SYSTEM_NAME_MAX && name_is_legal(node, size) && type && *type &&
	       strnlen(type, BRANT_TYPE_NAME_MAX + 1) <= BRANT_TYPE_NAME_MAX;
}

struct brant_spawned spawn_request_failure(brant_reason reason)
{
	/* A node has no nursery until it registers a type. */
	if (reason == BRANT_REASON_NO_SUCH_PATH)
		return (struct brant_spawned){ .error = -ENOENT };
	return (struct brant_spawned){
		.error = reason == BRANT_REASON_TIMEOUT ? -ETIMEDOUT : -EHOSTUNREACH,
		.reason = reason,
	};
}

void spawn_request_claim(struct host *host, brant_ref ask, uint32_t owner,
			 const struct parcel *answer)
{
	const struct brant_spawned *spawned = answer->data;

	if (spawned->error || (owner && !phase_takes_mail(cell_phase(&host->cells, owner))))
		return;
	if (owner)
		watch_own(host, owner, spawned->actor);
	counter_add(&host->tally.sent, 1);
	post_onward(host,
		    &(struct parcel){ .to = answer->sender,
				      .sender = ask,
				      BRANT_BODY(brant_spawn_claim, spawned->actor) },
		    NEED_PROMISED);
}

static uint64_t life_of_caller(const struct host *host)
{
	const struct cell *cell = cell_at(&host->cells, host_caller(host));

	if (host_caller(host) == SLOT_NONE || cell->type->keeps_children)
		return 0;
	return cell->side && cell->side->recovery ? cell->side->recovery->restarts : 0;
}

static int check(const brant_remote_spawn *spawn)
{
	size_t name_size = spawn->name ? strnlen(spawn->name, BRANT_NAME_MAX + 1) : 0;

	if (name_size > BRANT_NAME_MAX)
		return -ENAMETOOLONG;
	if (spawn->name && !name_is_legal(spawn->name, name_size))
		return -EINVAL;
	return spawn_request_is_legal(spawn->node, spawn->type) ? 0 : -EINVAL;
}

static int send_request(struct host *host, const brant_remote_spawn *given, size_t given_size)
{
	char path[sizeof(PATH_SCHEME NURSERY_PATH) + SYSTEM_NAME_MAX];
	struct brant_spawn_request request = { .owner = owner_for(host->ctx.self),
					       .life = life_of_caller(host) };
	struct registered_type entry;
	brant_remote_spawn spawn;
	int rc = options_read(&spawn, sizeof(spawn), given, given_size) ?: check(&spawn);

	if (rc < 0)
		return rc;
	snprintf(path, sizeof(path), PATH_SCHEME "%s" NURSERY_PATH, spawn.node);
	snprintf(request.type, sizeof(request.type), "%s", spawn.type);
	snprintf(request.name, sizeof(request.name), "%s", spawn.name ?: "");
	if (names_is_local(host->system,
			   &(struct path){ .node = spawn.node, .node_size = strlen(spawn.node) }) &&
	    catalogue_find_type(host->system, spawn.type, &entry))
		request.key = entry.key;
	return ask_for_spawn(host, &(brant_letter){ .path = path,
						    .type = BRANT_ID(brant_spawn_request),
						    .data = &request,
						    .size = sizeof(request),
						    .tail = spawn.arguments,
						    .tail_size = spawn.arguments_size,
						    .timeout_ns = spawn.timeout_ns,
						    .tag = spawn.tag });
}

int brant_spawn_on_sized(brant_ctx *ctx, const brant_remote_spawn *spawn, size_t spawn_size)
{
	struct host *host = host_of(ctx);

	return host_caller(host) == SLOT_NONE ? -EPERM : send_request(host, spawn, spawn_size);
}

int brant_spawn_on_wait_sized(brant_ctx *ctx, const brant_remote_spawn *spawn,
			      struct brant_spawned *spawned, size_t spawn_size)
{
	struct host *host = host_of(ctx);
	struct brant_spawned outcome = { .error = -EPERM };

	if (host_is_mine(host) && host_is_outside(host))
		outcome.error = send_request(host, spawn, spawn_size);
	if (outcome.error == 0)
		outcome = *(const struct brant_spawned *)brant_msg_data(&host->outcome->msg);
	if (spawned)
		*spawned = outcome;
	return outcome.error;
}
