#include "mgmt/node/health.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/diagnosis/watchdog.h"
#include "dataplane/error.h"
#include "mgmt/client/client.h"
#include "mgmt/node/node.h"

#define ROUND_MAX_NS BRANT_SECONDS(1)
#define ROUNDS_PER_TIMEOUT_MIN 4

static void take_pulse(struct host *host, struct pulse *pulse, uint64_t round_ns)
{
	struct progress progress = {
		.passes = counter_read(&host->worker.passes),
		.handled = counter_read(&host->tally.handled),
		.msg = __atomic_load_n(&host->ctx.msg, __ATOMIC_RELAXED),
	};
	bool has_moved = memcmp(&progress, &pulse->progress, sizeof(progress)) != 0;

	*pulse = (struct pulse){ progress, has_moved ? 0 : pulse->stuck_ns + round_ns };
	/* An lcore that merely sleeps will have run a pass by the next round. */
	worker_wake(&host->worker);
}

static void explain_stuck(brant_node *node, unsigned lcore, brant_error *why)
{
	struct stall *stalls = calloc(STALLS_MAX, sizeof(*stalls));
	const struct stall *stall = NULL;
	brant_error place = { "" };
	uint64_t total;

	for (size_t i = stalls ? watchdog_read(node->system, stalls, &total) : 0; i-- > 0;)
		if (stalls[i].worker == lcore && !stalls[i].is_over)
			stall = &stalls[i];
	if (stall)
		error_format(&place, ", in the %s of %s", stall->activity, stall->actor);
	error_format(why, "lcore %u has been stuck for %" PRIu64 " ms%s", lcore,
		     node->health.pulses[lcore].stuck_ns / BRANT_MS(1), place.text);
	free(stalls);
}

static void review_lcores(brant_node *node, uint64_t now_ns)
{
	struct health *health = &node->health;
	uint64_t timeout_ns = health->timeout_ns;
	uint64_t round_ns = MIN(timeout_ns / ROUNDS_PER_TIMEOUT_MIN, ROUND_MAX_NS);
	brant_error why = { "" };

	health->round_due_ns = now_ns + round_ns;
	for (unsigned i = 0; i < brant_system_lcores(node->system); i++) {
		take_pulse(node->system->hosts[i], &health->pulses[i], round_ns);
		if (health->pulses[i].stuck_ns >= timeout_ns && !*why.text)
			explain_stuck(node, i, &why);
	}
	if (*why.text && !*health->why_stuck.text)
		log_write(node->log, BRANT_ERROR, "watchdog", "the node is not live: %s", why.text);
	else if (!*why.text && *health->why_stuck.text)
		log_write(node->log, BRANT_WARNING, "watchdog", "the node is live again");
	pthread_mutex_lock(&health->lock);
	health->why_stuck = why;
	pthread_mutex_unlock(&health->lock);
}

static int check_phase(brant_node *node, brant_error *error)
{
	switch (atomic_load(&node->phase)) {
	case NODE_SERVING:
		return 0;
	case NODE_STARTING:
		return error_set(error, -EAGAIN, "the node is starting");
	case NODE_STARTING_AGAIN:
		return error_set(error, -EAGAIN, "the node is starting again");
	default:
		return error_set(error, -EAGAIN, "the node is stopping");
	}
}

static int check_standing(const brant_node *node, brant_error *error)
{
	brant_error why;

	if (node->client ? client_is_in_touch(node, &why)
			 : cluster_own_status(node->cluster) == BRANT_MEMBER_UP)
		return 0;
	if (!node->client)
		cluster_explain(node->cluster, &why);
	return error_set(error, -EAGAIN, "the node is not up: %s", why.text);
}

void health_review(brant_node *node, uint64_t now_ns)
{
	struct health *health = &node->health;
	brant_error why = { "" };

	if (now_ns >= health->round_due_ns)
		review_lcores(node, now_ns);
	if (check_phase(node, &why) == 0)
		check_standing(node, &why);
	pthread_mutex_lock(&health->lock);
	health->reviewed_ns = now_ns;
	health->why_unready = why;
	pthread_mutex_unlock(&health->lock);
}

int brant_node_check_live(brant_node *node, brant_error *error)
{
	struct health *health = &node->health;
	uint64_t silence_ns;
	int rc = 0;

	pthread_mutex_lock(&health->lock);
	silence_ns = health->reviewed_ns ? clock_now_ns(NULL) - health->reviewed_ns : 0;
	if (silence_ns > health->timeout_ns)
		rc = error_set(error, -ETIMEDOUT,
			       "the management thread has been stuck for %" PRIu64 " ms",
			       silence_ns / BRANT_MS(1));
	else if (*health->why_stuck.text)
		rc = error_set(error, -ETIMEDOUT, "%s", health->why_stuck.text);
	pthread_mutex_unlock(&health->lock);
	return rc;
}

int brant_node_check_ready(brant_node *node, brant_error *error)
{
	struct health *health = &node->health;
	int rc = brant_node_check_live(node, error) ?: check_phase(node, error);

	if (rc < 0)
		return rc;
	/* A simulated node has no management thread. */
	if (node->platform->clock)
		return check_standing(node, error);
	pthread_mutex_lock(&health->lock);
	if (!health->reviewed_ns)
		rc = error_set(error, -EAGAIN, "the node is starting");
	else if (*health->why_unready.text)
		rc = error_set(error, -EAGAIN, "%s", health->why_unready.text);
	pthread_mutex_unlock(&health->lock);
	return rc;
}
