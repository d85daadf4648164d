#include "actors/testkit/probe.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/host.h"
#include "actors/testkit/patience.h"
#include "dataplane/error.h"

#define DEFAULT_WITHIN_NS BRANT_SECONDS(3)

struct arrival {
	STAILQ_ENTRY(arrival) in_probe;
	brant_msg msg;
	char payload[]; /* A large one comes after a pointer to it, as brant_msg_data() expects. */
};

static void probe_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	brant_probe *probe = *(brant_probe **)state;
	size_t offset = msg->size > BRANT_INLINE_MAX ? sizeof(void *) : 0;
	struct arrival *arrival = malloc(sizeof(*arrival) + offset + msg->size);
	char *bytes;

	if (!arrival) {
		brant_fail_fatally(ctx, -ENOMEM, "the probe has no memory for another message");
		return;
	}
	arrival->msg = *msg;
	bytes = memcpy(arrival->payload + offset, brant_msg_data(msg), msg->size);
	memcpy(arrival->payload, &bytes, offset);
	STAILQ_INSERT_TAIL(&probe->arrivals, arrival, in_probe);
}

const brant_msg *probe_take(brant_probe *probe)
{
	struct arrival *arrival = STAILQ_FIRST(&probe->arrivals);

	if (!arrival)
		return NULL;
	STAILQ_REMOVE_HEAD(&probe->arrivals, in_probe);
	free(probe->last);
	probe->last = arrival;
	return &arrival->msg;
}

static void free_if_over(brant_probe *probe)
{
	if (!probe->has_stopped || !probe->is_destroyed)
		return;
	while (probe_take(probe))
		;
	free(probe->last);
	free(probe);
}

static void probe_stopped(brant_ctx *ctx, void *state)
{
	brant_probe *probe = *(brant_probe **)state;

	(void)ctx;
	probe->has_stopped = true;
	free_if_over(probe);
}

static const brant_actor_type probe_type = { .name = "probe",
					     .state_size = sizeof(brant_probe *),
					     .receive = probe_receive,
					     .post_stop = probe_stopped };

void probes_abandon(brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];
		uint32_t end = host->kind == HOST_GUEST ? host->cells.first_unused : 0;

		for (uint32_t slot = SLOT_FIRST_FREE; slot < end; slot++) {
			struct cell *cell = cell_at(&host->cells, slot);

			if (cell->type == &probe_type)
				probe_stopped(&host->ctx, cell_state(cell));
		}
	}
}

int brant_probe_create_sized(brant_ctx *ctx, const brant_probe_options *given,
			     brant_probe **created, size_t options_size)
{
	brant_probe_options options;
	brant_probe *probe;
	int rc = can_wait(ctx) ? options_read(&options, sizeof(options), given, options_size)
			       : -EPERM;

	*created = NULL;
	if (rc < 0)
		return rc;
	probe = malloc(sizeof(*probe));
	if (!probe)
		return -ENOMEM;
	*probe = (brant_probe){ .ctx = ctx,
				.within_ns = options.within_ns ?: DEFAULT_WITHIN_NS,
				.steps_max = options.steps_max };
	STAILQ_INIT(&probe->arrivals);
	rc = brant_spawn(ctx, &probe_type,
			 &(brant_spawn_options){ .name = options.name,
						 .state = &probe,
						 .placement = BRANT_PLACE_HERE },
			 &probe->ref);
	if (rc < 0)
		free(probe);
	else
		*created = probe;
	return rc;
}

void brant_probe_destroy(brant_probe *probe)
{
	if (!probe)
		return;
	if (!probe->has_stopped)
		brant_stop(probe->ctx, probe->ref);
	probe->is_destroyed = true;
	free_if_over(probe);
}

brant_ref brant_probe_ref(const brant_probe *probe)
{
	return probe->ref;
}

const brant_msg *brant_probe_last(const brant_probe *probe)
{
	return probe->last ? &probe->last->msg : NULL;
}

static int check_usable(const brant_probe *probe)
{
	if (probe->has_stopped)
		return -ESRCH;
	return can_wait(probe->ctx) ? 0 : -EPERM;
}

int brant_probe_send_sized(brant_probe *probe, const brant_letter *given, size_t letter_size)
{
	brant_letter letter;
	int rc = check_usable(probe) ?: options_read(&letter, sizeof(letter), given, letter_size);

	if (rc != 0)
		return rc;
	if (!letter.path && brant_is_nobody(letter.to) && probe->last)
		letter.to = probe->last->msg.sender;
	if (!letter.sender && !letter.reply_to)
		letter.sender = &probe->ref;
	return brant_send(probe->ctx, &letter);
}

/* Make the probe the calling actor until leave(). It lives on this thread, so that is safe. */
static int enter(const brant_probe *probe)
{
	int rc = check_usable(probe);

	if (rc == 0)
		host_set_running(host_of(probe->ctx), probe->ref.cell, probe->ctx->msg);
	return rc;
}

static int leave(const brant_probe *probe, int rc)
{
	host_set_running(host_of(probe->ctx), 0, probe->ctx->msg);
	host_publish_outside(host_of(probe->ctx));
	return rc;
}

int brant_probe_watch(brant_probe *probe, brant_ref actor)
{
	return enter(probe) ?: leave(probe, brant_watch(probe->ctx, actor));
}

int probe_unwatch(brant_probe *probe, brant_ref actor)
{
	return enter(probe) ?: leave(probe, brant_unwatch(probe->ctx, actor));
}

int brant_probe_subscribe(brant_probe *probe, uint32_t type)
{
	int rc = enter(probe) ?: leave(probe, brant_subscribe(probe->ctx, type));

	if (rc == 0 && type == BRANT_ID(brant_dead_letter))
		probe->hears_dead_letters = true;
	return rc;
}
