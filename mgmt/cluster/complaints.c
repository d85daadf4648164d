/* Telling the operator what gossip was refused, and why the node is not up. */
#include <stdio.h>

#include "dataplane/error.h"
#include "mgmt/cluster/state.h"

#define LOG_INTERVAL_NS BRANT_SECONDS(10)
#define RECENT_NS BRANT_SECONDS(3)
#define PATIENCE_NS BRANT_SECONDS(10)
#define VOTERS_NAMED 7

static const struct {
	const char *name;
	const char *before_detail;
	const char *after_detail;
} problems[] = {
	[PROBLEM_MALFORMED] = { "malformed_gossip", "it is not in the wire format", "" },
	[PROBLEM_STALE] = { "stale_gossip", "it is ", ", and changes nothing" },
	[PROBLEM_NAME_TAKEN] = { "duplicate_name", "a member is already called ",
				 "; give each node a name of its own" },
	[PROBLEM_OTHER_TERMS] = { "other_settings", "that node has ",
				  "; give every member the same value" },
	[PROBLEM_RIVAL] = { "two_clusters",
			    "that node is in another cluster that lists this one as a seed",
			    "; start the nodes of one cluster again, so that they join the other" },
};

void complaints_note(void *argument, enum membership_problem problem, uint64_t address,
		     const char *detail)
{
	struct cluster *cluster = argument;
	struct cluster_complaint *complaint = &cluster->complaints[problem];
	char from[NET_ADDRESS_TEXT_BYTES];

	complaint->count++;
	complaint->at_ns = cluster->now_ns;
	complaint->from = address_of_key(address);
	snprintf(complaint->text, sizeof(complaint->text), "%s%.180s%s",
		 problems[problem].before_detail, detail, problems[problem].after_detail);
	if (cluster->now_ns < cluster->quiet_until_ns[problem])
		return;
	cluster->quiet_until_ns[problem] = cluster->now_ns + LOG_INTERVAL_NS;
	/* Some is stale after every restart. */
	log_write(cluster->node->log, problem == PROBLEM_STALE ? BRANT_INFO : BRANT_WARNING,
		  LOG_SOURCE, "gossip from %s: %s: %s",
		  address ? net_address_format(complaint->from, from) : "a node",
		  problems[problem].name, complaint->text);
}

struct cluster_complaint cluster_read_complaint(const struct cluster *cluster,
						enum membership_problem problem)
{
	struct cluster_complaint complaint = cluster->complaints[problem];

	complaint.problem = problems[problem].name;
	return complaint;
}

static bool explain_refusal(const struct cluster *cluster, brant_error *why)
{
	char from[NET_ADDRESS_TEXT_BYTES];
	struct refusal_status refusal;

	for (unsigned problem = PROBLEM_NAME_TAKEN; problem <= PROBLEM_OTHER_TERMS; problem++) {
		const struct cluster_complaint *last = &cluster->complaints[problem];

		if (!last->count || cluster->now_ns - last->at_ns > RECENT_NS)
			continue;
		error_format(why, "it cannot join %s: %s: %s", net_address_format(last->from, from),
			     problems[problem].name, last->text);
		return true;
	}
	refusal = cluster->node->remoting ? remoting_read_rebuff(cluster->node->remoting)
					  : (struct refusal_status){ 0 };
	if (!refusal.problem || cluster->now_ns > refusal.at_ns + RECENT_NS)
		return false;
	error_format(why, "it cannot join %s: %s; %s", net_address_format(refusal.from, from),
		     refusal.problem, refusal.remedy);
	return true;
}

static void explain_founding(const struct cluster *cluster, brant_error *why)
{
	const struct electorate *last = &cluster->recollection.committed;
	char voters[32 + VOTERS_NAMED * (NET_ADDRESS_TEXT_BYTES + 2)] = "";
	char address[NET_ADDRESS_TEXT_BYTES];
	size_t length = 0;

	for (unsigned i = 0; i < MIN(last->count, VOTERS_NAMED); i++)
		length += snprintf(voters + length, sizeof(voters) - length, "%s%s",
				   i ? ", " : " and of its last cluster: ",
				   net_address_format(address_of_key(last->addresses[i]), address));
	error_format(why,
		     "it has found no cluster, and founding one takes a majority of the seeds%s%s; "
		     "start them or, if they are gone for good, run 'brantctl join %s' here",
		     voters, last->count > VOTERS_NAMED ? " and others" : "",
		     net_address_format(cluster_address(cluster), address));
}

void cluster_explain(const struct cluster *cluster, brant_error *why)
{
	brant_member_status status = cluster_own_status(cluster);
	char own[NET_ADDRESS_TEXT_BYTES];

	if (cluster->now_ns < cluster->paths.return_ns)
		error_format(why, "no data path from it worked, so it waits before it joins again; "
				  "check its data ports");
	else if (!cluster->membership)
		error_format(why, cluster->node->client ? "it is a client" : "it is starting");
	else if (cluster->save_due_ns)
		error_format(why, "it cannot store the member list; see its log");
	else if (status <= BRANT_MEMBER_JOINING && envoy_failure(cluster->envoy))
		error_format(why, "%s", envoy_failure(cluster->envoy));
	else if (status)
		error_format(why, "it is %s", brant_member_status_name(status));
	else if (explain_refusal(cluster, why))
		return;
	else if (!cluster->has_seeds || !cluster->seeds_are_complete)
		error_format(why,
			     "it has found no cluster, and DNS has not given all of its seeds, "
			     "or as many as membership.min_seeds");
	else if (cluster->envoy)
		error_format(
			why,
			"it has found no cluster, and founding one takes a lease that nobody "
			"renews, and a majority of the last members or, at first, of the seeds; "
			"start them or, if they are gone for good, run 'brantctl join %s' here",
			net_address_format(cluster_address(cluster), own));
	else
		explain_founding(cluster, why);
}

void complaints_review(struct cluster *cluster)
{
	brant_error why;

	if (cluster_own_status(cluster)) {
		cluster->free_since_ns = 0;
		cluster->has_explained = false;
		return;
	}
	cluster->free_since_ns = cluster->free_since_ns ?: cluster->now_ns;
	if (cluster->has_explained || cluster->now_ns - cluster->free_since_ns < PATIENCE_NS)
		return;
	cluster->has_explained = true;
	cluster_explain(cluster, &why);
	log_write(cluster->node->log, BRANT_WARNING, LOG_SOURCE, "this node is not up: %s",
		  why.text);
}
