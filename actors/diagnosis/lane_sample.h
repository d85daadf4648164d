/* What waits in the lanes to a worker. */
#ifndef ACTORS_DIAGNOSIS_LANE_SAMPLE_H
#define ACTORS_DIAGNOSIS_LANE_SAMPLE_H

#include "actors/host.h"

/** @p parcel stands for @p weight messages. */
typedef void lane_visitor(void *argument, const struct parcel *parcel, uint64_t weight);

/**
 * Visit the messages of every page or, past 512 KiB, of pages that are spread over the whole
 * length. Thread: the worker, between handlers.
 */
void lanes_sample(struct host *host, lane_visitor *visit, void *argument);
/** The full pages in those lanes. Thread: any. */
uint64_t lanes_waiting_pages(const struct host *host);

#endif
