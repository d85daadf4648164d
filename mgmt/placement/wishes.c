/* The moves that operators have asked for, on the coordinator. */
#include <errno.h>

#include "mgmt/placement/agent.h"

#define WISHES_MAX 4096
#define WISH_PATIENCE_NS BRANT_SECONDS(30)

struct wish {
	struct wish *next;
	brant_ref asker;
	struct brant_move_shard request;
	uint64_t expires_ns;
	uint64_t granted_in; /* The table's version, or 0. */
	struct brant_shard_row row;
};

void wishes_add(brant_ctx *ctx, struct agent *agent, const brant_msg *msg)
{
	struct wish **link = &agent->coordinator.wishes;
	unsigned count = 0;

	for (; *link; link = &(*link)->next)
		count++;
	*link = count < WISHES_MAX ? brant_alloc(ctx, sizeof(**link)) : NULL;
	if (!*link) {
		desk_refuse(ctx, msg->sender, -EAGAIN, "there is no room for another move now");
		return;
	}
	agent->coordinator.has_news = true;
	**link = (struct wish){ .asker = msg->sender,
				.request = *BRANT_AS(msg, brant_move_shard),
				.expires_ns = brant_now(ctx) + WISH_PATIENCE_NS };
}

static const char *fault_of(const struct book *book, const struct party *party,
			    const struct brant_move_shard *request)
{
	const struct party *owner = book_party(book, book->table->seats[request->shard].owner);

	if (!party || !party->lcores)
		return "hosts no entities of that type";
	if (!party->is_open)
		return "is joining, draining, leaving or out of reach";
	if (request->has_lcore &&
	    (request->lcore >= SYSTEM_LCORES_MAX || !(party->lcores >> request->lcore & 1)))
		return "has no such lcore for entities";
	if (owner && party->app_version < owner->app_version)
		return "has an older app_version than the shard's owner";
	return NULL;
}

/* @return The party that is to have the shard, or NULL after a refusal. */
static struct party *find_heir(brant_ctx *ctx, const struct agent *agent, const struct book *book,
			       const struct wish *wish)
{
	const char *node = wish->request.node;
	int size = (int)strnlen(node, sizeof(wish->request.node));
	const brant_member *member = members_find_node(agent->view, node, size);
	struct party *party = member ? book_party(book, place_make(member->incarnation, 0)) : NULL;
	const char *fault = member ? fault_of(book, party, &wish->request) : "is not a member";

	if (fault)
		desk_refuse(ctx, wish->asker, member ? -EINVAL : -ENOENT, "%.*s %s", size, node,
			    fault);
	return fault ? NULL : party;
}

static void grant(const struct agent *agent, struct book *book, struct wish *wish, bool is_pinned)
{
	book_pin(book, wish->request.shard, is_pinned);
	wish->row = desk_row(agent, book->table, wish->request.shard);
	wish->granted_in = book->table->version + book->has_changed;
}

/* @return false after a refusal. */
static bool steer(brant_ctx *ctx, const struct agent *agent, struct book *book, struct wish *wish)
{
	const struct brant_move_shard *request = &wish->request;
	const struct seat *seat = &book->table->seats[request->shard];
	const struct party *heir = *request->node ? find_heir(ctx, agent, book, wish) : NULL;

	if (*request->node && !heir)
		return false;
	if (seat->phase != SEAT_OPEN)
		return true;
	if (!heir || (place_incarnation(seat->owner) == heir->incarnation &&
		      (!request->has_lcore || place_worker(seat->owner) == request->lcore))) {
		grant(agent, book, wish, heir);
	} else if (book_is_whole(book)) {
		book_move(book, request->shard,
			  place_make(heir->incarnation, request->has_lcore
								? request->lcore
								: policy_idlest_lcore(heir)));
		book_pin(book, request->shard, true);
	}
	return true;
}

/* @return Whether it is still to be answered. */
static bool pursue(brant_ctx *ctx, struct agent *agent, struct wish *wish)
{
	struct book *book = *coordinator_find_book(&agent->coordinator, wish->request.type);

	if (!book)
		desk_refuse(ctx, wish->asker, -ENOENT, "the cluster has no entity type '%.*s'",
			    TYPE_NAME_BYTES, wish->request.type);
	else if (wish->request.shard >= book->table->shards)
		desk_refuse(ctx, wish->asker, -EINVAL, "%s has the shards 0 to %u",
			    book->table->type, book->table->shards - 1);
	else if (!wish->granted_in && !steer(ctx, agent, book, wish))
		return false;
	else if (wish->granted_in && book_settled(book) >= wish->granted_in)
		brant_tell(ctx, wish->asker, BRANT_ID(brant_shard_row), &wish->row,
			   sizeof(wish->row));
	else if (brant_now(ctx) >= wish->expires_ns)
		desk_refuse(ctx, wish->asker, -EAGAIN,
			    "the move waits for a member that is stalled or out of reach");
	else
		return true;
	return false;
}

void wishes_pursue(brant_ctx *ctx, struct agent *agent)
{
	for (struct wish **link = &agent->coordinator.wishes; *link;) {
		struct wish *wish = *link;

		if (pursue(ctx, agent, wish)) {
			link = &wish->next;
			continue;
		}
		*link = wish->next;
		brant_free(ctx, wish);
	}
}

void wishes_drop(brant_ctx *ctx, struct coordinator *coordinator)
{
	for (struct wish *wish; (wish = coordinator->wishes); brant_free(ctx, wish)) {
		desk_refuse(ctx, wish->asker, -EAGAIN, "this node no longer places shards");
		coordinator->wishes = wish->next;
	}
}
