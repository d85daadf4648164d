/* Whole nodes in one thread, on a simulated clock, joined by the simulator's link. */
#ifndef TESTS_REMOTING_LAB_H
#define TESTS_REMOTING_LAB_H

#include "remoting/remoting.h"
#include "tests/remoting/ether.h"
#include "tests/support/suite.h"

#define LAB_NODES 4
#define LAB_LCORES_MAX 4
#define LAB_PORT 7000
#define LAB_SEED(node) (1U << (node))

/* Node A listens on 10.0.0.1, node B on 10.0.0.2, and so on. Each also answers on 10.0.1.N. */
enum {
	A,
	B,
	C,
	D
};

/** Zero means the default. */
struct node_plan {
	const char *name; /* "a", "b" and so on. */
	const char *cluster;
	uint8_t key;    /* Every byte of it; 0 is no key. */
	unsigned seeds; /* LAB_SEED(A) | LAB_SEED(B) */
	unsigned lcores;
	size_t datagram_bytes;
	size_t message_max_bytes;
	size_t budget_bytes;
};

#define DEFAULTS ((struct node_plan){ 0 })

struct lab_node {
	struct lab *lab;
	struct net_address address;
	brant_system *system; /* NULL unless it runs. */
	struct remoting *remoting;
	brant_ctx *guest;
	uint64_t tick_ns;
	bool is_cut; /* Nothing reaches it or leaves it. */
	uint64_t data_datagrams;
	uint64_t data_bytes;
	uint64_t control_datagrams;
	struct log *log;
	int log_fd;
	struct link *memory_link;
	struct link link; /* A copy of that, with what the plan changes. */
};

struct lab {
	struct simulated_clock clock;
	struct ether ether;
	/** Sees each datagram as it is sent, and may change it. @return false to drop it. */
	bool (*tap)(struct lab *lab, struct flight *flight);
	struct lab_node nodes[LAB_NODES];
};

struct lab *lab_create(unsigned seed);
void lab_destroy(struct lab *lab);

void lab_start(struct lab *lab, unsigned index, struct node_plan plan);
/** Start A, and B with A as its seed, and let them meet. */
void lab_start_pair(struct lab *lab, struct node_plan a, struct node_plan b);
/** End a node with no goodbye, and check that its ledger balances with nothing in flight. */
void lab_kill(struct lab *lab, unsigned index);
void lab_run(struct lab *lab, uint64_t duration_ns);
/** Send a copy of @p flight, past the tap. */
void lab_inject(struct lab *lab, const struct flight *flight);

uint64_t lab_counter(const struct lab *lab, unsigned node, enum remoting_counter counter);
/** Also checks that it balances. */
brant_ledger lab_ledger(const struct lab *lab, unsigned node);
size_t lab_peer_count(const struct lab *lab, unsigned node);
/** What @p node knows of whoever is at the address of @p other. */
struct peer_status lab_peer(const struct lab *lab, unsigned node, unsigned other);
/** Whether each has the other's present incarnation as an active peer. */
bool lab_have_met(const struct lab *lab, unsigned a, unsigned b);
/** How many times the node's log has @p text. */
unsigned lab_logged(const struct lab *lab, unsigned node, const char *text);

#endif
