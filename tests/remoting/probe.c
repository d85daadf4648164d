#include "tests/remoting/probe.h"

#include "actors/types/registry.h"
#include "tests/remoting/dice.h"

enum {
	TYPE_ERRAND = BRANT_FIRST_USER_ID,
	TYPE_NOTE,
};

static const brant_message_type note_type = { "probe_note", TYPE_NOTE, .tail_element_size = 1 };
static const brant_message_type *const probe_types[] = { &note_type };

static void run_errand(brant_ctx *ctx, struct probe *probe, const struct errand *errand)
{
	uint8_t *bytes = malloc(errand->size + errand->size_spread + 1);
	brant_letter letter = { errand->to,
				errand->path,
				TYPE_NOTE,
				bytes,
				.sender = errand->sender,
				.timeout_ns = BRANT_SECONDS(60) };

	for (unsigned i = 0; i < MAX(errand->count, 1); i++) {
		int rc;

		letter.size =
			errand->size + roll(&probe->node->lab->ether.seed, errand->size_spread + 1);
		pattern_write(bytes, letter.size, probe->sent);
		rc = errand->asks ? brant_ask(ctx, &letter) : brant_send(ctx, &letter);
		probe->sent += rc == 0;
		probe->refused += rc != 0;
	}
	free(bytes);
}

static void take_note(brant_ctx *ctx, struct probe *probe, const brant_msg *msg)
{
	const void *data = brant_msg_data(msg);

	probe->wrong += (uintptr_t)data % 8 || !pattern_matches(data, msg->size, probe->received);
	probe->received++;
	probe->last_sender = msg->sender;
	if (probe->received == probe->stops_after)
		brant_stop(ctx, brant_self(ctx));
	if (!probe->answers)
		return;
	probe->answers--;
	pattern_write(probe->answer, MIN(msg->size, sizeof(probe->answer)), probe->sent++);
	brant_reply(ctx, TYPE_NOTE, probe->answer, MIN(msg->size, sizeof(probe->answer)));
}

static void probe_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct probe *probe = *(struct probe **)state;
	const struct brant_ask_failed *failure = BRANT_AS(msg, brant_ask_failed);

	if (failure) {
		probe->failed_asks++;
		probe->last_failure = failure->reason;
	} else if (msg->type == TYPE_ERRAND) {
		run_errand(ctx, probe, brant_msg_data(msg));
	} else {
		take_note(ctx, probe, msg);
	}
}

void probe_spawn(struct probe *probe, struct lab *lab, unsigned node, unsigned lcore,
		 const char *name)
{
	static const brant_actor_type type = { "probe", sizeof(struct probe *),
					       .receive = probe_receive };
	const brant_spawn_options options = {
		.name = name,
		.state = &probe,
		.placement = lcore == PROBE_ON_GUEST ? BRANT_PLACE_HERE : BRANT_PLACE_WORKER,
		.worker = lcore == PROBE_ON_GUEST ? 0 : lcore,
	};

	*probe = (struct probe){ .node = &lab->nodes[node] };
	REQUIRE(type_registry_add(system_types(probe->node->system), "probe",
				  (brant_message_list){ probe_types, probe_types + 1 }, NULL) == 0);
	REQUIRE(brant_spawn(probe->node->guest, &type, &options, &probe->ref) == 0);
}

void probe_send(struct probe *probe, struct errand errand)
{
	REQUIRE(brant_tell(probe->node->guest, probe->ref, TYPE_ERRAND, &errand, sizeof(errand)) ==
		0);
	lab_run(probe->node->lab, 1);
}
