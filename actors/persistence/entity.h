/*
 * The insides of a persistent actor. A command's events are applied at once and join the open
 * write, and what it sends is held. The write goes to the journal when the mail runs out, and the
 * mailbox is paused until it is durable. If it fails, the state is thrown away. Thread: the actor's
 * worker.
 */
#ifndef ACTORS_PERSISTENCE_ENTITY_H
#define ACTORS_PERSISTENCE_ENTITY_H

#include <brant/persistence.h>

#include "actors/messaging/held.h"
#include "actors/persistence/journal.h"
#include "actors/persistence/record.h"

/** Bytes that grow, in the worker's pool. Zero is empty. */
struct scroll {
	char *bytes;
	size_t size;
	size_t capacity;
};

/** Which of the user's hooks is running. */
enum hook {
	HOOK_NONE,
	HOOK_DECIDE,
	HOOK_THEN,
	HOOK_APPLY, /* Or `load`. */
	HOOK_UPGRADE,
	HOOK_RECOVERED,
	HOOK_SAVE,
};

/** What one call of `decide`, `upgrade` or `save` has asked for. */
struct draft_change {
	struct scroll records; /* Or the snapshot. */
	uint32_t count;
	int rc; /* The first failure. */
	brant_decide_fn *then;
	struct held_sends sends;
};

/** It lasts as long as the state: a restart makes a new one. */
struct entity {
	const brant_persistent_type *type;
	uint32_t slot;
	enum hook hook;
	struct draft_change *change; /* While a hook that can make one runs. */
	uint64_t epoch;
	uint64_t sequence;          /* Of the last record that has been applied. */
	uint64_t snapshot_sequence; /* Of the last snapshot that was loaded or taken. */
	bool wants_snapshot;
	struct job *replay;    /* While it recovers. */
	struct write *write;   /* Open, or with the journal. */
	struct outbox *outbox; /* Or NULL, like the next. */
	struct inbox *inbox;
	brant_bytes id;
	char id_bytes[];
};

/** What an entity takes along when it moves. A snapshot's record follows. It crosses the wire. */
struct heirloom {
	uint64_t epoch;
	uint64_t sequence;
	uint64_t snapshot_sequence;
};

/* scroll.c */

/** Add @p size bytes, after padding to @p alignment. @return Them, or NULL if the budget refuses.
 */
void *scroll_extend(struct host *host, struct scroll *scroll, size_t size, size_t alignment,
		    enum need need);
void scroll_free(struct host *host, struct scroll *scroll);

/* entity.c */

/** That of the actor in @p slot, or NULL. */
struct entity *entity_at(const struct host *host, uint32_t slot);
/** The calling actor's, or NULL. */
struct entity *entity_of_caller(const brant_ctx *ctx);
/** That of @p actor, if it is a persistent actor that still lives and this worker serves. */
struct entity *entity_find(struct host *host, brant_ref actor);
void *entity_state(struct host *host, const struct entity *entity);
/** Call `free`, as the actor. */
void entity_free_state(struct host *host, struct entity *entity);
/** Run user code as the actor, from outside any handler, until host_end_batch(). */
void entity_enter(struct host *host, const struct entity *entity);
/** Give the state a record that has just been made or read. @return As `apply`. */
int entity_apply(struct host *host, struct entity *entity, const struct record *record);
/** The same for one that is not the user's, without moving `sequence`. */
int entity_apply_own(struct host *host, struct entity *entity, const struct record *record);
/** After the journal has failed it: restart with backoff, whatever its supervisor would say. */
void entity_restart(struct host *host, struct entity *entity, int rc, const char *what,
		    const char *cause);
/** Make all its mail dead letters, and stop it. */
void entity_abandon(struct host *host, struct entity *entity, brant_reason reason, int rc,
		    const char *what, const char *cause);

/* command.c */

/**
 * Add a record to the change that the running hook makes, with room for its payload and tags.
 * @return NULL, with the change failed, past a limit.
 */
struct record *change_add(struct host *host, struct entity *entity, struct record head);
/** Handle @p command with @p decide, which brant_persist() and change_add() serve. */
void command_run(struct host *host, struct entity *entity, brant_decide_fn *decide,
		 const brant_msg *command);

/* write.c */

/** Take over the records and the sends of a change that has been applied. */
void write_add(struct host *host, struct entity *entity, struct draft_change *change);
/** As post_new(), for a timer or an ask of the actor in @p slot: behind the sends that wait. */
int write_post_behind(struct host *host, uint32_t slot, const struct parcel *parcel);
/** Whether the actor in @p slot has to wait before it stops. Its chore then comes again. */
bool write_delays_stop(const struct host *host, uint32_t slot);
/** The entity is ending: its write goes on without it. */
void write_let_go(struct host *host, struct entity *entity);

/* replay.c */

/** Claim, load and replay. @return false if the budget refuses. */
bool replay_begin(struct host *host, struct entity *entity);
/** The entity is ending. */
void replay_let_go(struct entity *entity);

/* snapshot.c */

/** A state that needs freeing holds pointers, so its own bytes are no snapshot. */
static inline bool type_can_save(const brant_persistent_type *type)
{
	return type->save || !type->free;
}

/** Take one if it is due, as the actor. @return Its job, for when the events are durable; or NULL.
 */
struct job *snapshot_take(struct host *host, struct entity *entity);
/** Save a state that is all durable, as the actor. The caller frees @p record, even on failure. */
bool snapshot_bequeath(struct host *host, struct entity *entity, struct heirloom *heirloom,
		       struct scroll *record);
/** Whether these @p size bytes are an heirloom and its whole record. */
bool heirloom_is_sound(const struct heirloom *heirloom, size_t size);
/** Free one that will not be submitted. NULL is harmless. */
void snapshot_free(struct host *host, struct job *job);
/** Whether @p snapshot, which is sound, is for this type. Thread: any. */
bool snapshot_suits(const brant_persistent_type *type, const struct record *snapshot);
/** Build the state from it, as the actor. @return 0, or an errno with the state as it first was. */
int snapshot_load(struct host *host, struct entity *entity, const struct record *snapshot);

/** Then rebuild the outbox and the inbox. @return 0 or an errno. */
int snapshot_load_own(struct host *host, struct entity *entity, const struct record *snapshot);

/** The time for a record: the wall clock's, or the simulated one's. */
uint64_t entity_time_ns(const struct host *host);

#endif
