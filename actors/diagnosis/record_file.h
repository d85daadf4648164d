/*
 * The record's file: a header, and then slots of struct incident, each with its own checksum, in no
 * order. A slot that is damaged, or was never written, is passed over.
 */
#ifndef ACTORS_DIAGNOSIS_RECORD_FILE_H
#define ACTORS_DIAGNOSIS_RECORD_FILE_H

#include "actors/diagnosis/incident.h"

#define RECORD_FILE_NAME "incidents"

struct record_summary {
	char node[64];
	unsigned damaged_slots;
	bool has_stopped; /* Unless the last run recorded neither its stop nor its crash. */
	uint64_t written_ns;
};

typedef void record_visitor(void *argument, unsigned slot, const struct incident *incident);

/**
 * Visit each sound incident. Unless the node @p is_running, nothing is shown as ongoing.
 * An empty file is an empty record.
 * @return 0; -EBADMSG if it is no record; -EPROTONOSUPPORT if it is newer; or another errno.
 */
int record_file_read(int fd, bool is_running, record_visitor *visit, void *argument,
		     struct record_summary *summary);
/** Words for such an errno. */
const char *record_file_problem(int rc);

/** Become the file's one writer, for as long as @p fd is open. @return 0 or a negative errno. */
int record_file_lock(int fd);
bool record_file_is_locked(int fd);

/** @return 0 or a negative errno. */
int record_file_write_header(int fd, const char *node);
/** The same. It sets the checksum, and is safe in a signal handler. */
int record_file_write(int fd, unsigned slot, struct incident *incident);

#endif
