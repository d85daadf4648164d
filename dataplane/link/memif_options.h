/* Reads a memif device string. The driver would take its defaults, in silence, on any mistake. */
#ifndef DATAPLANE_LINK_MEMIF_OPTIONS_H
#define DATAPLANE_LINK_MEMIF_OPTIONS_H

#include <brant/base.h>

#include "dataplane/link/unix_address.h"

struct memif_options {
	bool is_server;
	bool is_abstract;
	char socket[UNIX_NAME_MAX_BYTES + 1];
	unsigned ring_slots;
	char for_driver[256]; /* Every argument but those about the socket. */
};

/** @return 0 or -EINVAL. */
int memif_options_parse(const char *device, size_t frame_max_bytes, struct memif_options *options,
			brant_error *error);

#endif
