/* Names the bottleneck. The rules are tried in order, from causes to their symptoms. */
#include "mgmt/bench/state.h"

#define LINE_RATE_PERCENT 90
#define CPU_WAIT_PERCENT 20
#define BUSY_PERCENT 85
#define KERNEL_PERCENT 50
#define HELD_PERCENT 30
#define RESENDS_PERCENT 1

static json_t *verdict(const char *kind, json_t *evidence, const char *advice)
{
	return json_pack("{s:s, s:o, s:s}", "kind", kind, "evidence", evidence, "advice", advice);
}

/* The lcore of @p end that has the most of @p key. */
static const json_t *worst_lcore(const json_t *end, const char *key)
{
	const json_t *lcores = json_object_get(end, "lcores"), *worst = json_array_get(lcores, 0);

	for (size_t i = 1; i < json_array_size(lcores); i++)
		if (integer_at(json_array_get(lcores, i), key) > integer_at(worst, key))
			worst = json_array_get(lcores, i);
	return worst;
}

static json_int_t held_percent(const json_t *report, const char *by)
{
	return integer_at(json_object_get(report, "held_percent"), by);
}

static double resends_percent(const json_t *report)
{
	return 100.0 * (double)integer_at(report, "resends") /
	       (double)MAX(integer_at(report, "datagrams"), 1);
}

static json_t *blame_line(const json_t *report, const json_t *end)
{
	double speed_mbps = (double)integer_at(end, "speed_mbps");
	double used_mbit = (double)integer_at(report, "wire_bits_per_second") / 1e6;

	if (speed_mbps <= 0 || 100 * used_mbit < LINE_RATE_PERCENT * speed_mbps)
		return NULL;
	return verdict("line_rate",
		       json_sprintf("the stream fills %.0f%% of the %g Gbit/s port of %s",
				    100 * used_mbit / speed_mbps, speed_mbps / 1e3,
				    text_at(end, "node")),
		       "use a faster NIC; a larger remoting.mtu saves some framing");
}

static json_t *blame_shared_cpu(const json_t *end)
{
	const json_t *lcore = worst_lcore(end, "cpu_wait_percent");

	if (integer_at(lcore, "cpu_wait_percent") < CPU_WAIT_PERCENT)
		return NULL;
	return verdict("shared_cpu",
		       json_sprintf("lcore %lld of %s waited for a CPU %lld%% of the time",
				    integer_at(lcore, "lcore"), text_at(end, "node"),
				    integer_at(lcore, "cpu_wait_percent")),
		       "give each lcore a CPU of its own with the key cpus, and keep other work "
		       "off those; 'brantctl doctor' checks that");
}

static bool is_kernel_link(const char *link)
{
	static const char *const links[] = { "udp", "tcp", "net_af_packet", "net_tap" };

	for (size_t i = 0; i < ARRAY_COUNT(links); i++)
		if (!strcmp(links[i], link))
			return true;
	return false;
}

static json_t *blame_lcore(const json_t *end, const char *kind)
{
	const json_t *lcore = worst_lcore(end, "busy_percent");
	json_int_t kernel_percent = integer_at(lcore, "kernel_percent");
	json_t *evidence;

	if (integer_at(lcore, "busy_percent") < BUSY_PERCENT)
		return NULL;
	evidence = json_sprintf("lcore %lld of %s was busy %lld%% of the time, and in the kernel "
				"%lld%%",
				integer_at(lcore, "lcore"), text_at(end, "node"),
				integer_at(lcore, "busy_percent"), kernel_percent);
	if (kernel_percent >= KERNEL_PERCENT && is_kernel_link(text_at(end, "link")))
		return verdict("kernel_link", evidence,
			       "give that node a NIC of its own with --port, or use more lcores");
	return verdict(kind, evidence,
		       "use more lcores: raise --lcores, or start both nodes with more");
}

static json_t *blame_drops(const json_t *report, const json_t *end)
{
	/* Only if they account for much of what had to be sent again. */
	if (resends_percent(report) < RESENDS_PERCENT ||
	    integer_at(end, "drops") < integer_at(report, "resends") / 2)
		return NULL;
	return verdict("nic_drops",
		       json_sprintf("the link of %s dropped %lld frames, and %.1f%% of datagrams "
				    "were resends",
				    text_at(end, "node"), integer_at(end, "drops"),
				    resends_percent(report)),
		       "see 'brantctl ports' there; check the cable, the NIC's PCIe slot and NUMA "
		       "node, and that it has a queue for each lcore");
}

static json_t *blame_loss(const json_t *report)
{
	if (resends_percent(report) < RESENDS_PERCENT)
		return NULL;
	return verdict("loss",
		       json_sprintf("%.1f%% of datagrams were resends, which the drops at the two "
				    "ends do not explain",
				    resends_percent(report)),
		       "look for drops and errors on the switches, and for a slower hop");
}

static json_t *blame_holdup(const json_t *report)
{
	static const struct {
		const char *key, *kind, *cause, *advice;
	} holdups[] = {
		{ "credit", "credit", "the receiver's credit",
		  "one channel carries a credit of datagrams in each round trip: use more lcores "
		  "or a larger remoting.mtu, and on the udp link raise the receiver's "
		  "net.core.rmem_max" },
		{ "window", "congestion_window", "the congestion window",
		  "the path queues or loses datagrams: look for a slower hop, or for other "
		  "traffic on it" },
		{ "link", "link_full", "room in the link",
		  "the port takes no more: check its PCIe slot and NUMA node, and for pause "
		  "frames from the switch" },
	};
	size_t most = 0;

	for (size_t i = 1; i < ARRAY_COUNT(holdups); i++)
		if (held_percent(report, holdups[i].key) > held_percent(report, holdups[most].key))
			most = i;
	if (!held_percent(report, holdups[most].key))
		return NULL;
	return verdict(holdups[most].kind,
		       json_sprintf("messages waited for %s %lld%% of the time",
				    holdups[most].cause, held_percent(report, holdups[most].key)),
		       holdups[most].advice);
}

/* An lcore that is not full takes smaller batches, and so looks busy: who waits says more. */
static json_t *blame_what_holds(const json_t *report, const json_t *sender, const json_t *receiver)
{
	if (held_percent(report, "credit") + held_percent(report, "window") +
		    held_percent(report, "link") <
	    HELD_PERCENT)
		return blame_lcore(sender, "sender_lcore")
			       ?: blame_lcore(receiver, "receiver_lcore");
	return blame_drops(report, receiver)
		       ?: blame_drops(report, sender)
		       ?: blame_loss(report)
		       ?: blame_lcore(receiver, "receiver_lcore")
		       ?: blame_holdup(report);
}

json_t *bench_find_bottleneck(const json_t *report)
{
	const json_t *sender = json_object_get(report, "sender");
	const json_t *receiver = json_object_get(report, "receiver");

	return blame_line(report, sender)
		       ?: blame_line(report, receiver)
		       ?: blame_shared_cpu(sender)
		       ?: blame_shared_cpu(receiver)
		       ?: blame_what_holds(report, sender, receiver)
		       ?: verdict("unclear",
				  json_string("no lcore was full, and messages seldom waited"),
				  "measure for longer with --seconds, on nodes with idle = poll");
}
