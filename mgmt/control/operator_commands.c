/* Commands that change the cluster and wait for the outcome: join, leave and down. */
#include <errno.h>
#include <stdlib.h>

#include "dataplane/clock.h"
#include "dataplane/link/socket.h"
#include "mgmt/config/forms.h"
#include "mgmt/control/command.h"

/* The cause of a failure must reach the client before it gives up. */
#define ANSWER_MARGIN_NS BRANT_MS(250)

struct order {
	brant_member subject; /* For a join, only its address. */
	uint64_t own_incarnation;
	uint64_t began_ns;
	uint64_t deadline_ns;
	bool is_interrupted;
};

static const brant_member *find_member(const brant_node *node, const char *name_or_address)
{
	const struct member_view *view = cluster_view(node->cluster);

	for (const brant_member *at = view->members; at < view->members + view->count; at++)
		if (!strcmp(at->name, name_or_address) || !strcmp(at->address, name_or_address))
			return at;
	return NULL;
}

/* It also stands for a node that is in no cluster. */
static brant_member describe_self(const brant_node *node)
{
	brant_member self = { .incarnation = system_incarnation(node->system), .is_self = true };

	snprintf(self.name, sizeof(self.name), "%s", node->config->name);
	net_address_format(cluster_address(node->cluster), self.address);
	return self;
}

/* Without memory, the command has failed. */
static bool begin_order(struct connection *connection, const json_t *request,
			const brant_member *subject)
{
	uint64_t timeout_ns = MAX(integer_at(request, "timeout_ns"), 0);
	struct order *order = malloc(sizeof(*order));
	uint64_t now_ns = clock_now_ns(NULL);

	if (!order) {
		connection_answer(connection, NULL);
		return false;
	}
	*order = (struct order){
		.subject = *subject,
		.own_incarnation = system_incarnation(connection->node->system),
		.began_ns = now_ns,
		.deadline_ns = now_ns + timeout_ns - MIN(timeout_ns / 2, ANSWER_MARGIN_NS),
	};
	connection->state = order;
	return true;
}

static void interrupt_order(struct connection *connection)
{
	((struct order *)connection->state)->is_interrupted = true;
	connection_wake(connection);
}

static bool is_overdue(const struct order *order)
{
	return clock_now_ns(NULL) >= order->deadline_ns;
}

static void succeed(struct connection *connection, const brant_member *member,
		    brant_member_status status)
{
	connection_answer(connection,
			  json_pack("{s:o, s:s, s:s, s:o}", "name", json_text(member->name),
				    "address", member->address, "status",
				    brant_member_status_name(status), "incarnation",
				    json_incarnation(member->incarnation)));
	connection_finish(connection);
}

static void fail_as_stopping(struct connection *connection)
{
	connection_fail(connection, "stopping", "this node stopped before the outcome was known");
}

static void fail_as_taken(struct connection *connection)
{
	connection_fail(
		connection, "already_member",
		"this node is in a cluster with others, and that address is not among them; "
		"to move it, have it leave and start it with other seeds");
}

static void start_join(struct connection *connection, const json_t *request)
{
	const char *text = text_at(request, "node");
	const char *advice = form_check_address(text);
	brant_node *node = connection->node;
	brant_member subject = { 0 };
	struct net_address address;

	if (advice) {
		connection_fail(connection, "bad_address", "%s", advice);
		return;
	}
	if (!need_remoting(connection))
		return;
	address = config_address(text);
	if (same_address(address, config_address(node->config->listen)))
		address = cluster_address(node->cluster);
	if (!address.ip) {
		connection_fail(connection, "bad_address", "0.0.0.0 is no node's address");
		return;
	}
	if (node->client) {
		connection_fail(connection, "refused",
				"a client joins no cluster; start it without client = true");
		return;
	}
	net_address_format(address, subject.address);
	/* If it is in a cluster already, advance_join() sees whether that is the right one. */
	if (begin_order(connection, request, &subject) &&
	    cluster_join(node->cluster, address) == -EAGAIN)
		connection_fail(connection, "not_ready", "the node is stopping or starting again");
}

/* A member also complains of those that try to join it, which is no answer to this order. */
static bool report_refusal(struct connection *connection, const struct order *order)
{
	const brant_node *node = connection->node;
	struct net_address address = config_address(order->subject.address);
	struct refusal_status rebuff = remoting_read_rebuff(node->remoting);

	for (unsigned problem = PROBLEM_NAME_TAKEN; problem <= PROBLEM_OTHER_TERMS; problem++) {
		struct cluster_complaint last = cluster_read_complaint(node->cluster, problem);

		if (!last.count || last.at_ns < order->began_ns ||
		    (cluster_own_status(node->cluster) && !same_address(last.from, address)))
			continue;
		connection_fail(connection, last.problem, "cannot join %s: %s",
				order->subject.address, last.text);
		return true;
	}
	if (!rebuff.problem || rebuff.at_ns < order->began_ns ||
	    !same_address(rebuff.from, address))
		return false;
	connection_fail(connection, rebuff.problem, "cannot join %s: %s", order->subject.address,
			rebuff.remedy);
	return true;
}

