#include "remoting/cluster/data/serving.h"

#include <errno.h>
#include <inttypes.h>

#include "actors/messaging/dead_letter.h"
#include "dataplane/error.h"
#include "remoting/cluster/data/gossip.h"
#include "remoting/cluster/data/keeping.h"
#include "remoting/cluster/data/notices.h"
#include "remoting/cluster/data/orders.h"
#include "remoting/cluster/data/quorum.h"
#include "remoting/cluster/data/replies.h"

/** An order while it is being served. */
struct service {
	struct replicator *replicator;
	const struct brant_data_order *order;
	brant_bytes changes;
	struct data_key *key;
	struct data_request request;
	bool needs_others;
};

static void send_refusal(struct replicator *self, const struct brant_data_order *order,
			 struct brant_data_reply *reply)
{
	data_count(self, DATA_REFUSALS, 1);
	reply->is_notice = order->verb == ORDER_SUBSCRIBE;
	if (order->is_one_way)
		dead_letter_being_handled(self->host, reply->reason);
	else
		reply_send(self, self->host->ctx.msg->sender, reply, NULL);
}

/* With no @p text, the reason speaks for itself. */
static void refuse_order(const struct service *service, brant_reason reason, const char *text)
{
	struct brant_data_reply reply;

	reply_open(&reply, service->key, service->order->type, service->order->tag);
	reply_fail(&reply, reason, "%s", text ?: brant_reason_text(reason));
	send_refusal(service->replicator, service->order, &reply);
}

static void explain_timeout(struct brant_data_reply *reply, const struct data_request *request)
{
	if (request->heard < request->wanted)
		reply_fail(reply, BRANT_REASON_TIMEOUT,
			   "%u of the %u replicas that it needs answered in time", request->heard,
			   request->wanted);
	else if (request->stored_ticket)
		reply_fail(reply, BRANT_REASON_TIMEOUT, "the journal did not store it in time");
	else
		reply_fail(reply, BRANT_REASON_TIMEOUT,
			   "%u replicas answered in time, but just after a change of members a "
			   "majority needs more",
			   request->heard);
}

static void conclude(struct replicator *self, struct data_key *key,
		     const struct data_request *request, brant_reason reason, const char *cause)
{
	bool is_overtaken = key->is_deleted && !request->is_deletion;
	struct brant_data_reply reply;

	reply_open(&reply, key, request->type, request->tag);
	reply.replicas = MAX(request->heard, 1);
	reply.is_applied = !request->is_read && !is_overtaken;
	reason = is_overtaken ? BRANT_REASON_KEY_DELETED : reason;
	data_count(self, DATA_TIMEOUTS, reason == BRANT_REASON_TIMEOUT);
	if (reason == BRANT_REASON_TIMEOUT)
		explain_timeout(&reply, request);
	else if (reason)
		reply_fail(&reply, reason, "%s", cause ?: brant_reason_text(reason));
	if (request->is_read && !reason)
		reply_send_value(self, request->asker, &reply, key, request->type);
	else
		reply_send(self, request->asker, &reply, NULL);
}

static void finish(struct service *service)
{
	struct data_request *request = &service->request;
	struct replicator *self = service->replicator;

	if (!request->is_read)
		request->stored_ticket = keeping_awaited(self, service->key);
	if (service->needs_others || (request->stored_ticket && !service->order->is_one_way)) {
		quorum_add(self, service->key, request);
		return;
	}
	crdt_destroy(request->delta);
	if (!service->order->is_one_way)
		conclude(self, service->key, request, BRANT_REASON_NONE, NULL);
}

static brant_reason reason_of(int rc)
{
	switch (rc) {
	case -EPROTOTYPE:
		return BRANT_REASON_WRONG_DATA_TYPE;
	case -EOVERFLOW:
		return BRANT_REASON_OVERFLOW;
	case -ENOSPC:
		return BRANT_REASON_DATA_FULL;
	case -EMSGSIZE:
		return BRANT_REASON_TOO_LARGE;
	case -ESTALE:
		return BRANT_REASON_QUARANTINED;
	case -ENOBUFS:
	case -ENOMEM:
		return BRANT_REASON_OVER_BUDGET;
	default:
		return BRANT_REASON_MALFORMED;
	}
}

/*
 * A change that leaves no entry of its own may rest on what only this replica knows: that an
 * element is there already, or was removed earlier.
 */
static bool delta_says_all(const brant_change *changes, size_t count, const struct crdt *delta)
{
	size_t writes = 0;

	for (const brant_change *change = changes; change < changes + count; change++)
		writes += change->verb != BRANT_DATA_AT;
	return writes && crdt_entries(delta) == writes;
}

static int apply(struct service *service, const brant_change *changes, size_t count,
		 brant_error *error)
{
	struct replicator *self = service->replicator;
	const struct simulated_clock *clock = self->host->worker.clock;
	struct crdt_author author = { self->author, clock ? clock->now_ns : clock_date_ns() };
	struct data_key *key = service->key;
	struct key_edit edit;
	struct crdt *delta;
	bool is_apart;
	int rc = key_edit_begin(self, key, service->order->type, &edit);

	if (rc < 0)
		return rc;
	/* Most go straight into the delta that waits for the gossip. */
	is_apart = service->needs_others || key->is_durable ||
		   (self->peers.count && (edit.before || !edit.facet->delta));
	delta = is_apart ? crdt_create(service->order->type, host_random(self->host))
			 : edit.facet->delta;
	rc = is_apart && !delta
		     ? -ENOMEM
		     : crdt_update(edit.facet->value, changes, count, author, delta, error);
	rc = key_edit_end(self, &edit, rc);
	if (rc > 0 && is_apart) {
		gossip_add(self, key, edit.facet, delta);
		keeping_store_delta(self, key, delta);
	}
	service->request.delta = is_apart ? delta : NULL;
	return rc;
}

