/*
 * Answers "/brant/..." on DPDK's telemetry socket. Like the EAL, the socket and its commands belong
 * to the process, so each node offers itself as a source.
 */
#ifndef DATAPLANE_LINK_TELEMETRY_H
#define DATAPLANE_LINK_TELEMETRY_H

#include <sys/queue.h>

#include <brant/base.h>

/** One answer. It takes what fits, and says where the next begins. */
struct telemetry_page;

struct telemetry_source {
	const char *name;
	/** Put the same keys in the same order each time. Thread: one of DPDK's. */
	void (*answer)(struct telemetry_source *source, const char *group,
		       struct telemetry_page *page);
	STAILQ_ENTRY(telemetry_source) in_list;
};

/**
 * Answer "/brant/GROUP" for each of @p groups, which ends with NULL and is the same in every call.
 * Thread: any. Ownership: @p source is borrowed until it is withdrawn.
 */
void telemetry_offer(struct telemetry_source *source, const char *const *groups);
/** On return no answer is under way. It is harmless if @p source was never offered. */
void telemetry_withdraw(struct telemetry_source *source);

/**
 * A key is @p parts, which ends with NULL, with '/' between them. DPDK takes only letters, digits
 * and '_' in a part, so any other byte becomes '_' and two hex digits.
 */
void telemetry_put_number(struct telemetry_page *page, const char *const *parts, uint64_t number);
void telemetry_put_text(struct telemetry_page *page, const char *const *parts, const char *text);

#endif
