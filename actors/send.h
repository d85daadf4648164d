/* Reading a caller's brant_letter. */
#ifndef ACTORS_SEND_H
#define ACTORS_SEND_H

#include "actors/host.h"

/** A letter with its payload in one piece. */
struct draft {
	brant_letter letter;
	struct parcel parcel;
	alignas(8) char payload[BRANT_INLINE_MAX];
};

/** Check the thread and the letter. @return 0, or what the send returns, already counted. */
int draft_open(struct host *host, const brant_letter *given, size_t size, struct draft *draft);
void draft_close(struct host *host, struct draft *draft);

/** Address @p parcel to a caller's path. It is too long to be valid if the path is. */
void parcel_set_path(struct parcel *parcel, const char *path);

#endif
