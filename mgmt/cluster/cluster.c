/* One membership after another, and their effects. */
#include <errno.h>
#include <stdlib.h>

#include "actors/host.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/link/socket.h"
#include "mgmt/cluster/state.h"

#define RETRY_NS BRANT_MS(500) /* After a lack of memory, or a list that was not stored. */
#define DEPARTURE_LOOK_NS BRANT_MS(1)

_Static_assert(GOSSIP_MAX_BYTES <= REMOTING_GOSSIP_MAX_BYTES, "gossip must fit in its seal");

/* A vote that is not stored must not be heard. */
static void send_gossip(void *argument, uint64_t to, const void *data, size_t size)
{
	struct cluster *cluster = argument;

	if (!cluster->save_due_ns && cluster->node->remoting)
		remoting_send_gossip(cluster->node->remoting, address_of_key(to), data, size);
}

static void save(struct cluster *cluster)
{
	brant_node *node = cluster->node;
	brant_error error;
	int rc = node->config->data_dir && node->config->listen
			 ? node->platform->remember(node, &cluster->recollection, &error)
			 : 0;

	if (rc < 0 && !cluster->save_due_ns)
		log_write(node->log, BRANT_ERROR, LOG_SOURCE,
			  "%s; until then this node takes no part in the cluster", error.text);
	cluster->save_due_ns = rc < 0 ? cluster->now_ns + RETRY_NS : 0;
}

static void remember(void *argument, const struct recollection *recollection)
{
	struct cluster *cluster = argument;

	cluster->recollection = *recollection;
	save(cluster);
}

/* The lease comes first, so that no worker acts on a view that it has no lease for. */
static void follow(struct cluster *cluster)
{
	enum standing standing = membership_standing(cluster->membership);
	uint64_t lease_ns = membership_lease_ns(cluster->membership);

	if (lease_ns && lease_ns != cluster->lease_ns) {
		cluster->lease_ns = lease_ns;
		node_set_lease(cluster->node, lease_ns, cluster->now_ns);
	}
	if (standing == STANDING_DOWNED)
		node_start_again(cluster->node, "this node was downed");
	if (standing == STANDING_CUT_OFF)
		node_start_again(cluster->node, "this node has lost touch with a quorum");
}

static void changed(void *argument)
{
	follow(argument);
	view_update(argument);
}

static const struct membership_effects effects = { send_gossip, remember, changed,
						   complaints_note };

static void pass_seeds_on(struct cluster *cluster)
{
	if (cluster->membership && cluster->has_seeds)
		membership_set_seeds(cluster->membership, cluster->seeds, cluster->seed_count,
				     cluster->seeds_are_complete);
}

static void begin_membership(struct cluster *cluster)
{
	const brant_config *config = cluster->node->config;

	cluster->membership = membership_create(
		&(struct membership_config){
			.address = cluster->address,
			.incarnation = system_incarnation(cluster->node->system),
			.name = config->name,
			.roles = cluster->roles,
			.terms = cluster->terms,
			.recollection = &cluster->recollection,
			.policy = { config->membership.strategy, config->membership.quorum_size },
			.beat_ns = config->membership.heartbeat_ns,
			.pause_ns = config->membership.pause_ns,
			.threshold = (double)config->membership.threshold,
			.effects = &effects,
			.argument = cluster,
		},
		cluster->now_ns);
	cluster->has_said_farewell = false;
	cluster->lease_ns = TIME_NEVER;
	pass_seeds_on(cluster);
}

static void say_farewell(struct cluster *cluster)
{
	if (!cluster->membership || cluster->has_said_farewell)
		return;
	cluster->has_said_farewell = true;
	membership_give_up(cluster->membership);
	membership_farewell(cluster->membership);
}

void cluster_end_incarnation(struct cluster *cluster)
{
	say_farewell(cluster);
	membership_destroy(cluster->membership);
	cluster->membership = NULL;
}