static void serve_update(struct service *service)
{
	struct replicator *self = service->replicator;
	struct data_request *request = &service->request;
	brant_change changes[BRANT_DATA_CHANGES_MAX];
	int count = crdt_changes_unpack(service->changes.data, service->changes.size, changes);
	struct brant_data_reply reply;
	brant_error error;
	int rc;

	if (service->key->facets && !key_facet(service->key, request->type)) {
		reply_open(&reply, service->key, request->type, request->tag);
		reply_find_value(&reply, service->key, request->type);
		send_refusal(self, service->order, &reply);
		return;
	}
	*error.text = '\0';
	rc = count < 0 ? count : apply(service, changes, count, &error);
	if (rc < 0) {
		crdt_destroy(request->delta);
		refuse_order(service, reason_of(rc), *error.text ? error.text : NULL);
		return;
	}
	data_count(self, DATA_UPDATES, 1);
	request->is_thorough = request->delta && !delta_says_all(changes, count, request->delta);
	finish(service);
}

static void serve_deletion(struct service *service)
{
	struct replicator *self = service->replicator;
	struct data_key *key = service->key;

	key->owes_deletion |= !key->is_deleted;
	if (key_delete(self, key))
		keeping_store(self, key, (brant_bytes){ 0 });
	data_count(self, DATA_UPDATES, 1);
	service->request.is_deletion = service->request.is_thorough = true;
	finish(service);
}

static bool is_write(const struct brant_data_order *order)
{
	return order->verb == ORDER_UPDATE || order->verb == ORDER_DELETE;
}

/* @return Whether it may go ahead. If not, it has been refused. */
static bool admit(const struct service *service)
{
	const struct brant_data_order *order = service->order;
	struct replicator *self = service->replicator;
	const struct data_key *key = service->key;
	bool may_wait =
		service->needs_others || (key->is_durable && is_write(order) && !order->is_one_way);
	brant_reason reason = BRANT_REASON_NONE;
	const char *fault = keeping_fault(self, key, &reason);
	brant_error error;

	if (fault) {
		refuse_order(service, reason, fault);
	} else if (key->is_deleted && order->verb != ORDER_DELETE) {
		refuse_order(service, BRANT_REASON_KEY_DELETED, NULL);
	} else if (!key->exists && is_write(order) &&
		   counter_read(&self->shared->keys) >= self->config->keys_max) {
		error_format(&error,
			     "there are %" PRIu64 " keys, with the deleted; raise data.keys",
			     counter_read(&self->shared->keys));
		refuse_order(service, BRANT_REASON_DATA_FULL, error.text);
	} else if (may_wait && counter_read(&self->shared->requests) - self->pruning.busy_keys >=
				       self->config->requests_max) {
		error_format(&error, "%" PRIu64 " requests are waiting already; see data.requests",
			     self->config->requests_max);
		refuse_order(service, BRANT_REASON_TOO_MANY_ASKS, error.text);
	} else {
		return true;
	}
	return false;
}

static void serve(struct service *service)
{
	const struct brant_data_order *order = service->order;
	struct replicator *self = service->replicator;

	if (keeping_holds(self, service->key)) {
		brant_stash(&self->host->ctx);
	} else if (order->verb == ORDER_UNSUBSCRIBE) {
		notices_unsubscribe(self, service->key, service->request.asker);
	} else if (!admit(service)) {
		return;
	} else if (order->verb == ORDER_GET) {
		data_count(self, DATA_GETS, 1);
		finish(service);
	} else if (order->verb == ORDER_UPDATE) {
		serve_update(service);
	} else if (order->verb == ORDER_DELETE) {
		serve_deletion(service);
	} else if (!notices_subscribe(self, service->key, service->request.asker, order->type,
				      order->tag)) {
		refuse_order(service, BRANT_REASON_OVER_BUDGET, NULL);
	}
}

static bool is_sound(const struct brant_data_order *order, brant_bytes name)
{
	return name.data && key_name_is_valid(name) && order->verb <= ORDER_UNSUBSCRIBE &&
	       order->consistency <= BRANT_ALL &&
	       (brant_data_type_name(order->type) || (!order->type && order->verb != ORDER_UPDATE));
}

void serve_order(struct replicator *self, const brant_msg *msg)
{
	const struct brant_data_order *order = BRANT_AS(msg, brant_data_order);
	struct service service = { .replicator = self, .order = order };
	brant_bytes name = { 0 };

	if (order) {
		service.changes =
			(brant_bytes){ order->bytes, BRANT_TAIL_COUNT(msg, brant_data_order) };
		name = (brant_bytes){ bytes_take(&service.changes, order->key_size),
				      order->key_size };
	}
	if (!order || !is_sound(order, name)) {
		dead_letter_being_handled(self->host, BRANT_REASON_MALFORMED);
		return;
	}
	service.key = key_enter(self, name);
	if (!service.key) {
		service.key = &(struct data_key){ .name = name };
		refuse_order(&service, BRANT_REASON_OVER_BUDGET, NULL);
		return;
	}
	service.needs_others = !order->is_one_way && order->verb < ORDER_SUBSCRIBE &&
			       !quorum_is_local(self, order->consistency, order->replicas);
	service.request = (struct data_request){ .deadline_ns = order->deadline_ns,
						 .consistency = order->consistency,
						 .replicas = order->replicas,
						 .is_read = order->verb == ORDER_GET,
						 .end = conclude,
						 .asker = msg->sender,
						 .tag = order->tag,
						 .type = order->type };
	serve(&service);
	key_release(self, service.key);
}
