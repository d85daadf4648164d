#include "dataplane/log.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/thread.h"
#include "dataplane/utf8.h"

#define QUEUE_LINES 1024
#define WAIT_SECONDS 1 /* How long a flush or a close waits for a blocked descriptor. */
#define CUT_MARK "..."

/* A line as its caller left it. Dates and escapes are the writer's work. */
struct record {
	struct timespec time;
	brant_log_level level;
	char source[LOG_SOURCE_BYTES];
	char text[sizeof(brant_error) + 256];
};

struct slot {
	/* Twice the queue's lap while the slot is free, and one more while it is full. */
	_Atomic uint64_t turn;
	struct record record;
};

struct log {
	char node_name[128];
	struct log_filter filter;
	_Atomic brant_log_level usual_level;
	int fd;
	bool synchronous;
	_Atomic(log_tap *) tap;
	void *tap_argument;

	pthread_t writer;
	sem_t work; /* Posting takes no lock, and makes a system call only if the writer sleeps. */
	_Atomic uint64_t claimed;
	_Atomic uint64_t written;
	_Atomic uint64_t dropped; /* And not yet reported. */
	_Atomic uint64_t dropped_ever;
	atomic_bool closing;
	atomic_bool one_owner_left; /* Of the opener and the writer; the last one frees the log. */
	struct slot slots[];
};

/* A pipe takes this much in one piece, so the lines of several nodes never mix. */
struct line {
	size_t size;
	char text[PIPE_BUF];
};

/** Put the first character of @p text into @p shown, made harmless. @return The bytes it took. */
static size_t show_character(const char *text, char shown[static 16])
{
	uint32_t code;
	size_t length = utf8_decode(text, strnlen(text, 4), &code);

	if (length && !utf8_is_control(code))
		*(char *)mempcpy(shown, text, length) = '\0';
	else if (length > 1)
		snprintf(shown, 16, "\\u%04" PRIx32, code);
	else if (*text == '\n')
		snprintf(shown, 16, "\\n");
	else
		snprintf(shown, 16, "\\x%02x", (unsigned char)*text);
	return MAX(length, 1);
}

static void line_append(struct line *line, const char *text)
{
	size_t size = MIN(strlen(text), sizeof(line->text) - 1 - line->size);

	memcpy(line->text + line->size, text, size);
	line->size += size;
}

static void line_append_escaped(struct line *line, const char *text)
{
	while (*text) {
		char shown[16];

		if (line->size + sizeof(shown) + sizeof(CUT_MARK) > sizeof(line->text)) {
			line_append(line, CUT_MARK);
			return;
		}
		text += show_character(text, shown);
		line_append(line, shown);
	}
}

const char *log_level_name(brant_log_level level)
{
	static const char *const names[] = { "debug", "info", "warning", "error" };

	return names[MIN(MAX(level, BRANT_DEBUG), BRANT_ERROR) - BRANT_DEBUG];
}

static void write_all(int fd, const char *text, size_t size)
{
	while (size) {
		ssize_t done = write(fd, text, size);

		if (done >= 0) {
			text += done;
			size -= done;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return; /* There is nowhere else to say so. */
		}
	}
}

static void record_write(const struct log *log, const struct record *record)
{
	struct line line;
	struct tm date;

	line.size = strftime(line.text, sizeof(line.text), "%FT%T",
			     gmtime_r(&record->time.tv_sec, &date));
	line.size += snprintf(line.text + line.size, sizeof(line.text) - line.size, ".%03ldZ %-7s ",
			      record->time.tv_nsec / 1000000, log_level_name(record->level));
	line_append_escaped(&line, log->node_name);
	line_append(&line, " ");
	line_append_escaped(&line, record->source);
	line_append(&line, ": ");
	line_append_escaped(&line, record->text);
	line.text[line.size++] = '\n';
	write_all(log->fd, line.text, line.size);
}

/** Mark text that snprintf(), which wanted @p length bytes, has cut. */
static void mark_if_cut(char *text, size_t size, int length)
{
	if (length < 0)
		snprintf(text, size, CUT_MARK);
	else if ((size_t)length >= size)
		memcpy(text + size - sizeof(CUT_MARK), CUT_MARK, sizeof(CUT_MARK));
}

static void record_begin(struct record *record, brant_log_level level, const char *source)
{
	clock_gettime(CLOCK_REALTIME, &record->time);
	record->level = level;
	mark_if_cut(record->source, sizeof(record->source),
		    snprintf(record->source, sizeof(record->source), "%s", source ? source : "-"));
}

static uint64_t free_turn(uint64_t position)
{
	return position / QUEUE_LINES * 2;
}

static void queue_push(struct log *log, const struct record *record)
{
	uint64_t position = atomic_load(&log->claimed);
	struct slot *slot;

	do {
		slot = &log->slots[position % QUEUE_LINES];
		/* Pairs with the store in queue_write_next(), which frees the slot. */
		if (atomic_load(&slot->turn) < free_turn(position)) {
			atomic_fetch_add(&log->dropped_ever, 1);
			if (atomic_fetch_add(&log->dropped, 1) == 0)
				sem_post(&log->work);
			return;
		}
	} while (!atomic_compare_exchange_weak(&log->claimed, &position, position + 1));
	slot->record = *record;
	/* Publishes the record. Pairs with the load in queue_write_next(). */
	atomic_store(&slot->turn, free_turn(position) + 1);
	sem_post(&log->work);
}

