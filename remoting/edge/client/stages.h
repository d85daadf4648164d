/* The stages at the client's end of a body's stream. They share nothing with it but messages. */
#ifndef REMOTING_EDGE_CLIENT_STAGES_H
#define REMOTING_EDGE_CLIENT_STAGES_H

#include <brant/stage.h>

#include "protocol.h"

struct body_stage {
	brant_ref client;
	uint64_t transfer;
	brant_buffer *pieces[2]; /* Of a download: the one that was wanted, and the last. */
	bool is_wanted;          /* An upload's next piece. */
	size_t item_offset;      /* Into an upload's first item. */
};

extern const brant_stage_type download_source;
extern const brant_stage_type upload_sink;

#endif
