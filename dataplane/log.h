/* A node's log. Writers never block: one thread of the log's own does the writing. */
#ifndef DATAPLANE_LOG_H
#define DATAPLANE_LOG_H

#include <stdarg.h>

#include <brant/base.h>

#include "dataplane/util.h"

struct log;

struct log_config {
	const char *node_name; /* Copied. */
	brant_log_level level; /* The least that is written; 0 means info. */
	int fd;                /* Borrowed; 0 means standard error. */
	bool synchronous; /* Write from the calling thread, for systems that have no threads. */
};

int log_open(const struct log_config *config, struct log **log, brant_error *error);
/** Write what is queued and free the log. */
void log_close(struct log *log);
/** Wait, for a bounded time, until what is queued has been written. Thread: not a worker. */
void log_flush(struct log *log);

bool log_wants(const struct log *log, brant_log_level level);
/** Change the least level that is written. Thread: any. */
void log_set_level(struct log *log, brant_log_level level);

/**
 * Queue one line; a NULL @p log discards it. @p source says who speaks: a path or a part's name.
 * Control characters are escaped and long lines cut. Lines that find the queue full are dropped,
 * and the log says how many. Thread: any.
 */
void log_write(struct log *log, brant_log_level level, const char *source, const char *format, ...)
	PRINTF_LIKE(4, 5);
void log_write_list(struct log *log, brant_log_level level, const char *source, const char *format,
		    va_list arguments) PRINTF_LIKE(4, 0);

#endif
