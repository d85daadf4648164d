/* /user/accounts passes each request to the persistent child for its id, which it makes if need be.
 */
#include <errno.h>
#include <stdio.h>

#include <brant/persistence.h>

#define ID_BYTES 120 /* In hexadecimal, it fits in a name. */
#define TAG_BYTES 32
#define PARENT_PATH "/user/accounts/"

struct deposit {
	char id[ID_BYTES];
	int64_t amount;
	char tag[TAG_BYTES]; /* May be empty. */
};
BRANT_MESSAGE(deposit, 0x1100,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(deposit, id), BRANT_FIELD(deposit, amount),
			   BRANT_ARRAY_FIELD(deposit, tag)));

struct balance {
	char id[ID_BYTES];
};
BRANT_MESSAGE(balance, 0x1101, BRANT_FIELDS(BRANT_ARRAY_FIELD(balance, id)));

struct balance_is {
	int64_t value;
	uint64_t sequence;
};
BRANT_MESSAGE(balance_is, 0x1102,
	      BRANT_FIELDS(BRANT_FIELD(balance_is, value), BRANT_FIELD(balance_is, sequence)));

struct deposited {
	int64_t amount;
};
BRANT_MESSAGE(deposited, 0x1103, BRANT_FIELDS(BRANT_FIELD(deposited, amount)));

struct account {
	int64_t value;
};

struct bank {
	uint64_t snapshot_every;
	bool deletes_events;
	brant_persistent_type account; /* With those settings. */
};

static const brant_setting settings[] = {
	BRANT_SETTING(struct bank, snapshot_every, COUNT, "snapshot_every", .max = UINT32_MAX),
	BRANT_SETTING(struct bank, deletes_events, SWITCH, "deletes_events"),
	{ 0 },
};

static void answer(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)command;
	BRANT_REPLY(ctx, balance_is, ((const struct account *)state)->value, brant_sequence(ctx));
}

static void account_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct deposit *deposit = BRANT_AS(command, deposit);
	char tag[TAG_BYTES + 1] = "";

	if (!deposit) {
		answer(ctx, state, command);
		return;
	}
	memcpy(tag, deposit->tag, TAG_BYTES);
	brant_persist(ctx, &(brant_event){ BRANT_BODY(deposited, deposit->amount),
					   .tags = (const char *[]){ *tag ? tag : NULL, NULL } });
	brant_then(ctx, answer);
}

static int account_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct deposited *deposited = BRANT_AS(event, deposited);
	int64_t *value = &((struct account *)state)->value;

	(void)ctx;
	if (!deposited)
		return -ENOMSG;
	return __builtin_add_overflow(*value, deposited->amount, value) ? -ERANGE : 0;
}

BRANT_PERSISTENT(account, account_decide, account_apply);

static int find_account(brant_ctx *ctx, const char *id, brant_ref *ref)
{
	const struct bank *bank = brant_module_state(ctx, "account");
	char path[sizeof(PARENT_PATH) + 2 * (size_t)ID_BYTES] = PARENT_PATH;
	char *name = path + strlen(PARENT_PATH);
	size_t size = strnlen(id, ID_BYTES);

	if (!size)
		return -EINVAL;
	for (size_t i = 0; i < size; i++)
		sprintf(name + 2 * i, "%02x", (uint8_t)id[i]);
	if (brant_resolve(ctx, path, ref) == 0)
		return 0;
	return brant_spawn(ctx, &bank->account.actor,
			   &(brant_spawn_options){ .name = name, .id = id, .id_size = size }, ref);
}

static void accounts_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct deposit *deposit = BRANT_AS(msg, deposit);
	const struct balance *balance = BRANT_AS(msg, balance);
	brant_ref child;

	(void)state;
	if ((deposit || balance) &&
	    find_account(ctx, deposit ? deposit->id : balance->id, &child) == 0)
		brant_forward(ctx, child);
	else
		brant_unhandled(ctx);
}

static int account_start(brant_ctx *ctx)
{
	static const brant_actor_type accounts = { .name = "accounts",
						   .receive = accounts_receive };
	struct bank *bank = brant_module_state(ctx, "account");

	bank->account = account;
	bank->account.snapshot_every = bank->snapshot_every;
	bank->account.deletes_events = bank->account.deletes_tagged_events = bank->deletes_events;
	return brant_spawn(ctx, &accounts, &(brant_spawn_options){ .name = "accounts" }, NULL);
}

BRANT_MODULE(account, account_start, .state_size = sizeof(struct bank), .settings = settings);
