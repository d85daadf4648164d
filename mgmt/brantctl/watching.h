/* What top, actors and inspect share. */
#ifndef MGMT_BRANTCTL_WATCHING_H
#define MGMT_BRANTCTL_WATCHING_H

#include <stdio.h>

#include <brant/actor.h>

#include "mgmt/brantctl/client.h"

#define SILENCE_BYTES (BRANT_PATH_MAX + 512)

/** Call `locate`. Call client_close() even on failure. */
enum exit_status client_locate(struct client *client, const struct invocation *invocation,
			       const char *target, uint64_t timeout_ns);
/** A row of "silent_workers" as a clause, which is yet to be made printable. @return @p words. */
char *word_silence(const json_t *row, char words[SILENCE_BYTES]);

/** Print a sample of `top` in at most that many lines and columns, or with 0 in full. */
void top_view_print(const json_t *sample, unsigned lines, unsigned columns);

#endif
