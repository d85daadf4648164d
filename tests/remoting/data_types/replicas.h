/* Short ways to make, change, send and describe replicas. A failure ends the test. */
#ifndef TESTS_REMOTING_DATA_TYPES_REPLICAS_H
#define TESTS_REMOTING_DATA_TYPES_REPLICAS_H

#include <errno.h>
#include <stdio.h>

#include "dataplane/util.h"
#include "remoting/cluster/data/types/crdt.h"
#include "tests/support/suite.h"

#define CHANGES(...) (brant_change[]){ __VA_ARGS__ }, ARRAY_COUNT(((brant_change[]){ __VA_ARGS__ }))
/** Update as @p node at time 0, with no delta. The text of a failure is in `refusal`. */
#define UPDATE(crdt, node, ...) \
	crdt_update(crdt, CHANGES(__VA_ARGS__), (struct crdt_author){ node, 0 }, NULL, &refusal)

#define CHANGE(what, ...) ((brant_change){ .verb = BRANT_DATA_##what, __VA_ARGS__ })
#define ADD(text) CHANGE(ADD, .value = brant_text(text))
#define REMOVE(text) CHANGE(REMOVE, .value = brant_text(text))
#define SET(text) CHANGE(SET, .value = brant_text(text))
#define INCREMENT(by) CHANGE(INCREMENT, .amount = (by))
#define AT(text, its_type) CHANGE(AT, .key = brant_text(text), .type = (its_type))
#define REMOVE_KEY(text) CHANGE(REMOVE_KEY, .key = brant_text(text))

extern brant_error refusal;

/** It lasts until replicas_free(), as does any that goes to replica_adopt(). */
struct crdt *replica(brant_data_type type);
struct crdt *replica_adopt(struct crdt *crdt);
struct crdt *replica_copy(const struct crdt *crdt);
void replicas_free(void);

/** As one piece, which lasts until the next call. */
brant_bytes encoded(const struct crdt *crdt);
/** Merge through the encoding. */
void send_to(struct crdt *to, const struct crdt *from);
void exchange(struct crdt *a, struct crdt *b);
/** Whether two encode alike. Their digests must say the same. */
bool replicas_match(const struct crdt *a, const struct crdt *b);

/** Such as `{k:orset{a,b},n:pncounter 3}`, read through the public calls. It lasts as above. */
const char *value_text(const brant_value *value);
const char *text_of(const struct crdt *crdt);

#endif
