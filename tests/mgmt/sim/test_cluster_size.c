/* Large clusters of whole nodes. BRANT_CLUSTER_SIZE=N measures that size in place of 500. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/mgmt/sim/fleet.h"

#define SMALL 50
#define MEASURED_SECONDS 2

/** Bytes that a node sends in a second at rest, with their IP and UDP headers. */
struct traffic {
	uint64_t leader;
	uint64_t median;
};

static int ascending(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static struct traffic measure_traffic(void)
{
	uint64_t bytes[FLEET_MAX] = { 0 };
	uint64_t leader;

	for (unsigned node = 0; node < fleet.count; node++)
		bytes[node] = fleet.nodes[node].machine->sent_bytes;
	fleet_run(BRANT_SECONDS(MEASURED_SECONDS));
	for (unsigned node = 0; node < fleet.count; node++)
		bytes[node] =
			(fleet.nodes[node].machine->sent_bytes - bytes[node]) / MEASURED_SECONDS;
	leader = bytes[A];
	qsort(bytes, fleet.count, sizeof(*bytes), ascending);
	CU_ASSERT(fleet_view(A, A)->is_leader && leader == bytes[fleet.count - 1]);
	return (struct traffic){ leader, bytes[fleet.count / 2] };
}

/* All start at once, with three seeds. Then the leader crashes, and every fifth node with it. */
static struct traffic run_size(unsigned count)
{
	uint64_t incarnations[FLEET_MAX];
	struct traffic traffic;
	uint64_t formed_ns;
	uint64_t mended_ns;

	fleet_begin(count, 3, "log.level=error");
	fleet.has_no_actors = true;
	brant_sim_set_link(fleet.sim, NULL, NULL,
			   &(brant_sim_link){ .delay_ns = BRANT_US(200), .jitter_ns = BRANT_MS(1) },
			   NULL);
	for (unsigned node = 0; node < count; node++) {
		fleet_start(node, "");
		incarnations[node] = fleet_incarnation(node);
	}
	formed_ns = fleet_converge(BRANT_SECONDS(15));
	REQUIRE(formed_ns != TIME_NEVER);
	fleet_run(BRANT_MS(500));
	traffic = measure_traffic();
	for (unsigned node = 0; node < count; node += 5)
		fleet_crash(node);
	mended_ns = fleet_converge(BRANT_SECONDS(15));
	printf("\n%u nodes: formed in %" PRIu64 " ms, mended in %" PRIu64 " ms; at rest the leader "
	       "sends %" PRIu64 " bytes a second, and the median node %" PRIu64 "\n",
	       count, formed_ns / BRANT_MS(1), mended_ns / BRANT_MS(1), traffic.leader,
	       traffic.median);
	CU_ASSERT(mended_ns != TIME_NEVER);
	for (unsigned node = 0; node < count; node++)
		CU_ASSERT(!fleet_node(node) || fleet_incarnation(node) == incarnations[node]);
	fleet_end();
	return traffic;
}

TEST(a_large_cluster_converges_and_mends_with_traffic_in_proportion)
{
	const char *usual = getenv("BRANT_SANITIZER") ? "60" : "500";
	uint64_t count = strtoull(getenv("BRANT_CLUSTER_SIZE") ?: usual, NULL, 10);
	struct traffic small;
	struct traffic large;

	REQUIRE(count >= SMALL && count <= FLEET_MAX);
	small = run_size(SMALL);
	large = run_size(count);
	CU_ASSERT(large.leader * SMALL <= small.leader * count * 11 / 10);
	CU_ASSERT(large.median <= small.median * 11 / 10);
}
