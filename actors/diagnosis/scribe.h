/*
 * The thread that copies a record to its file. Workers do not write to a mapping of the file,
 * because a slow disk would then stall them, and a full one would kill the process.
 */
#ifndef ACTORS_DIAGNOSIS_SCRIBE_H
#define ACTORS_DIAGNOSIS_SCRIBE_H

#include "actors/diagnosis/recorder.h"
#include "dataplane/log.h"

#define SCRIBE_PERIOD_NS BRANT_MS(20)

struct scribe;

/**
 * Restore the record in @p folder to the new @p recorder, and keep it there from now on. A file
 * that cannot be read is set aside. @p recorder and @p log are borrowed.
 * @return NULL if there can be no file. @p trouble is always set, and is empty if all was well.
 */
struct scribe *scribe_start(struct recorder *recorder, const char *folder, const char *node,
			    struct log *log, brant_error *trouble);
/** Write what is left, and free it. NULL is harmless. */
void scribe_stop(struct scribe *scribe);

/** For a signal handler: add @p crash to every record that has a file, and write them out. */
void scribes_save(const struct incident *crash);

#endif
