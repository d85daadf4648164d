#include "actors/diagnosis/scribe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/diagnosis/record_file.h"
#include "dataplane/error.h"
#include "dataplane/folder.h"
#include "dataplane/thread.h"

#define FILE_MODE 0600
#define ASIDE_SUFFIX ".unreadable"
#define RETRY_NS BRANT_SECONDS(1)
#define SCRIBES_MAX 16

struct scribe {
	struct recorder *recorder;
	struct log *log;
	const char *node;
	int fd;
	pthread_t thread;
	sem_t stop;
	char path[PATH_MAX];
};

/* A crash belongs to the process, and so does this list of who must hear of it. */
static _Atomic(struct scribe *) scribes[SCRIBES_MAX];

static void replace_listed(struct scribe *listed, struct scribe *replacement)
{
	for (size_t i = 0; i < SCRIBES_MAX; i++) {
		struct scribe *expected = listed;

		if (atomic_compare_exchange_strong(&scribes[i], &expected, replacement))
			return;
	}
}

static int save(struct scribe *scribe, enum recorder_part part)
{
	struct recorder_cursor cursor = { .part = part };
	struct incident incident;
	int rc = 0;

	for (bool is_first = true; recorder_next(scribe->recorder, &cursor, &incident);
	     is_first = false) {
		/* Somebody may have emptied the file. */
		if (is_first)
			rc = record_file_write_header(scribe->fd, scribe->node);
		rc = record_file_write(scribe->fd, cursor.slot, &incident) ?: rc;
	}
	return rc;
}

static void *scribe_run(void *argument)
{
	struct scribe *scribe = argument;
	int last_rc = 0;

	for (bool is_last = false; !is_last;) {
		struct timespec next =
			timespec_of(clock_now_ns(NULL) + (last_rc ? RETRY_NS : SCRIBE_PERIOD_NS));
		int rc;

		is_last = sem_clockwait(&scribe->stop, CLOCK_MONOTONIC, &next) == 0;
		rc = save(scribe, last_rc ? RECORDER_INCIDENTS : RECORDER_CHANGES);
		if (rc < 0 && !last_rc)
			log_write(scribe->log, BRANT_WARNING, "record",
				  "cannot write %s: %s; until that is mended, new incidents "
				  "will not outlast this process",
				  scribe->path, strerror(-rc));
		last_rc = rc;
	}
	return NULL;
}

static void restore(void *argument, unsigned slot, const struct incident *incident)
{
	struct scribe *scribe = argument;
	struct incident copy = *incident;

	recorder_restore(scribe->recorder, slot, incident);
	/* The file still has it as ongoing. */
	if (incident->flags & INCIDENT_NEVER_ENDED)
		record_file_write(scribe->fd, slot, &copy);
}

static int load(struct scribe *scribe, struct record_summary *summary)
{
	int rc;

	scribe->fd = open(scribe->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, FILE_MODE);
	if (scribe->fd < 0)
		return -errno;
	rc = record_file_lock(scribe->fd)
		     ?: record_file_read(scribe->fd, false, restore, scribe, summary);
	if (rc < 0)
		close(scribe->fd);
	return rc;
}

static int load_or_replace(struct scribe *scribe, struct record_summary *summary,
			   brant_error *trouble)
{
	char aside[PATH_MAX + sizeof(ASIDE_SUFFIX)];
	int rc = load(scribe, summary);

	if (rc == 0 && summary->damaged_slots)
		error_format(trouble, "%s has %u damaged entries, which are passed over",
			     scribe->path, summary->damaged_slots);
	if (rc != -EBADMSG && rc != -EPROTONOSUPPORT)
		return rc;
	snprintf(aside, sizeof(aside), "%s" ASIDE_SUFFIX, scribe->path);
	error_format(trouble, "cannot read %s: %s; it is now %s, and a new record begins",
		     scribe->path, record_file_problem(rc), aside);
	return rename(scribe->path, aside) < 0 ? -errno : load(scribe, summary);
}

struct scribe *scribe_start(struct recorder *recorder, const char *folder, const char *node,
			    struct log *log, brant_error *trouble)
{
	struct scribe *scribe = malloc(sizeof(*scribe));
	struct record_summary summary = { 0 };
	int rc = scribe ? folder_make(folder, NULL) : -ENOMEM;

	*trouble->text = '\0';
	if (rc == 0) {
		*scribe = (struct scribe){ .recorder = recorder, .log = log, .node = node };
		snprintf(scribe->path, sizeof(scribe->path), "%s/" RECORD_FILE_NAME, folder);
		sem_init(&scribe->stop, 0, 0);
		rc = load_or_replace(scribe, &summary, trouble);
	}
	if (rc == 0) {
		if (!summary.has_stopped)
			recorder_add(recorder,
				     &(struct occurrence){ .kind = INCIDENT_KILLED,
							   .worker = INCIDENT_NO_WORKER },
				     &(struct incident){ .first_ns = summary.written_ns });
		rc = thread_start(&scribe->thread, "brant-scribe", NULL, scribe_run, scribe);
		if (rc < 0)
			close(scribe->fd);
	}
	if (rc == 0) {
		replace_listed(NULL, scribe);
		return scribe;
	}
	error_format(trouble,
		     "cannot use %s/" RECORD_FILE_NAME
		     ": %s; incidents are kept in memory, and end with this process",
		     folder, record_file_problem(rc));
	free(scribe);
	return NULL;
}

void scribe_stop(struct scribe *scribe)
{
	if (!scribe)
		return;
	replace_listed(scribe, NULL);
	sem_post(&scribe->stop);
	pthread_join(scribe->thread, NULL);
	sem_destroy(&scribe->stop);
	close(scribe->fd);
	free(scribe);
}

void scribes_save(const struct incident *crash)
{
	for (size_t i = 0; i < SCRIBES_MAX; i++) {
		struct scribe *scribe = atomic_load(&scribes[i]);
		struct occurrence occurrence = { .kind = INCIDENT_CRASH, .worker = crash->worker };
		struct incident copy = *crash;

		if (!scribe)
			continue;
		recorder_add(scribe->recorder, &occurrence, &copy);
		/* All of it, since the thread may have taken a change that it will never write. */
		save(scribe, RECORDER_INCIDENTS);
	}
}
