/*
 * A client of the counter module. It adds each number on standard input to one counter, and prints
 * the total:
 *
 *     echo 5 | count visits seeds=127.0.0.1:7470
 */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/node.h>

/* A client needs the messages, but not the entities' code. */
struct add {
	int64_t amount;
};
BRANT_MESSAGE(add, 0x7b000001, BRANT_FIELDS(BRANT_FIELD(add, amount)));

struct total {
	int64_t value;
};
BRANT_MESSAGE(total, 0x7b000002, BRANT_FIELDS(BRANT_FIELD(total, value)));

BRANT_MODULE(count, NULL);

static brant_node *start_client(char **settings)
{
	brant_config *config = brant_config_create();
	brant_error error = { "out of memory" };
	int rc = config ? brant_config_set(config, "client", "true", &error) : -1;
	brant_node *node;

	for (; *settings && rc == 0; settings++) {
		const char *key = strsep(settings, "=");

		rc = brant_config_set(config, key, *settings ?: "", &error);
	}
	if (rc < 0 || brant_node_start(config, &node, &error) < 0)
		errx(1, "%s", error.text);
	brant_config_destroy(config);
	return node;
}

static bool add_to(brant_ctx *ctx, const char *path, int64_t amount)
{
	const brant_msg *reply;
	int rc = brant_ask_wait(ctx, &(brant_letter){ .path = path, BRANT_BODY(add, amount) },
				&reply);
	const struct total *total = reply ? BRANT_AS(reply, total) : NULL;
	const struct brant_ask_failed *failed = reply ? BRANT_AS(reply, brant_ask_failed) : NULL;

	if (total)
		printf("%" PRId64 "\n", total->value);
	else if (failed)
		warnx("%s: %s", brant_reason_name(failed->reason),
		      brant_reason_text(failed->reason));
	else
		warnx("no total: %s", strerror(-rc));
	fflush(stdout);
	return total;
}

static bool add_lines(brant_ctx *ctx, const char *path)
{
	bool has_failed = false;
	char line[64], *end;

	while (fgets(line, sizeof(line), stdin)) {
		int64_t amount = strtoll(line, &end, 10);
		bool is_number = end != line && !end[strspn(end, " \r\n")];

		if (!is_number)
			warnx("each line must be a whole number");
		has_failed |= !is_number || !add_to(ctx, path, amount);
	}
	return !has_failed;
}

int main(int argc, char **argv)
{
	char path[BRANT_PATH_MAX];
	brant_error error = { "cannot attach this thread" };
	brant_node *node;
	brant_ctx *ctx;
	bool is_done;

	if (argc < 3)
		errx(2, "usage: count ID seeds=IP:PORT,... [KEY=VALUE]... < NUMBERS");
	snprintf(path, sizeof(path), "/sharded/counter/%s", argv[1]);
	node = start_client(argv + 2);
	if (brant_attach(brant_node_system(node), &ctx) < 0 ||
	    brant_module_start(ctx, &count_module, &error) < 0)
		errx(1, "%s", error.text);
	is_done = add_lines(ctx, path);
	brant_detach(ctx);
	return brant_node_stop(node) < 0 || !is_done;
}
