/*
 * The servers that a URL names. libpq can try each in turn, but not under a deadline: it would wait
 * for ever on a silent one. Thread: any, once it is read.
 */
#ifndef POSTGRESQL_HOSTS_H
#define POSTGRESQL_HOSTS_H

#include "connection.h"

struct hosts {
	PQconninfoOption *options;
	unsigned count;
};

/** No error quotes the URL. */
int hosts_read(struct hosts *hosts, const char *url, brant_error *error);
void hosts_free(struct hosts *hosts);
/** Connect to one of them, if it takes writes. */
int hosts_connect(const struct hosts *hosts, unsigned index, uint64_t deadline_ns,
		  struct connection **connection, brant_error *error);

#endif
