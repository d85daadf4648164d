/* /user/scout runs errands to other nodes, and /user/crew is for the config to make a pool of. */
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#include <brant/remote_spawn.h>
#include <brant/system.h>

/* Answered with a report. */
struct errand {
	char deed[16]; /* spawn, stop, watch or receipt; or tour, which does all from a thread. */
	char node[32];
	char text[64]; /* A type to spawn, or a path. */
	brant_ref actor;
};
BRANT_MESSAGE(errand, 0x1200,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(errand, deed), BRANT_ARRAY_FIELD(errand, node),
			   BRANT_ARRAY_FIELD(errand, text), BRANT_FIELD(errand, actor)));

struct report {
	int32_t error;
	char reason[32];
	brant_ref actor;
};
BRANT_MESSAGE(report, 0x1201,
	      BRANT_FIELDS(BRANT_FIELD(report, error), BRANT_ARRAY_FIELD(report, reason),
			   BRANT_FIELD(report, actor)));

/* A hand answers with its own path. */
static void hand_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	char path[BRANT_PATH_MAX];
	char text[BRANT_PATH_MAX + 2];

	(void)state;
	brant_self_path(ctx, path);
	if (msg->sender.cell)
		brant_reply(ctx, BRANT_JSON, text, snprintf(text, sizeof(text), "\"%s\"", path));
}

static const brant_actor_type hand = { .name = "hand", .receive = hand_receive };

struct tour {
	brant_system *system;
	const struct errand *errand;
	int rc;
};

static int tour_with(brant_ctx *ctx, const struct errand *errand)
{
	struct brant_spawned spawned;
	brant_letter letter = {
		.type = BRANT_JSON, .data = "1", .size = 1, .sender = &BRANT_NOBODY
	};
	int rc = brant_spawn_on_wait(
		ctx, &(brant_remote_spawn){ .node = errand->node, .type = errand->text }, &spawned);

	letter.to = spawned.actor;
	rc = rc ?: brant_ask_wait(ctx, &letter, NULL);
	rc = rc ?: brant_send_with_receipt(ctx, &letter);
	rc = rc ?: brant_stop_gracefully(ctx, &(brant_letter){ .to = spawned.actor });
	return rc ?: brant_send_with_receipt(ctx, &letter) == -ECOMM ? 0 : -EEXIST;
}

static void *tour_run(void *argument)
{
	struct tour *tour = argument;
	brant_ctx *ctx;

	tour->rc = brant_attach(tour->system, &ctx) ?: tour_with(ctx, tour->errand);
	brant_detach(ctx);
	return NULL;
}

static void go_on_tour(brant_ctx *ctx, const struct errand *errand)
{
	struct tour tour = { brant_system_of(ctx), errand, -EAGAIN };
	pthread_t thread;

	if (pthread_create(&thread, NULL, tour_run, &tour) == 0)
		pthread_join(thread, NULL);
	BRANT_REPLY(ctx, report, .error = tour.rc);
}

static void run_errand(brant_ctx *ctx, const struct errand *errand)
{
	if (!strcmp(errand->deed, "spawn")) {
		brant_spawn_on(ctx,
			       &(brant_remote_spawn){ .node = errand->node, .type = errand->text });
	} else if (!strcmp(errand->deed, "stop")) {
		brant_stop_gracefully(ctx, &(brant_letter){ .to = errand->actor });
	} else if (!strcmp(errand->deed, "receipt")) {
		brant_send_with_receipt(ctx, &(brant_letter){ .path = errand->text,
							      .type = BRANT_JSON,
							      .data = "1",
							      .size = 1,
							      .sender = &BRANT_NOBODY });
	} else if (!strcmp(errand->deed, "watch")) {
		BRANT_REPLY(ctx, report, .error = brant_watch(ctx, errand->actor));
	} else {
		go_on_tour(ctx, errand);
	}
}

static void scout_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const struct brant_spawned *spawned = BRANT_AS(msg, brant_spawned);
	const struct brant_receipt *receipt = BRANT_AS(msg, brant_receipt);
	const char *reason = brant_reason_name(failed    ? failed->reason
					       : receipt ? receipt->reason
							 : 0);
	struct report report = { .error = spawned ? spawned->error : 0,
				 .actor = spawned ? spawned->actor : BRANT_NOBODY };
	brant_ref *client = state;

	if (BRANT_AS(msg, errand)) {
		*client = msg->sender;
		run_errand(ctx, brant_msg_data(msg));
	} else if (terminated && terminated->reason) {
		brant_log(ctx, BRANT_INFO, "terminated: %s", brant_reason_name(terminated->reason));
	} else {
		snprintf(report.reason, sizeof(report.reason), "%s", reason ?: "");
		brant_tell(ctx, *client, BRANT_ID(report), &report, sizeof(report));
	}
}

static int scout_start(brant_ctx *ctx)
{
	static const brant_actor_type scout = { "scout", sizeof(brant_ref),
						.receive = scout_receive };
	int rc = brant_register_actor_type(ctx, &hand, NULL);

	rc = rc ?: brant_spawn(ctx, &hand, &(brant_spawn_options){ .name = "hand" }, NULL);
	rc = rc ?: brant_spawn(ctx, &hand, &(brant_spawn_options){ .name = "crew" }, NULL);
	return rc
		       ?: brant_spawn(ctx, &scout,
				      &(brant_spawn_options){ .name = "scout",
							      .dispatcher = BRANT_PINNED },
				      NULL);
}

BRANT_MODULE(scout, scout_start);
