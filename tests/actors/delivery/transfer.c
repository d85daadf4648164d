/*
 * /user/payer delivers numbered payments to the path that it is given, as fast as they are
 * confirmed, and /user/payee counts them.
 */
#include <errno.h>

#include <brant/delivery.h>

#define UNCONFIRMED_MAX 200

/** Starts the payments or, with an empty path, stops them. Not stored. */
struct pay {
	char path[64];
};
BRANT_MESSAGE(pay, 0x1200, BRANT_FIELDS(BRANT_ARRAY_FIELD(pay, path)));

struct payment {
	uint64_t number;
};
BRANT_MESSAGE(payment, 0x1201);

BRANT_EMPTY_MESSAGE(audit, 0x1202);

struct books {
	uint64_t count;
	uint64_t out_of_turn;
	uint64_t unconfirmed;
};
BRANT_MESSAGE(books, 0x1203,
	      BRANT_FIELDS(BRANT_FIELD(books, count), BRANT_FIELD(books, out_of_turn),
			   BRANT_FIELD(books, unconfirmed)));

struct party {
	uint64_t count;
	uint64_t out_of_turn;
};

struct transfer {
	bool is_paying; /* Only the payer uses it. */
};

static void top_up(brant_ctx *ctx, const void *state, const char *path, uint64_t left)
{
	const struct transfer *transfer = brant_module_state(ctx, "transfer");
	uint64_t number = ((const struct party *)state)->count;

	for (; transfer->is_paying && left < UNCONFIRMED_MAX; left++, number++) {
		BRANT_PERSIST(ctx, payment, number);
		BRANT_DELIVER(ctx, path, payment, number);
	}
}

static void party_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	struct transfer *transfer = brant_module_state(ctx, "transfer");
	const struct payment *payment = BRANT_AS(command, payment);
	const struct pay *pay = BRANT_AS(command, pay);
	const struct party *party = state;

	if (payment) {
		BRANT_PERSIST(ctx, payment, payment->number);
	} else if (pay && !pay->path[sizeof(pay->path) - 1]) {
		transfer->is_paying = *pay->path;
		top_up(ctx, state, pay->path, brant_unconfirmed(ctx, NULL));
	} else {
		BRANT_REPLY(ctx, books, party->count, party->out_of_turn,
			    brant_unconfirmed(ctx, NULL));
	}
}

static int party_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct payment *payment = BRANT_AS(event, payment);
	struct party *party = state;

	(void)ctx;
	if (!payment)
		return -ENOMSG;
	party->out_of_turn += payment->number != party->count++;
	return 0;
}

BRANT_PERSISTENT(party, party_decide, party_apply, .confirmed = top_up, .snapshot_every = 1500,
		 .deletes_events = true);

static int transfer_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &party.actor, &(brant_spawn_options){ .name = "payer" }, NULL)
		       ?: brant_spawn(ctx, &party.actor, &(brant_spawn_options){ .name = "payee" },
				      NULL);
}

BRANT_MODULE(transfer, transfer_start, .state_size = sizeof(struct transfer));
