/*
 * A worker's entries in the node's record. Names are looked up only for an incident that is new.
 * In a system with no record these do nothing. Thread: that worker.
 */
#ifndef ACTORS_DIAGNOSIS_FAULTS_H
#define ACTORS_DIAGNOSIS_FAULTS_H

#include "actors/diagnosis/incident.h"
#include "actors/host.h"

struct ask;

/** What an ask keeps of its request, in case it fails. */
struct addressee {
	brant_ref ref;
	uint32_t type;
	char path[108];
};

static inline void addressee_set(struct addressee *addressee, const struct parcel *request)
{
	addressee->type = request->type;
	if (request->path)
		incident_copy_text(addressee->path, sizeof(addressee->path), request->path,
				   request->path_size);
	else
		addressee->ref = request->to;
}

void fault_dead_letter(struct host *host, const struct parcel *parcel, brant_reason reason);
/** @p parcel is NULL if the send had got no address yet. */
void fault_refusal(struct host *host, const struct parcel *parcel, brant_reason reason);
void fault_ask(struct host *host, const struct ask *ask, brant_reason reason);
/** A failure, a restart or the end of the restarts, of the actor @p ref. */
void fault_actor(struct host *host, enum incident_kind kind, brant_ref ref,
		 const brant_failure *cause);

#endif
