/* What simulated nodes have logged, kept in a file in memory. */
#ifndef ACTORS_TESTKIT_TRANSCRIPT_H
#define ACTORS_TESTKIT_TRANSCRIPT_H

#include <sys/types.h>

#include <brant/base.h>

struct transcript {
	int fd; /* For synchronous logs to write to. */
	off_t read_bytes;
	char *lines;
	size_t lines_size;
	size_t lines_expected; /* Where transcript_expect() goes on from. */
};

/** Call transcript_close() even on failure. */
int transcript_open(struct transcript *transcript, brant_error *error);
void transcript_close(struct transcript *transcript);

/** As brant_kit_log(). */
const char *transcript_read(struct transcript *transcript);
/** Find @p text in a line after the one last found. @return 0, -ENOMEM or -ENOMSG. */
int transcript_expect(struct transcript *transcript, const char *text, uint64_t seed,
		      brant_error *error);

#endif
