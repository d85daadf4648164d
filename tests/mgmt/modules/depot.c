/* Built once with each version of its schema. /user/depot returns a parcel with one more hop. */
#include <brant/actor.h>
#include <brant/protobuf.h>

#ifdef IS_NEW
#include "depot_new.pb-c.h"
#else
#include "depot_old.pb-c.h"
#endif

BRANT_PROTOBUF_MESSAGE(parcel, 0x1500, Parcel, parcel__descriptor);

/** Has the depot send its bytes to the depot on the node `old`, as a parcel. */
struct smuggle {
	uint8_t unused;
	uint8_t bytes[];
};
BRANT_MESSAGE(smuggle, 0x1501, BRANT_TAIL(smuggle, bytes),
	      BRANT_FIELDS(BRANT_TAIL_FIELD(smuggle, bytes)));

static void depot_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const Parcel *parcel = BRANT_DECODE(ctx, msg, parcel);
	const struct smuggle *smuggle = BRANT_AS(msg, smuggle);

	(void)state;
	if (parcel) {
		Parcel returned = *parcel;

		returned.hops++;
		BRANT_REPLY_OBJECT(ctx, parcel, &returned);
	} else if (smuggle) {
		brant_send(ctx, &(brant_letter){ .path = "brant://old/user/depot",
						 .type = BRANT_ID(parcel),
						 .data = smuggle->bytes,
						 .size = BRANT_TAIL_COUNT(msg, smuggle),
						 .sender = &msg->sender });
	} else {
		brant_unhandled(ctx);
	}
}

static int depot_start(brant_ctx *ctx)
{
	static const brant_actor_type depot = { .name = "depot", .receive = depot_receive };

	return brant_spawn(ctx, &depot, &(brant_spawn_options){ .name = "depot" }, NULL);
}

BRANT_MODULE(depot, depot_start);
