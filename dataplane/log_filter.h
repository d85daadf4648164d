/* Which lines a log writes: a level, and other levels for a few sources. Thread: any. */
#ifndef DATAPLANE_LOG_FILTER_H
#define DATAPLANE_LOG_FILTER_H

#include <pthread.h>
#include <stdatomic.h>

#include <brant/base.h>

#define LOG_SOURCES_MAX 32
#define LOG_SOURCE_BYTES 256

struct log_exception {
	brant_log_level level;
	char source[LOG_SOURCE_BYTES];
};

struct log_filter {
	_Atomic brant_log_level level;
	_Atomic brant_log_level least; /* Of all, and the greatest: only a line in between is */
	_Atomic brant_log_level most;  /* looked up, and waits for anything. */
	pthread_rwlock_t lock;
	unsigned count;
	struct log_exception exceptions[LOG_SOURCES_MAX];
};

typedef void log_source_visitor(void *argument, const char *source, brant_log_level level);

void log_filter_open(struct log_filter *filter, brant_log_level level);
bool log_filter_passes(struct log_filter *filter, brant_log_level level, const char *source);

void log_filter_set_level(struct log_filter *filter, brant_log_level level);
/**
 * Give @p source a level of its own, or with 0 take that away. A path covers those below it, and
 * the longest match counts. @return 0, -ENAMETOOLONG or -ENOSPC.
 */
int log_filter_set_source(struct log_filter *filter, const char *source, brant_log_level level,
			  brant_error *error);
void log_filter_forget_sources(struct log_filter *filter);
void log_filter_visit_sources(struct log_filter *filter, log_source_visitor *visit, void *argument);

#endif
