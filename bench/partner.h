/* A case's second process: this program, started again. It dies with the first. */
#ifndef BENCH_PARTNER_H
#define BENCH_PARTNER_H

#include <sys/types.h>

#include "shim.h"

/** The partner's only argument is this, followed by the name of its part. */
#define PARTNER_FLAG "--partner="

/** The partner's end of the socket between the two. */
#define PARTNER_SOCKET 0

struct partner {
	pid_t pid;
	int socket;
};

/* As on a stage, a failure is recorded in @p bench. */

void partner_start(struct bench *bench, struct partner *partner, const char *part);
/** Hang up, and wait for the partner to exit with success. */
void partner_finish(struct bench *bench, struct partner *partner);

/** Pass one record, in either direction. */
void partner_send(struct bench *bench, int socket, const void *record, size_t size);
void partner_receive(struct bench *bench, int socket, void *record, size_t size);

/** In the partner: be @p part, with the first process's options. @return The exit status. */
int partner_main(const struct bench_case *part);
/** In the partner: wait until the first process hangs up. */
void partner_await_hangup(void);

#endif
