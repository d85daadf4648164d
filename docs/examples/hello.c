/*
 * The least that a module needs: a message, an actor and a start function.
 *
 *     brantd --module ./hello.so &
 *     brantctl ready
 *     brantctl ask /user/greeter greet '{"name":"world"}'
 */
#include "hello.h"

#include <stdio.h>

struct greeter {
	uint32_t count;
};

static void greeter_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct greet *greet = BRANT_AS(msg, greet);
	struct greeter *greeter = state;
	struct greeting greeting = { 0 };

	if (!greet) {
		brant_unhandled(ctx);
		return;
	}
	greeting.count = ++greeter->count;
	snprintf(greeting.text, sizeof(greeting.text), "Hello, %.*s!", (int)sizeof(greet->name),
		 greet->name);
	brant_reply(ctx, BRANT_ID(greeting), &greeting, sizeof(greeting));
}

static const brant_actor_type greeter = {
	.name = "greeter",
	.state_size = sizeof(struct greeter),
	.receive = greeter_receive,
};

static int hello_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &greeter, &(brant_spawn_options){ .name = "greeter" }, NULL);
}

BRANT_MODULE(hello, hello_start);
