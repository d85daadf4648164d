/*
 * The receive timeout. The hot loop reads no clock, so a vigil shuts its actor's gate to see each
 * message. For a busy actor it opens the gate for a moment, and counts all of that as activity.
 */
#ifndef ACTORS_BEHAVIOUR_VIGIL_H
#define ACTORS_BEHAVIOUR_VIGIL_H

#include "actors/host.h"

/** The actor is about to handle a message. */
void vigil_note_message(struct vigil *vigil);

#endif
