/* A node's log. Writers never block: one thread of the log's own does the writing. */
#ifndef DATAPLANE_LOG_H
#define DATAPLANE_LOG_H

#include <stdarg.h>

#include <brant/base.h>

#include "dataplane/log_filter.h"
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

/** Runs on the thread that logs, so it must not block. */
typedef void log_tap(void *argument, brant_log_level level, const char *source, const char *text);
/** From now on also give @p tap each line above debug, whatever the log's level. Call it once. */
void log_set_tap(struct log *log, log_tap *tap, void *argument);

/** Whether a line of @p level from some source would be written. */
bool log_wants(const struct log *log, brant_log_level level);
/** The least level that is written, of sources with none of their own. Thread: any. */
brant_log_level log_level(const struct log *log);
void log_set_level(struct log *log, brant_log_level level);
/** For an operator's changes, which log_reset_filter() undoes. */
struct log_filter *log_filter(struct log *log);
void log_reset_filter(struct log *log);
/** Such as "warning". */
const char *log_level_name(brant_log_level level);
/** How many lines have found the queue full. Thread: any. */
uint64_t log_count_dropped(const struct log *log);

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