static void report_late_join(struct connection *connection, const struct order *order)
{
	const struct cluster *cluster = connection->node->cluster;
	brant_error why;

	cluster_explain(cluster, &why);
	if (find_member(connection->node, order->subject.address))
		connection_fail(connection, "timeout", "this node is not up: %s", why.text);
	else
		connection_fail(connection, "timeout",
				"no cluster at %s let this node in within --timeout; check that a "
				"node listens there, and that it is up",
				order->subject.address);
}

static void advance_join(struct connection *connection)
{
	const struct order *order = connection->state;
	const brant_node *node = connection->node;
	const brant_member *contact = find_member(node, order->subject.address);
	brant_member self = describe_self(node);

	if (contact && cluster_own_status(node->cluster) == BRANT_MEMBER_UP)
		succeed(connection, &self, BRANT_MEMBER_UP);
	else if (!contact && cluster_view(node->cluster)->count > 1)
		fail_as_taken(connection);
	else if (order->is_interrupted)
		fail_as_stopping(connection);
	else if (!report_refusal(connection, order) && is_overdue(order))
		report_late_join(connection, order);
}

/* Without a member, the command has failed. */
static const brant_member *need_member(struct connection *connection, const char *name_or_address)
{
	const brant_member *member = find_member(connection->node, name_or_address);
	const struct cluster *cluster = connection->node->cluster;
	brant_error why;

	cluster_explain(cluster, &why);
	if (!cluster_view(cluster)->count)
		connection_fail(connection, "no_cluster", "this node is in no cluster: %s",
				why.text);
	else if (!member)
		connection_fail(
			connection, "unknown_node",
			"no member has that name or address; 'brantctl members' lists them");
	return member;
}

static void pass_sentence(struct connection *connection, const json_t *request,
			  int (*pass)(struct cluster *, uint64_t))
{
	const char *node = text_at(request, "node");
	const brant_member *member = need_member(connection, node);

	/* If the member has just gone, that is the outcome. */
	if (member && begin_order(connection, request, member))
		pass(connection->node->cluster, member->incarnation);
}

static void start_down(struct connection *connection, const json_t *request)
{
	pass_sentence(connection, request, cluster_down);
}

static void start_leave(struct connection *connection, const json_t *request)
{
	const char *node = json_string_value(json_object_get(request, "node"));
	brant_member self = describe_self(connection->node);

	if (node && strcmp(node, self.name) != 0 && strcmp(node, self.address) != 0)
		pass_sentence(connection, request, cluster_dismiss);
	else if (begin_order(connection, request, &self))
		node_dismiss(connection->node);
}

static void report_late_removal(struct connection *connection, const brant_member *member)
{
	const struct member_view *view = cluster_view(connection->node->cluster);
	unsigned unreachable = 0;

	for (unsigned i = 0; i < view->count; i++)
		unreachable += !view->members[i].is_reachable;
	connection_fail(connection, "timeout",
			"%s is still %s%s after --timeout, with %u of %u members unreachable; the "
			"request stands",
			member->name, brant_member_status_name(member->status),
			member->is_reachable ? "" : " and unreachable", unreachable, view->count);
}

static void advance_removal(struct connection *connection)
{
	const struct order *order = connection->state;
	const brant_node *node = connection->node;
	const brant_member *member = find_member(node, order->subject.address);
	bool has_view = cluster_own_status(node->cluster) &&
			system_incarnation(node->system) == order->own_incarnation;

	if (!has_view && !order->subject.is_self)
		connection_fail(
			connection, "no_cluster",
			"this node went out of the cluster before %s did; ask another member",
			order->subject.name);
	else if (!member || member->incarnation != order->subject.incarnation)
		succeed(connection, &order->subject, BRANT_MEMBER_REMOVED);
	else if (order->is_interrupted)
		fail_as_stopping(connection);
	else if (is_overdue(order))
		report_late_removal(connection, member);
}

/* This node has left once its control socket closes. */
static void advance_leave(struct connection *connection)
{
	const struct order *order = connection->state;

	if (!order->subject.is_self)
		advance_removal(connection);
	else if (order->is_interrupted)
		succeed(connection, &order->subject, BRANT_MEMBER_REMOVED);
	else if (is_overdue(order))
		connection_fail(connection, "timeout", "%s",
				atomic_load(&connection->node->phase) == NODE_STOPPING
					? "this node is still leaving after --timeout, and goes on"
					: "the program that runs this node has not stopped it; see "
					  "brant_node_on_leave_request()");
}

const struct command operator_commands[] = {
	{ "join", start_join, advance_join, interrupt_order, connection_free_state },
	{ "leave", start_leave, advance_leave, interrupt_order, connection_free_state },
	{ "down", start_down, advance_removal, interrupt_order, connection_free_state },
	{ 0 },
};
