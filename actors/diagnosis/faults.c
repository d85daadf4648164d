#include "actors/diagnosis/faults.h"

#include <xxhash.h>

#include "actors/asks/ask_record.h"
#include "actors/diagnosis/epitaphs.h"
#include "actors/diagnosis/recorder.h"
#include "actors/naming/names.h"
#include "actors/types/registry.h"

#define OUT_OF_LINE __attribute__((noinline, cold))

static struct occurrence occurrence_of(const struct host *host, enum incident_kind kind,
				       brant_reason reason, uint64_t subject)
{
	return (struct occurrence){
		.kind = kind,
		.reason = reason,
		.worker = host->index,
		.subject = subject,
		/* Other threads may have blocked since their last pass began. */
		.now_ns = host->kind == HOST_LCORE ? host->worker.now_ns : host_clock_ns(host),
	};
}

static uint64_t subject_of_ref(brant_ref ref, uint32_t type)
{
	return author_of(ref) + ((uint64_t)type << 16);
}

static uint64_t subject_of(const struct parcel *parcel)
{
	if (parcel->path)
		return XXH3_64bits_withSeed(parcel->path, parcel->path_size, parcel->type);
	/* Each late reply is for another ask. */
	return subject_of_ref(parcel->to.cell & CELL_IS_ASK ? parcel->sender : parcel->to,
			      parcel->type);
}

/* @return The slot of the actor @p ref, or of the one whose ask that is, if it is on this worker.
 */
static uint32_t slot_here(const struct host *host, brant_ref ref)
{
	enum phase phase = word_phase(&host->cells, ref.cell);
	uint32_t slot = slot_of(&host->cells, ref.cell);
	const struct affairs *asker;

	if (ref.place != host->ctx.self.place)
		return SLOT_NONE;
	if (phase != PHASE_ASK)
		return phase >= PHASE_STARTING && phase <= PHASE_STOPPING ? slot : SLOT_NONE;
	asker = cell_at(&host->cells, slot)->ask->asker;
	return asker ? slot_here(host, host_ref(host, asker->slot)) : SLOT_NONE;
}

static void name_target(const struct host *host, brant_ref ref, struct incident *incident)
{
	uint32_t slot = slot_here(host, ref);
	char path[BRANT_PATH_MAX];

	incident->target_ref = ref;
	if (slot != SLOT_NONE) {
		names_local_path(host, slot, path);
		INCIDENT_SET(incident->target, path);
		INCIDENT_SET(incident->actor_type, cell_at(&host->cells, slot)->type->name ?: "");
	} else if (ref.cell && ref.place == host->ctx.self.place) {
		epitaph_read(host, ref.cell, incident);
	}
}

static void name_sender(const struct host *host, brant_ref ref, struct incident *incident)
{
	uint32_t slot = slot_here(host, ref);
	char path[BRANT_PATH_MAX];

	incident->sender_ref = ref;
	if (slot != SLOT_NONE) {
		names_local_path(host, slot, path);
		INCIDENT_SET(incident->sender, path);
	}
}

static void describe_parcel(const struct host *host, const struct parcel *parcel,
			    struct incident *incident)
{
	if (parcel->path)
		incident_copy_text(incident->target, sizeof(incident->target), parcel->path,
				   parcel->path_size);
	else
		name_target(host, parcel->to, incident);
	name_sender(host, parcel->sender, incident);
	incident->type = parcel->type;
	incident->size = parcel->size;
}

static void add(struct host *host, const struct occurrence *occurrence, struct incident *incident)
{
	const brant_message_type *type = type_by_id(host->system->types, incident->type);

	if (type)
		INCIDENT_SET(incident->type_name, type->name);
	incident->flags |= host->kind == HOST_LCORE ? INCIDENT_ON_LCORE : 0;
	recorder_add(host->system->recorder, occurrence, incident);
}

static OUT_OF_LINE void add_parcel(struct host *host, const struct occurrence *occurrence,
				   const struct parcel *parcel)
{
	struct incident incident = { 0 };

	if (parcel)
		describe_parcel(host, parcel, &incident);
	if (occurrence->kind == INCIDENT_REFUSAL)
		name_sender(host, host->ctx.self, &incident);
	/* A message that was refused while it arrived in pieces has no data. */
	if (occurrence->kind == INCIDENT_SAMPLE && parcel && parcel->data)
		memcpy(incident.text, parcel->data, MIN(parcel->size, sizeof(incident.text)));
	else if (occurrence->kind == INCIDENT_SAMPLE)
		incident.flags |= INCIDENT_LACKS_PAYLOAD;
	add(host, occurrence, &incident);
}

