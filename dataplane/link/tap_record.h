/* A captured frame, as a tap stores it and as it travels to brantctl. */
#ifndef DATAPLANE_LINK_TAP_RECORD_H
#define DATAPLANE_LINK_TAP_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "dataplane/util.h"

/** The frame follows it. It has no particular alignment. */
struct __attribute__((packed)) tap_record {
	uint64_t time_ns; /* Since the epoch. A burst has one time. */
	uint64_t dropped; /* Frames of its queue between the last record and this. */
	uint32_t size;
};

static inline size_t tap_record_bytes(const struct tap_record *record)
{
	return sizeof(*record) + record->size;
}

#endif
