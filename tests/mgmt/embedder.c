/* A user's own main: it runs a node, asks the shipped echo module, and prints the reply. */
#include <err.h>
#include <stdio.h>

#include <brant/node.h>

int main(void)
{
	const brant_letter letter = {
		.path = "/user/echo", .type = BRANT_JSON, .data = "[1]", .size = 3
	};
	const brant_msg *reply;
	brant_error error;
	brant_node *node;
	brant_ctx *ctx;

	if (brant_node_start(NULL, &node, &error) < 0 || brant_node_load(node, "echo", &error) < 0)
		errx(1, "%s", error.text);
	if (brant_attach(brant_node_system(node), &ctx) < 0 ||
	    brant_ask_wait(ctx, &letter, &reply) < 0)
		errx(1, "no reply");
	printf("%.*s\n", (int)reply->size, (const char *)brant_msg_data(reply));
	brant_detach(ctx);
	return brant_node_stop(node) < 0;
}
