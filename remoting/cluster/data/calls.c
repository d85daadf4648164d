/* The callers' side of replicated data. */
#include <errno.h>

#include "actors/messaging/dead_letter.h"
#include "dataplane/error.h"
#include "remoting/cluster/data/orders.h"
#include "remoting/cluster/data/types/crdt.h"

#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(3)
/* The replicator keeps the deadline, since it can say more than a failed ask does. */
#define ASK_GRACE_NS BRANT_SECONDS(1)
#define ORDER_HEAD_BYTES offsetof(struct brant_data_order, bytes)

static int errno_of(brant_reason reason)
{
	switch (reason) {
	case BRANT_REASON_NONE:
		return 0;
	case BRANT_REASON_NO_SUCH_KEY:
		return -ENOENT;
	case BRANT_REASON_KEY_DELETED:
		return -EIDRM;
	case BRANT_REASON_WRONG_DATA_TYPE:
		return -EPROTOTYPE;
	case BRANT_REASON_OVERFLOW:
		return -EOVERFLOW;
	case BRANT_REASON_DATA_FULL:
		return -ENOSPC;
	case BRANT_REASON_TOO_MANY_ASKS:
		return -EAGAIN;
	case BRANT_REASON_OVER_BUDGET:
		return -ENOBUFS;
	case BRANT_REASON_TOO_LARGE:
		return -EMSGSIZE;
	case BRANT_REASON_MALFORMED:
		return -EINVAL;
	case BRANT_REASON_TIMEOUT:
		return -ETIMEDOUT;
	default:
		return -EIO;
	}
}

static int check(const brant_data_request *request, enum order_verb verb)
{
	bool is_write = verb == ORDER_UPDATE || verb == ORDER_DELETE;

	if (!request->key || !*request->key)
		return -EINVAL;
	if (strnlen(request->key, BRANT_DATA_KEY_MAX + 1) > BRANT_DATA_KEY_MAX)
		return -ENAMETOOLONG;
	if ((request->type || verb == ORDER_UPDATE) && !brant_data_type_name(request->type))
		return -EINVAL;
	if ((unsigned)request->consistency > BRANT_ALL ||
	    (request->consistency == BRANT_N_REPLICAS) != (request->replicas != 0))
		return -EINVAL;
	if (request->change_count && (verb != ORDER_UPDATE || !request->changes))
		return -EINVAL;
	if (request->consistency && (request->is_one_way || verb == ORDER_SUBSCRIBE))
		return -EINVAL;
	return request->is_one_way && !is_write ? -EINVAL : 0;
}

static int wait_for_reply(brant_ctx *ctx, const brant_letter *letter,
			  const brant_data_request *request)
{
	const struct brant_data_reply *reply;
	const brant_msg *outcome;
	int rc = brant_ask_wait(ctx, letter, &outcome);

	if (rc < 0)
		return rc;
	reply = BRANT_AS(outcome, brant_data_reply);
	if (request->reply)
		*request->reply = reply;
	return reply ? errno_of(reply->reason) : -EIO;
}

static int dispatch(brant_ctx *ctx, brant_letter *letter, const brant_data_request *request,
		    enum order_verb verb)
{
	int rc = replicator_find(ctx, &letter->to);

	if (rc < 0)
		return rc;
	if (request->is_one_way || verb >= ORDER_SUBSCRIBE)
		return brant_send(ctx, letter);
	if (host_caller(host_of(ctx)) != SLOT_NONE)
		return brant_ask(ctx, letter);
	return wait_for_reply(ctx, letter, request);
}

/* @return The order's size, even if that is over @p capacity; or a negative errno. */
static int write_order(struct brant_data_order *order, size_t capacity,
		       const brant_data_request *request, enum order_verb verb,
		       uint64_t deadline_ns)
{
	size_t key_size = strlen(request->key);
	int size = 0;

	*order = (struct brant_data_order){ request->tag,        deadline_ns,
					    request->replicas,   verb,
					    request->type,       request->consistency,
					    request->is_one_way, key_size };
	memcpy(order->bytes, request->key, key_size);
	if (verb == ORDER_UPDATE)
		size = crdt_changes_pack(request->changes, request->change_count,
					 order->bytes + key_size,
					 capacity - ORDER_HEAD_BYTES - key_size, NULL);
	return size < 0 ? size : (int)(ORDER_HEAD_BYTES + key_size) + size;
}

static int send_order(brant_ctx *ctx, const brant_data_request *request, enum order_verb verb)
{
	uint64_t timeout_ns = request->timeout_ns ?: DEFAULT_TIMEOUT_NS;
	uint64_t deadline_ns = time_after(host_clock_ns(host_of(ctx)), timeout_ns);
	brant_letter letter = { .type = BRANT_ID(brant_data_order),
				.timeout_ns = time_after(timeout_ns, ASK_GRACE_NS),
				.tag = request->tag };
	alignas(8) char small[BRANT_INLINE_MAX];
	int rc = write_order((void *)small, sizeof(small), request, verb, deadline_ns);

	if (rc < 0)
		return rc;
	if ((size_t)rc <= sizeof(small)) {
		letter.data = small;
		letter.size = rc;
		return dispatch(ctx, &letter, request, verb);
	}
	letter.buffer = brant_buffer_create(ctx, rc);
	if (!letter.buffer)
		return refuse(host_of(ctx), BRANT_REASON_OVER_BUDGET);
	write_order(brant_buffer_data(letter.buffer), rc, request, verb, deadline_ns);
	rc = dispatch(ctx, &letter, request, verb);
	brant_buffer_release(ctx, letter.buffer);
	return rc;
}

static int call(brant_ctx *ctx, const brant_data_request *given, size_t size, enum order_verb verb)
{
	struct host *host = host_of(ctx);
	brant_data_request request;
	int rc = options_read(&request, sizeof(request), given, size);

	if (rc < 0)
		return rc;
	if (request.reply)
		*request.reply = NULL;
	if (!host_is_mine(host) || (verb >= ORDER_SUBSCRIBE && host_caller(host) == SLOT_NONE))
		return -EPERM;
	return check(&request, verb) ?: send_order(ctx, &request, verb);
}

int brant_data_get_sized(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	return call(ctx, request, size, ORDER_GET);
}

int brant_data_update_sized(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	return call(ctx, request, size, ORDER_UPDATE);
}

int brant_data_delete_sized(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	return call(ctx, request, size, ORDER_DELETE);
}

int brant_data_subscribe_sized(brant_ctx *ctx, const brant_data_request *request, size_t size)
{
	return call(ctx, request, size, ORDER_SUBSCRIBE);
}

int brant_data_unsubscribe(brant_ctx *ctx, const char *key)
{
	brant_data_request request = { .key = key };

	return call(ctx, &request, sizeof(request), ORDER_UNSUBSCRIBE);
}

int brant_data_start(brant_ctx *ctx)
{
	brant_ref replicator;

	return host_is_mine(host_of(ctx)) ? replicator_find(ctx, &replicator) : -EPERM;
}