void cluster_set_seeds(struct cluster *cluster, const uint64_t *addresses, unsigned count,
		       bool is_complete)
{
	cluster->has_seeds = true;
	cluster->seed_count = MIN(count, MEMBERSHIP_SEEDS_MAX);
	cluster->seeds_are_complete =
		is_complete && MAX(count, 1) >= cluster->node->config->membership.min_seeds;
	memcpy(cluster->seeds, addresses, cluster->seed_count * sizeof(*addresses));
	pass_seeds_on(cluster);
}

/* With a name among them, the platform gives the whole list later. */
static void read_seeds(struct cluster *cluster)
{
	const brant_config *config = cluster->node->config;
	uint64_t addresses[MEMBERSHIP_SEEDS_MAX];

	if (config_has_named_seeds(config))
		return;
	for (size_t i = 0; i < config->seeds.count; i++) {
		struct net_address seed = config_address(config->seeds.items[i]);

		addresses[i] = same_address(seed, config_address(config->listen))
				       ? cluster->address
				       : address_key(seed);
	}
	cluster_set_seeds(cluster, addresses, config->seeds.count, true);
}

int cluster_open(brant_node *node, brant_error *error)
{
	struct cluster *cluster = calloc(1, sizeof(*cluster));
	int rc;

	node->cluster = cluster;
	if (cluster)
		cluster->view = calloc(1, member_view_bytes(0));
	if (!cluster || !cluster->view)
		return error_set(error, -ENOMEM, "out of memory for the cluster's state");
	cluster->node = node;
	rc = profile_read(cluster, error);
	read_seeds(cluster);
	if (rc < 0 || !node->config->data_dir || !node->config->listen)
		return rc;
	rc = node->platform->recall(node, cluster->address, &cluster->recollection, error);
	return config_blame(node->config, "data_dir", rc, error);
}

void cluster_close(struct cluster *cluster)
{
	if (!cluster)
		return;
	envoy_close(cluster->envoy);
	membership_destroy(cluster->membership);
	free(cluster->view);
	free(cluster);
}

void cluster_receive(struct cluster *cluster, const void *data, size_t size, uint64_t now_ns)
{
	cluster->now_ns = now_ns;
	if (cluster->membership)
		membership_receive(cluster->membership, data, size, now_ns);
}

static void heed_dismissal(struct cluster *cluster)
{
	if (cluster->is_dismissed || !membership_is_dismissed(cluster->membership))
		return;
	cluster->is_dismissed = true;
	node_dismiss(cluster->node);
}

static uint64_t run_membership(struct cluster *cluster, enum departure departure)
{
	struct membership *membership = cluster->membership;
	uint64_t due_ns, envoy_due_ns;

	if (departure >= DEPARTURE_LEAVE)
		membership_leave(membership);
	if (departure == DEPARTURE_EXIT)
		membership_exit(membership);
	if (!node_is_in_tenure(cluster->node, cluster->now_ns))
		membership_give_up(membership);
	envoy_collect(cluster);
	due_ns = membership_tick(membership, cluster->now_ns);
	envoy_due_ns = envoy_send(cluster);
	follow(cluster);
	heed_dismissal(cluster);
	complaints_review(cluster);
	return MIN(due_ns, envoy_due_ns);
}

static bool is_over(const struct cluster *cluster)
{
	return !cluster->membership || membership_standing(cluster->membership) > STANDING_MEMBER;
}

/* The goodbye goes first, so that the peers part from a node that left, not from one shut out. */
static void depart(struct cluster *cluster, brant_ctx *ctx)
{
	struct system_status status;

	node_leave(cluster->node);
	/*
	 * An actor that has not stopped may run until the lease ends, so the others wait for that.
	 * This thread's own only serve brantctl, and last as long as its connections.
	 */
	system_read_status(cluster->node->system, &status);
	if (status.actors == counter_read(&host_of(ctx)->actors))
		say_farewell(cluster);
	atomic_store(&cluster->is_out, true);
}