static bool queue_write_next(struct log *log)
{
	uint64_t position = atomic_load(&log->written);
	struct slot *slot = &log->slots[position % QUEUE_LINES];

	if (atomic_load(&slot->turn) != free_turn(position) + 1)
		return false;
	record_write(log, &slot->record);
	atomic_store(&slot->turn, free_turn(position + QUEUE_LINES));
	atomic_store(&log->written, position + 1);
	return true;
}

static bool report_dropped(struct log *log)
{
	uint64_t count = atomic_load(&log->dropped);
	struct record record;

	if (!count)
		return false;
	record_begin(&record, BRANT_WARNING, "log");
	snprintf(record.text, sizeof(record.text),
		 "%" PRIu64 " lines were dropped: they came faster than they could be written",
		 count);
	record_write(log, &record);
	atomic_fetch_sub(&log->dropped, count);
	return true;
}

/** Write up to a queue's worth, so that a lasting flood is still reported. @return If any. */
static bool write_batch(struct log *log)
{
	for (unsigned count = 0;; count++) {
		/* Once the opener has left, the descriptor may be somebody else's. */
		if (atomic_load(&log->one_owner_left))
			return false;
		if (count == QUEUE_LINES || !queue_write_next(log))
			return report_dropped(log) || count > 0;
	}
}

static void log_release(struct log *log)
{
	if (!atomic_exchange(&log->one_owner_left, true))
		return;
	sem_destroy(&log->work);
	free(log);
}

static void *writer_run(void *argument)
{
	struct log *log = argument;
	bool closing;

	do {
		sem_wait(&log->work);
		closing = atomic_load(&log->closing);
		while (write_batch(log))
			;
	} while (!closing);
	log_release(log);
	return NULL;
}

static int writer_start(struct log *log, brant_error *error)
{
	int rc;

	sem_init(&log->work, 0, 0);
	rc = thread_start(&log->writer, "brant-log", NULL, writer_run, log);
	if (rc < 0)
		return error_set(error, rc, "cannot start the log's thread: %s", strerror(-rc));
	return 0;
}

int log_open(const struct log_config *config, struct log **log, brant_error *error)
{
	size_t queue_bytes = config->synchronous ? 0 : QUEUE_LINES * sizeof(struct slot);
	struct log *opened = calloc(1, sizeof(*opened) + queue_bytes);
	int rc;

	if (!opened)
		return error_set(error, -ENOMEM, "no memory for the log");
	snprintf(opened->node_name, sizeof(opened->node_name), "%s",
		 config->node_name ? config->node_name : "-");
	opened->usual_level = config->level ? config->level : BRANT_INFO;
	log_filter_open(&opened->filter, opened->usual_level);
	opened->fd = config->fd ? config->fd : STDERR_FILENO;
	opened->synchronous = config->synchronous;
	rc = opened->synchronous ? 0 : writer_start(opened, error);
	if (rc < 0) {
		free(opened);
		return rc;
	}
	*log = opened;
	return 0;
}

void log_close(struct log *log)
{
	struct timespec deadline;

	if (!log || log->synchronous) {
		free(log);
		return;
	}
	atomic_store(&log->closing, true);
	sem_post(&log->work);
	clock_gettime(CLOCK_REALTIME, &deadline);
	deadline.tv_sec += WAIT_SECONDS;
	if (pthread_timedjoin_np(log->writer, NULL, &deadline) != 0)
		pthread_detach(log->writer);
	log_release(log);
}

void log_flush(struct log *log)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + BRANT_SECONDS(WAIT_SECONDS);
	uint64_t claimed;

	if (!log)
		return;
	claimed = atomic_load(&log->claimed);
	while ((atomic_load(&log->written) < claimed || atomic_load(&log->dropped)) &&
	       clock_now_ns(NULL) < deadline_ns)
		usleep(200);
}

bool log_wants(const struct log *log, brant_log_level level)
{
	return log && level >= atomic_load_explicit(&log->filter.least, memory_order_relaxed);
}

void log_set_level(struct log *log, brant_log_level level)
{
	log->usual_level = level;
	log_filter_set_level(&log->filter, level);
}

void log_reset_filter(struct log *log)
{
	log_filter_forget_sources(&log->filter);
	log_filter_set_level(&log->filter, log->usual_level);
}

brant_log_level log_level(const struct log *log)
{
	return log->filter.level;
}

struct log_filter *log_filter(struct log *log)
{
	return &log->filter;
}

uint64_t log_count_dropped(const struct log *log)
{
	return log->dropped_ever;
}

void log_set_tap(struct log *log, log_tap *tap, void *argument)
{
	log->tap_argument = argument;
	atomic_store(&log->tap, tap);
}

void log_write_list(struct log *log, brant_log_level level, const char *source, const char *format,
		    va_list arguments)
{
	log_tap *tap = log && level > BRANT_DEBUG ? atomic_load(&log->tap) : NULL;
	bool is_wanted = log && log_filter_passes(&log->filter, level, source);
	struct record record;

	if (!tap && !is_wanted)
		return;
	mark_if_cut(record.text, sizeof(record.text),
		    vsnprintf(record.text, sizeof(record.text), format, arguments));
	record_begin(&record, level, source);
	if (tap)
		tap(log->tap_argument, level, record.source, record.text);
	if (!is_wanted)
		return;
	if (log->synchronous)
		record_write(log, &record);
	else
		queue_push(log, &record);
}

void log_write(struct log *log, brant_log_level level, const char *source, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	log_write_list(log, level, source, format, arguments);
	va_end(arguments);
}
