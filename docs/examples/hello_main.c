/* The module of hello.c, in a program of its own. */
#include <err.h>
#include <stdio.h>

#include <brant/node.h>

#include "hello.h"

extern const brant_module hello_module;

int main(void)
{
	const brant_letter letter = { .path = "/user/greeter", BRANT_BODY(greet, .name = "world") };
	const brant_msg *reply;
	brant_error error;
	brant_node *node;
	brant_ctx *ctx;

	if (brant_node_start(NULL, &node, &error) < 0)
		errx(1, "%s", error.text);
	if (brant_attach(brant_node_system(node), &ctx) < 0)
		errx(1, "cannot attach to the node");
	if (brant_module_start(ctx, &hello_module, &error) < 0)
		errx(1, "%s", error.text);
	if (brant_ask_wait(ctx, &letter, &reply) < 0 || !BRANT_AS(reply, greeting))
		errx(1, "the greeter did not greet");
	puts(BRANT_AS(reply, greeting)->text);
	brant_detach(ctx);
	return brant_node_stop(node) < 0;
}
