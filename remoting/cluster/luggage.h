/*
 * What an entity leaves to its next instance: its state, its open asks, and the messages that it
 * has not handled. seats.h has the layout. Thread: the region's lcore.
 */
#ifndef REMOTING_CLUSTER_LUGGAGE_H
#define REMOTING_CLUSTER_LUGGAGE_H

#include "actors/asks/bequest.h"
#include "remoting/cluster/seats.h"

struct resident;

static inline char *luggage_id(const struct luggage *luggage)
{
	return (char *)luggage->bytes + align_up(luggage->state_size, 8);
}

static inline size_t luggage_bytes(const struct luggage *luggage)
{
	return sizeof(*luggage) + align_up(luggage->state_size, 8) + align_up(luggage->id_size, 8) +
	       luggage->ask_count * sizeof(struct bequest) + luggage->mail_size;
}

/** Whether it holds only an id. */
static inline bool luggage_is_bare(const struct luggage *luggage)
{
	return !luggage->has_state && !luggage->ask_count && !luggage->mail_size;
}

/** Whether a head from another node is within the limits. */
bool luggage_is_sound(const struct luggage *head);
/**
 * Give the resident of the calling entity luggage, which starts it again wherever that ends up,
 * and move the entity's asks and mail into it. The caller writes the state.
 */
struct luggage *luggage_pack(struct resident *resident, size_t state_size, bool has_state);
/** Give the asks and the mail to the resident's new entity, in @p slot. */
void luggage_unpack(struct resident *resident, uint32_t slot);
/** Make dead letters of the mail in the resident's luggage, if it has any. */
void luggage_drop_mail(struct resident *resident, brant_reason reason);

#endif
