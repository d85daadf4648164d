/* A publisher's calls: each is a send, or a question about room, with a path under /topics. */
#include "remoting/cluster/topics/state.h"

#include <errno.h>

#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/messaging/send.h"
#include "actors/threads/guest.h"

static const enum topic_mode modes[] = {
	[BRANT_TO_TOPIC] = MODE_TOPIC,           [BRANT_TO_EACH_GROUP] = MODE_EACH_GROUP,
	[BRANT_TO_ONE_PATH] = MODE_ONE_PATH,     [BRANT_TO_NEAR_PATH] = MODE_NEAR_PATH,
	[BRANT_TO_EVERY_PATH] = MODE_EVERY_PATH, [BRANT_TO_OTHER_PATHS] = MODE_OTHER_PATHS,
};

/* Write the path that is dammed. @return Its length, or a negative errno. */
static int write_plain_path(brant_ctx *ctx, brant_reach reach, const char *name,
			    char path[TOPIC_PATH_MAX])
{
	size_t size = name ? strnlen(name, BRANT_TOPIC_NAME_MAX + 1) : 0;

	if (!host_is_mine(host_of(ctx)))
		return -EPERM;
	if ((unsigned)reach >= ARRAY_COUNT(modes))
		return -EINVAL;
	return topic_check_name(name, size) ?: topics_open(host_of(ctx)->system)
		?: (int)topic_path_write(path, topic_mode_plain(modes[reach]), name, size);
}

/* @p parcel has the plain path, and post_new() looks for room only under the one that it gets. */
static int post(struct host *host, struct parcel parcel, enum topic_mode mode, const char *name)
{
	char path[TOPIC_PATH_MAX];

	if (mode != topic_mode_plain(mode)) {
		if (host_is_outside(host) && !guest_wait_for_room(host, &parcel))
			return refuse_parcel(host, &parcel, BRANT_REASON_TIMEOUT);
		if (!budget_allows(&host->system->budget, NEED_CONGESTED) &&
		    !pressure_has_room(host, &parcel))
			return refuse_parcel(host, &parcel, BRANT_REASON_CONGESTED);
		parcel.path = path;
		parcel.path_size = topic_path_write(path, mode, name, strlen(name));
	}
	if (!budget_allows(&host->system->budget, NEED_ORDINARY))
		return refuse_parcel(host, &parcel, BRANT_REASON_OVER_BUDGET);
	return post_new(host, &parcel);
}

int brant_topic_send_sized(brant_ctx *ctx, brant_reach reach, const char *name,
			   const brant_letter *letter, size_t letter_size)
{
	struct host *host = host_of(ctx);
	char path[TOPIC_PATH_MAX];
	int path_size = write_plain_path(ctx, reach, name, path);
	struct draft draft;
	int rc = path_size < 0 ? path_size : draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	draft.parcel.to = BRANT_NOBODY;
	draft.parcel.path = path;
	draft.parcel.path_size = path_size;
	if (!topics_can_publish(draft.parcel.type))
		rc = -EINVAL;
	else
		rc = draft_lease_sender(host, &draft)
			     ?: post(host, draft.parcel, modes[reach], name);
	draft_close(host, &draft);
	return rc;
}

static bool is_wanted(brant_ctx *ctx, const char *topic, const char *group)
{
	const struct topics *topics = topics_of(host_of(ctx)->system);
	size_t size = topic ? strnlen(topic, BRANT_TOPIC_NAME_MAX + 1) : 0;
	size_t group_size = group ? strnlen(group, BRANT_TOPIC_NAME_MAX + 1) : 0;
	const struct topic_bulletin *bulletin;
	struct topic_key key;
	bool entered, is_held;

	if (!topics || !size || MAX(size, group_size) > BRANT_TOPIC_NAME_MAX)
		return false;
	topic_key_make(&key, TOPIC_KIND_TOPIC, topic, size);
	if (group)
		topic_key_add_group(&key, group, group_size);
	entered = rcu_enter();
	bulletin = table_find(topics->registry.bulletins, key.bytes, key.size);
	is_held = bulletin && bulletin->count;
	rcu_leave(entered);
	return is_held;
}

bool brant_topic_has_subscribers(brant_ctx *ctx, const char *topic)
{
	return is_wanted(ctx, topic, NULL);
}

bool brant_topic_has_members(brant_ctx *ctx, const char *topic, const char *group)
{
	return group && *group && is_wanted(ctx, topic, group);
}

bool brant_topic_has_room(brant_ctx *ctx, brant_reach reach, const char *name)
{
	char path[TOPIC_PATH_MAX];

	return write_plain_path(ctx, reach, name, path) > 0 && brant_path_has_room(ctx, path);
}

int brant_topic_await_room(brant_ctx *ctx, brant_reach reach, const char *name)
{
	char path[TOPIC_PATH_MAX];
	int size = write_plain_path(ctx, reach, name, path);

	return size < 0 ? size : brant_path_await_room(ctx, path);
}
