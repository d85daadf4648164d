/* Other nodes, as actors see them. */
#ifndef BRANT_PEERS_H
#define BRANT_PEERS_H

#include <brant/events.h>

#endif