uint64_t cluster_tick(struct cluster *cluster, brant_ctx *ctx, uint64_t now_ns)
{
	enum departure departure = atomic_load(&cluster->departure);
	bool should_run =
		atomic_load(&cluster->node->phase) == NODE_SERVING && !cluster->node->client;
	uint64_t due_ns = TIME_NEVER, paths_due_ns, load_due_ns;

	cluster->now_ns = now_ns;
	if (cluster->save_due_ns && now_ns >= cluster->save_due_ns)
		save(cluster);
	if (should_run && !cluster->membership && now_ns >= cluster->paths.return_ns)
		begin_membership(cluster);
	if (cluster->membership)
		due_ns = run_membership(cluster, departure);
	if (cluster->view_is_old)
		view_update(cluster);
	paths_due_ns = paths_tick(cluster);
	load_due_ns = load_tick(cluster);
	due_ns = MIN(due_ns, MIN(paths_due_ns, load_due_ns));
	if (departure == DEPARTURE_EXIT && is_over(cluster))
		depart(cluster, ctx);
	if (cluster->view_is_old || cluster->save_due_ns || (should_run && !cluster->membership))
		due_ns = MIN(due_ns, now_ns + RETRY_NS);
	return due_ns;
}

void cluster_note_path(struct cluster *cluster, uint64_t incarnation, bool is_dead)
{
	uint64_t address = view_address_of(cluster, incarnation);

	if (address)
		membership_note_path(cluster->membership, address, is_dead);
}

struct net_address cluster_address(const struct cluster *cluster)
{
	return address_of_key(cluster->address);
}

int cluster_join(struct cluster *cluster, struct net_address address)
{
	brant_node *node = cluster->node;
	bool is_own = same_address(address, config_address(node->config->listen ?: ""));

	if (is_over(cluster) || atomic_load(&node->phase) != NODE_SERVING)
		return -EAGAIN;
	if (cluster->view->count > 1)
		return -EALREADY;
	cluster->now_ns = clock_now_ns(node->platform->clock);
	if (node->remoting && !is_own)
		remoting_dial(node->remoting, address, cluster->now_ns);
	membership_join(cluster->membership, is_own ? cluster->address : address_key(address),
			cluster->now_ns);
	node_wake(node);
	return 0;
}

static int sentence(struct cluster *cluster, uint64_t incarnation,
		    bool (*pass)(struct membership *, uint64_t))
{
	uint64_t address = view_address_of(cluster, incarnation);

	node_wake(cluster->node);
	return address && pass(cluster->membership, address) ? 0 : -ENOENT;
}

int cluster_down(struct cluster *cluster, uint64_t incarnation)
{
	return sentence(cluster, incarnation, membership_down);
}

int cluster_dismiss(struct cluster *cluster, uint64_t incarnation)
{
	return sentence(cluster, incarnation, membership_dismiss);
}

static bool has_reached(const struct cluster *cluster, enum departure departure)
{
	if (departure == DEPARTURE_LEAVE)
		return cluster_own_status(cluster) != BRANT_MEMBER_UP;
	return atomic_load(&cluster->is_out);
}

static void go_as_far_as(struct cluster *cluster, enum departure departure)
{
	brant_node *node = cluster->node;
	const struct simulated_clock *clock = node->platform->clock;
	uint64_t deadline_ns = time_after(clock_now_ns(clock), node->config->shutdown.timeout_ns);

	atomic_store(&cluster->departure, departure);
	node_wake(node);
	while (!has_reached(cluster, departure) && clock_now_ns(clock) < deadline_ns)
		system_sleep(node->system, DEPARTURE_LOOK_NS);
	if (!has_reached(cluster, departure))
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "the cluster did not let this node %s within shutdown.timeout",
			  departure == DEPARTURE_LEAVE ? "leave" : "exit");
}

void cluster_leave(struct cluster *cluster)
{
	go_as_far_as(cluster, DEPARTURE_LEAVE);
}

void cluster_exit(struct cluster *cluster)
{
	go_as_far_as(cluster, DEPARTURE_EXIT);
}
