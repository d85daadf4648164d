/*
 * What a data path's troubles mean. Heartbeats take another path, so they would not notice. A stall
 * on the way to a member is left to the patrol and the cluster.
 */
#include "remoting/endpoint/state.h"

/* Beyond the silence limit, for a peer that comes back just in time to be heard. */
#define GRACE_NS BRANT_SECONDS(2)

static void fail(struct conduit *conduit, const char *problem)
{
	conduit->has_failed = true;
	association_fail(conduit->endpoint, conduit->association, problem);
}

void conduit_report_path(struct conduit *conduit)
{
	const struct remoting_config *node = &conduit->endpoint->config->node;
	const char *peer = conduit->association->listing.profile.name;
	struct sounder *sounder = &conduit->channel.sounder;
	size_t failing_bytes = sounder->failing_bytes + LINK_IP_UDP_HEADER_BYTES;
	size_t limit_bytes = sounder->limit_bytes + LINK_IP_UDP_HEADER_BYTES;
	enum path_news news = conduit->has_failed ? PATH_NO_NEWS : sounder->news;
	struct log *log = system_log(node->system);
	char address[NET_ADDRESS_TEXT_BYTES];

	sounder->news = PATH_NO_NEWS;
	net_address_format(conduit->address, address);
	if (news == PATH_NARROWED) {
		log_write(
			log, BRANT_WARNING, "remoting",
			"the path to %s at %s drops packets of %zu bytes and carries %zu, so that "
			"is now the limit; mend the network's MTU, or set remoting.mtu to %zu",
			peer, address, failing_bytes, limit_bytes,
			MAX(limit_bytes, LINK_MTU_MIN_BYTES));
	} else if (news == PATH_WIDENED) {
		log_write(log, BRANT_INFO, "remoting",
			  "the path to %s at %s carries packets of %zu bytes again", peer, address,
			  limit_bytes);
	} else if (news == PATH_TOO_NARROW) {
		log_write(log, BRANT_WARNING, "remoting",
			  "the path to %s at %s drops packets of %zu bytes and carries %zu; raise "
			  "the network's MTU to remoting.mtu, which is at least %d",
			  peer, address, failing_bytes,
			  sounder->largest_bytes + LINK_IP_UDP_HEADER_BYTES, LINK_MTU_MIN_BYTES);
		fail(conduit, "mtu_mismatch");
	} else if (news == PATH_STALLED && !conduit->association->is_member &&
		   sounder->stalled_ns > time_after(node->silence_ns, GRACE_NS)) {
		log_write(log, BRANT_WARNING, "remoting",
			  "%s answers heartbeats but not messages; check that datagrams can reach "
			  "%s and come back, and that no handler there is stuck",
			  peer, address);
		fail(conduit, "data_path_dead");
	}
}
