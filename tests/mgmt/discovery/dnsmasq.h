/* A name server for one test, on loopback, with no upstream. Without dnsmasq the test is skipped.
 */
#ifndef TESTS_MGMT_DISCOVERY_DNSMASQ_H
#define TESTS_MGMT_DISCOVERY_DNSMASQ_H

#include <sys/types.h>

#include "dataplane/link/link.h"

/** Zero is stopped. It keeps its address from one start to the next. */
struct dnsmasq {
	struct net_address address;
	char address_text[NET_ADDRESS_TEXT_BYTES];
	pid_t pid;
	int log_fd;
};

/** Serve @p records, which are lines of dnsmasq.conf, in place of any before. */
void dnsmasq_serve(struct dnsmasq *server, const char *records);
void dnsmasq_stop(struct dnsmasq *server);
/** How often @p text is in the log, which has each query since the last start. */
unsigned dnsmasq_count(const struct dnsmasq *server, const char *text);

/** How often @p text is in the file. */
unsigned count_in_file(int fd, const char *text);

#endif
