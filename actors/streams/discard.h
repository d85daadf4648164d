#ifndef ACTORS_STREAMS_DISCARD_H
#define ACTORS_STREAMS_DISCARD_H

#include <brant/ledger.h>

/** Free the streams whose actors never stopped, as in a simulated crash. Call it once halted. */
void streams_discard(brant_system *system);

#endif
