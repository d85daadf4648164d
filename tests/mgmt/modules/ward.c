/* A module whose actors stall, crash, nag and say where they run. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include <brant/actor.h>

struct nap {
	uint32_t ms;
};
BRANT_MESSAGE(nap, 0x1100, BRANT_FIELDS(BRANT_FIELD(nap, ms)));

struct fault {
	char kind[16];
};
BRANT_MESSAGE(fault, 0x1101, BRANT_FIELDS(BRANT_ARRAY_FIELD(fault, kind)));

/* Make this many asks that are never answered. The reply says how many were accepted. */
struct nag {
	uint32_t count;
};
BRANT_MESSAGE(nag, 0x1102, BRANT_FIELDS(BRANT_FIELD(nag, count)));

struct chatter {
	uint32_t lines;
};
BRANT_MESSAGE(chatter, 0x1103, BRANT_FIELDS(BRANT_FIELD(chatter, lines)));

/* On `burst` an actor sends itself five notes and a siren, and `where` tells what it then heard. */
BRANT_EMPTY_MESSAGE(burst, 0x1104);
BRANT_EMPTY_MESSAGE(note, 0x1105);
BRANT_EMPTY_MESSAGE(siren, 0x1106);

struct where {
	char path[128];
	char thread[16];
	char heard[16];
};
BRANT_MESSAGE(where, 0x1107,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(where, path), BRANT_ARRAY_FIELD(where, thread),
			   BRANT_ARRAY_FIELD(where, heard)));

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* NOLINTNEXTLINE(misc-no-recursion): it is meant to overflow the stack. */
static __attribute__((noinline)) size_t descend(const volatile char *above, size_t depth)
{
	volatile char frame[128 << 10];

	frame[0] = *above;
	return depth == SIZE_MAX ? 0 : descend(frame, depth + 1) + frame[0];
}

static void touch(int protection, int flags, int fd)
{
	*(volatile char *)mmap(NULL, 1, protection, flags, fd, 0) = 1;
}

static void crash(const char *kind)
{
	if (!strcmp(kind, "segv"))
		touch(PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	else if (!strcmp(kind, "bus"))
		touch(PROT_WRITE, MAP_SHARED, memfd_create("empty", 0));
	else if (!strcmp(kind, "overflow"))
		descend("", 0);
	else if (!strcmp(kind, "abort"))
		abort();
	else /* No instruction raises these two on every processor. */
		raise(strcmp(kind, "fpe") ? SIGILL : SIGFPE);
	exit(EXIT_FAILURE); /* Also keeps this frame from being left by a tail call. */
}

static void nag(brant_ctx *ctx, uint32_t count)
{
	brant_letter letter = { .path = "/user/deaf",
				BRANT_BODY(note),
				.timeout_ns = BRANT_SECONDS(3600) };
	uint32_t accepted = 0;

	while (count--)
		accepted += brant_ask(ctx, &letter) == 0;
	BRANT_REPLY(ctx, nag, .count = accepted);
}

static void say_where(brant_ctx *ctx, struct where *self)
{
	char path[BRANT_PATH_MAX];

	brant_self_path(ctx, path);
	snprintf(self->path, sizeof(self->path), "%.127s", strchr(path + strlen("brant://"), '/'));
	pthread_getname_np(pthread_self(), self->thread, sizeof(self->thread));
	brant_reply(ctx, BRANT_ID(where), self, sizeof(*self));
}

static void patient_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct where *self = state;

	if (BRANT_AS(msg, nap)) {
		usleep(BRANT_AS(msg, nap)->ms * 1000);
		BRANT_REPLY(ctx, nap, .ms = 0);
	} else if (BRANT_AS(msg, fault)) {
		brant_log(ctx, BRANT_INFO, "last words");
		crash(BRANT_AS(msg, fault)->kind);
	} else if (BRANT_AS(msg, nag)) {
		nag(ctx, BRANT_AS(msg, nag)->count);
	} else if (BRANT_AS(msg, chatter)) {
		for (uint32_t i = 0; i < BRANT_AS(msg, chatter)->lines; i++)
			brant_log(ctx, BRANT_INFO, "%500u", i);
		BRANT_REPLY(ctx, chatter, .lines = 0);
	} else if (BRANT_AS(msg, burst)) {
		for (int i = 0; i < 5; i++)
			BRANT_TELL(ctx, brant_self(ctx), note);
		BRANT_TELL(ctx, brant_self(ctx), siren);
	} else if (BRANT_AS(msg, where)) {
		say_where(ctx, self);
	} else if (strlen(self->heard) + 1 < sizeof(self->heard)) {
		self->heard[strlen(self->heard)] = msg->type == BRANT_ID(siren) ? 'S' : 'n';
	}
}

static const brant_actor_type patient = { .name = "patient",
					  .state_size = sizeof(struct where),
					  .receive = patient_receive };

static void deaf_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx;
	(void)state;
	(void)msg;
}

static const brant_actor_type deaf = { .name = "deaf", .receive = deaf_receive };

/* A tree with a child on every kind of dispatcher, at each level. Its state is the levels left. */
static const brant_actor_type elder;
static const char *const dispatchers[] = { BRANT_DEFAULT_DISPATCHER, BRANT_PINNED, BRANT_BLOCKING };

static int spawn_elders(brant_ctx *ctx, unsigned levels, bool is_system)
{
	int rc = 0;

	for (size_t i = 0; i < COUNT_OF(dispatchers) && rc == 0; i++)
		rc = brant_spawn(ctx, &elder,
				 &(brant_spawn_options){ .name = dispatchers[i],
							 .dispatcher = dispatchers[i],
							 .placement = BRANT_PLACE_SPREAD,
							 .state = &levels,
							 .is_system = is_system },
				 NULL);
	return rc;
}

static int elder_pre_start(brant_ctx *ctx, void *state)
{
	unsigned levels = *(unsigned *)state;

	return levels > 1 ? spawn_elders(ctx, levels - 1, false) : 0;
}

static void elder_post_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	usleep(1000); /* Gives a wrong order the time to show. */
	brant_log(ctx, BRANT_INFO, "farewell");
}

static const brant_actor_type elder = { .name = "elder",
					.state_size = sizeof(unsigned),
					.receive = deaf_receive,
					.pre_start = elder_pre_start,
					.post_stop = elder_post_stop };

struct ward {
	bool has_elders;
};

static int ward_start(brant_ctx *ctx)
{
	static const char *const names[] = { "ann", "bob", "Cy.v2" };
	const struct ward *ward = brant_module_state(ctx, "ward");
	brant_spawn_options options = { .name = "deaf", .placement = BRANT_PLACE_WORKER };
	int rc = brant_spawn(ctx, &deaf, &options, NULL);

	for (; options.worker < COUNT_OF(names) && rc == 0; options.worker++) {
		options.name = names[options.worker];
		rc = brant_spawn(ctx, &patient, &options, NULL);
	}
	if (rc == 0 && ward->has_elders)
		rc = spawn_elders(ctx, 2, false) ?: spawn_elders(ctx, 2, true);
	return rc;
}

static void ward_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	brant_log(ctx, BRANT_INFO, "ward stops");
}

static const brant_setting ward_settings[] = {
	BRANT_SETTING(struct ward, has_elders, SWITCH, "elders"),
	{ 0 },
};

BRANT_MODULE(ward, ward_start, .stop = ward_stop, .state_size = sizeof(struct ward),
	     .settings = ward_settings);
