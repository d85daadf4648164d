/* A module that exports the metrics from a handler, and has entity types with awkward names. */
#include <stdio.h>
#include <stdlib.h>

#include <brant/metrics.h>
#include <brant/sharding.h>

#define PLAIN_TYPES 70

/* Write the metrics to exported.txt. The reply has what the call returned. */
struct export_metrics {
	int32_t size;
};
BRANT_MESSAGE(export_metrics, 0x1400, BRANT_FIELDS(BRANT_FIELD(export_metrics, size)));

static const char *const awkward_names[] = {
	"say\"hi\"\\n",
	"caf\xc3\xa9",
	"bad\xff",
	"bad\xfe",
	"csi\302\23331m",
	"-------------------------------------------------------------a",
	"-------------------------------------------------------------b",
};

#define AWKWARD_TYPES (sizeof(awkward_names) / sizeof(awkward_names[0]))

static void exporter_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	FILE *file = BRANT_AS(msg, export_metrics) ? fopen("exported.txt", "we") : NULL;
	char *text;
	int size;

	(void)state;
	if (!file) {
		brant_unhandled(ctx);
		return;
	}
	size = brant_metrics_text(brant_system_of(ctx), &text);
	fputs(size < 0 ? "" : text, file);
	fclose(file);
	free(text);
	BRANT_REPLY(ctx, export_metrics, .size = size);
}

static const brant_actor_type exporter = { .name = "exporter", .receive = exporter_receive };

static int exporter_start(brant_ctx *ctx)
{
	static struct {
		char name[16];
		brant_actor_type actor;
		brant_entity_type entity;
	} types[AWKWARD_TYPES + PLAIN_TYPES];
	int rc = brant_spawn(ctx, &exporter, &(brant_spawn_options){ .name = "exporter" }, NULL);

	for (unsigned i = 0; i < AWKWARD_TYPES + PLAIN_TYPES && rc == 0; i++) {
		snprintf(types[i].name, sizeof(types[i].name), "plain%u", i);
		types[i].actor = exporter;
		types[i].actor.name = i < AWKWARD_TYPES ? awkward_names[i] : types[i].name;
		types[i].entity = (brant_entity_type){ .actor = &types[i].actor, .shards = 3 };
		rc = brant_shard(ctx, &types[i].entity);
	}
	return rc;
}

BRANT_MODULE(exporter, exporter_start);
