/* Finds what a mistyped word was probably meant to be. */
#ifndef MGMT_CONFIG_NEAREST_H
#define MGMT_CONFIG_NEAREST_H

/** Start with only `typed` set. `best` stays NULL while nothing offered is close. */
struct nearest {
	const char *typed;
	const char *best;
	unsigned distance;
};

/** Consider @p candidate, which must outlive the search. */
void nearest_offer(struct nearest *nearest, const char *candidate);

#endif