void fault_dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	struct recorder *recorder = host->system->recorder;
	struct occurrence occurrence;

	if (!recorder)
		return;
	occurrence = occurrence_of(host, INCIDENT_DEAD_LETTER, reason, subject_of(parcel));
	if (!recorder_fold(recorder, &occurrence))
		add_parcel(host, &occurrence, parcel);
	if (recorder_wants_sample(recorder, reason, occurrence.now_ns)) {
		occurrence = occurrence_of(host, INCIDENT_SAMPLE, reason, 0);
		add_parcel(host, &occurrence, parcel);
	}
}

void fault_refusal(struct host *host, const struct parcel *parcel, brant_reason reason)
{
	struct occurrence occurrence;

	if (!host->system->recorder)
		return;
	occurrence = occurrence_of(host, INCIDENT_REFUSAL, reason,
				   parcel ? subject_of(parcel) : author_of(host->ctx.self));
	if (!recorder_fold(host->system->recorder, &occurrence))
		add_parcel(host, &occurrence, parcel);
}

/* Where the request went, so that a stall there can be blamed. */
static brant_ref find_addressee(const struct host *host, const struct ask *ask)
{
	const char *text = ask->addressee.path;
	struct path path;
	brant_ref ref;

	if (!*text)
		return ask->addressee.ref;
	if (path_parse(text, strlen(text), &path) && !path.is_sharded && !path.has_wildcard &&
	    names_is_local(host->system, &path) &&
	    names_resolve(host->system, &path, &ref) == BRANT_REASON_NONE)
		return ref;
	return (brant_ref){ ask->node ? place_make(ask->node, INCIDENT_NO_WORKER) : 0, 0 };
}

static OUT_OF_LINE void add_ask(struct host *host, const struct occurrence *occurrence,
				const struct ask *ask)
{
	struct incident incident = { .type = ask->addressee.type };

	name_target(host, find_addressee(host, ask), &incident);
	if (*ask->addressee.path)
		INCIDENT_SET(incident.target, ask->addressee.path);
	name_sender(host, host_ref(host, ask->slot), &incident);
	incident.length_ns = occurrence->reason == BRANT_REASON_TIMEOUT ? ask->timeout_ns : 0;
	add(host, occurrence, &incident);
}

void fault_ask(struct host *host, const struct ask *ask, brant_reason reason)
{
	const struct addressee *to = &ask->addressee;
	struct occurrence occurrence;

	if (!host->system->recorder || reason == BRANT_REASON_NONE)
		return;
	occurrence = occurrence_of(host, INCIDENT_ASK_FAILED, reason,
				   subject_of(&(struct parcel){ .to = to->ref,
								.path = *to->path ? to->path : NULL,
								.path_size = strlen(to->path),
								.type = to->type }));
	epitaph_for_ask(host, ask->slot, to->path);
	if (!recorder_fold(host->system->recorder, &occurrence))
		add_ask(host, &occurrence, ask);
}

static OUT_OF_LINE void add_actor(struct host *host, const struct occurrence *occurrence,
				  brant_ref ref, const brant_failure *cause)
{
	struct incident incident = { .type = cause->message_type };

	name_target(host, ref, &incident);
	incident_copy_text(incident.text, sizeof(incident.text), cause->text,
			   strnlen(cause->text, sizeof(cause->text)));
	add(host, occurrence, &incident);
}

void fault_actor(struct host *host, enum incident_kind kind, brant_ref ref,
		 const brant_failure *cause)
{
	struct occurrence occurrence;

	if (!host->system->recorder)
		return;
	occurrence = occurrence_of(host, kind, BRANT_REASON_NONE,
				   XXH3_64bits_withSeed(cause->text,
							strnlen(cause->text, sizeof(cause->text)),
							subject_of_ref(ref, cause->message_type)));
	if (!recorder_fold(host->system->recorder, &occurrence))
		add_actor(host, &occurrence, ref, cause);
}
