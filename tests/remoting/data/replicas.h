/* A fleet's replicated data, as the test's own thread sees it on each node. */
#ifndef TESTS_REMOTING_DATA_REPLICAS_H
#define TESTS_REMOTING_DATA_REPLICAS_H

#include "remoting/cluster/data/operator.h"
#include "tests/mgmt/sim/strikes.h"

#define NO_NUMBER INT64_MIN

/** The reply to the last GET, UPDATE or DELETE. */
extern const struct brant_data_reply *answer;

#define REQUEST(...) (&(brant_data_request){ .key = __VA_ARGS__ })
#define GET(node, ...) brant_data_get(on(node), REQUEST(__VA_ARGS__, .reply = &answer))
#define UPDATE(node, ...) brant_data_update(on(node), REQUEST(__VA_ARGS__, .reply = &answer))
#define DELETE(node, ...) brant_data_delete(on(node), REQUEST(__VA_ARGS__, .reply = &answer))

/* In a request, after its key. */
#define PLUS(number) BRANT_GCOUNTER, BRANT_CHANGES({ BRANT_DATA_INCREMENT, .amount = (number) })
#define WITH(text) BRANT_ORSET, BRANT_CHANGES({ BRANT_DATA_ADD, .value = brant_text(text) })
#define WITHOUT(text) BRANT_ORSET, BRANT_CHANGES({ BRANT_DATA_REMOVE, .value = brant_text(text) })
#define AT_MAJORITY .consistency = BRANT_MAJORITY
#define AT_ALL .consistency = BRANT_ALL

/** Keeps a partition from ending in the removal of a side. */
#define MANUAL "membership.strategy=manual "

static inline brant_ctx *on(unsigned node)
{
	return brant_sim_ctx(machine(node));
}

/** Begin a fleet, on each of whose nodes the replicator starts at once. */
void replicas_form(unsigned count, const char *settings);

/** A counter's value, or NO_NUMBER. */
int64_t number_of(brant_value counter);
/** The same, by a local read. */
int64_t number_at(unsigned node, const char *key);
/** A set's elements, each followed by a space, by a local read. It lasts until the next call. */
const char *elements_at(unsigned node, const char *key);
/** Add @p count elements of @p size bytes, numbered from @p first. @return 0, or the first error.
 */
int fill_set(unsigned node, const char *key, unsigned first, unsigned count, unsigned size);

/** Whether local reads give the same on all nodes that run. */
bool replicas_match(const char *key);
/** Run until then. @return false once @p limit_ns has passed. */
bool replicas_await(const char *key, uint64_t limit_ns);

/** Borrowed like `answer`. */
const struct brant_data_listing *list_keys(unsigned node, const char *after, unsigned limit,
					   size_t *count);
struct data_row row_at(unsigned node, const char *key);
struct data_status status_at(unsigned node);
/** Of all nodes that run. */
uint64_t total_of(enum data_counter counter);

#endif
