#include "dataplane/log_filter.h"

#include <errno.h>
#include <string.h>

#include "dataplane/error.h"
#include "dataplane/util.h"

/* Call with the lock held for writing, which this lets go of. */
static void publish(struct log_filter *filter)
{
	brant_log_level least = filter->level, most = least;

	for (unsigned i = 0; i < filter->count; i++) {
		least = MIN(least, filter->exceptions[i].level);
		most = MAX(most, filter->exceptions[i].level);
	}
	filter->least = least;
	filter->most = most;
	pthread_rwlock_unlock(&filter->lock);
}

void log_filter_open(struct log_filter *filter, brant_log_level level)
{
	/* Or lcores that log all the time could keep the operator out. */
	*filter = (struct log_filter){ level, level, level,
				       .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP };
}

/* @return The length of @p prefix if it is @p source or a path above that, or else 0. */
static size_t match(const char *prefix, const char *source)
{
	size_t size = strlen(prefix);

	if (strncmp(prefix, source, size) != 0)
		return 0;
	return !source[size] || source[size] == '/' || !strcmp(prefix, "/") ? size : 0;
}

bool log_filter_passes(struct log_filter *filter, brant_log_level level, const char *source)
{
	brant_log_level wanted;
	size_t longest = 0;

	if (level < filter->least)
		return false;
	if (level >= filter->most)
		return true;
	pthread_rwlock_rdlock(&filter->lock);
	wanted = filter->level;
	for (unsigned i = 0; source && i < filter->count; i++) {
		size_t size = match(filter->exceptions[i].source, source);

		if (size > longest)
			wanted = filter->exceptions[i].level;
		longest = MAX(longest, size);
	}
	pthread_rwlock_unlock(&filter->lock);
	return level >= wanted;
}

void log_filter_set_level(struct log_filter *filter, brant_log_level level)
{
	pthread_rwlock_wrlock(&filter->lock);
	filter->level = level;
	publish(filter);
}

int log_filter_set_source(struct log_filter *filter, const char *source, brant_log_level level,
			  brant_error *error)
{
	struct log_exception given = { .level = level };
	size_t size = strlen(source);
	unsigned at = 0;
	int rc = 0;

	while (size > 1 && source[size - 1] == '/')
		size--;
	if (!size || size >= LOG_SOURCE_BYTES)
		return error_set(error, -ENAMETOOLONG,
				 "a source has 1 to %d bytes; name an actor above it",
				 LOG_SOURCE_BYTES - 1);
	memcpy(given.source, source, size);
	pthread_rwlock_wrlock(&filter->lock);
	while (at < filter->count && strcmp(filter->exceptions[at].source, given.source) != 0)
		at++;
	if (level && at == LOG_SOURCES_MAX) {
		rc = error_set(error, -ENOSPC, "%d sources have their own level; reset one first",
			       LOG_SOURCES_MAX);
	} else if (level) {
		filter->exceptions[at] = given;
		filter->count = MAX(filter->count, at + 1);
	} else if (at < filter->count) {
		filter->exceptions[at] = filter->exceptions[--filter->count];
	}
	publish(filter);
	return rc;
}

void log_filter_forget_sources(struct log_filter *filter)
{
	pthread_rwlock_wrlock(&filter->lock);
	filter->count = 0;
	publish(filter);
}

void log_filter_visit_sources(struct log_filter *filter, log_source_visitor *visit, void *argument)
{
	pthread_rwlock_rdlock(&filter->lock);
	for (unsigned i = 0; i < filter->count; i++)
		visit(argument, filter->exceptions[i].source, filter->exceptions[i].level);
	pthread_rwlock_unlock(&filter->lock);
}
