/* A module with a setting of every kind. /user/tuned answers with their values. */
#include <inttypes.h>
#include <stdio.h>

#include <brant/actor.h>

enum mode {
	MODE_CALM,
	MODE_EAGER
};

struct tuned {
	const char *listen;
	const char *root;
	const char *pin;
	const char *api_key;
	brant_texts origins;
	uint64_t clients;
	uint64_t body_bytes;
	uint64_t timeout_ns;
	bool is_verbose;
	enum mode mode;
};

static const char *check_listen(const char *text)
{
	return strchr(text, ':') ? NULL : "write IP:PORT";
}

static const brant_setting settings[] = {
	BRANT_SETTING(struct tuned, listen, TEXT, "listen", .text = "127.0.0.1:80",
		      .check = check_listen),
	BRANT_SETTING(struct tuned, root, PATH, "root"),
	BRANT_SETTING(struct tuned, pin, TEXT, "pin", .is_secret = true),
	BRANT_SETTING(struct tuned, api_key, TEXT, "api_key"),
	BRANT_SETTING(struct tuned, origins, LIST, "origins"),
	BRANT_SETTING(struct tuned, clients, COUNT, "clients", .number = 10, .min = 1, .max = 100),
	BRANT_SETTING(struct tuned, body_bytes, SIZE, "body_size", .number = 1024),
	BRANT_SETTING(struct tuned, timeout_ns, DURATION, "timeout", .number = BRANT_SECONDS(5)),
	BRANT_SETTING(struct tuned, is_verbose, SWITCH, "verbose", .number = true),
	BRANT_SETTING(struct tuned, mode, CHOICE, "mode",
		      .words = (const char *const[]){ "calm", "eager", NULL }),
	{ 0 },
};

static void tuned_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct tuned *tuned = brant_module_state(ctx, "tuned");
	const brant_texts *origins = &tuned->origins;
	char text[512];

	(void)state;
	(void)msg;
	snprintf(text, sizeof(text),
		 "[\"%s\",\"%s\",%zu,\"%s\",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%u]",
		 tuned->listen, tuned->root ?: "", origins->count,
		 origins->count ? origins->items[origins->count - 1] : "", tuned->clients,
		 tuned->body_bytes, tuned->timeout_ns, tuned->is_verbose, tuned->mode);
	brant_reply(ctx, BRANT_JSON, text, strlen(text));
}

static int tuned_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "tuned", .receive = tuned_receive };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "tuned" }, NULL);
}

static void tuned_stop(brant_ctx *ctx, void *state)
{
	brant_log(ctx, BRANT_INFO, "tuned stops on %s", ((struct tuned *)state)->listen);
}

BRANT_MODULE(tuned, tuned_start, .stop = tuned_stop, .state_size = sizeof(struct tuned),
	     .settings = settings);
