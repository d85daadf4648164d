/* Two nodes in two processes, `sender` and `receiver`, on a CPU each and with a fresh key. */
#ifndef BENCH_DUET_H
#define BENCH_DUET_H

#include "partner.h"
#include "stage.h"

struct duet_options {
	const char *part; /* What the second process runs. */
	bool memif;       /* Otherwise the kernel link. */
	bool poll;        /* Otherwise the default idle policy. */
};

struct duet {
	struct stage stage;
	struct partner partner;
};

/** Start the receiver, wait until it is ready, and then start the sender in this process. */
void duet_open(struct duet *duet, struct bench *bench, struct duet_options options);
/** Check both ledgers, and stop both nodes. */
void duet_close(struct duet *duet);

/** In the second process: be the receiver, with what @p populate spawns, until duet_close(). */
void duet_serve(struct bench *bench, job_fn *populate, void *subject);

#endif
