#ifndef TESTS_ACTORS_TYPES_PROTOS_H
#define TESTS_ACTORS_TYPES_PROTOS_H

#include <brant/protobuf.h>

#include "kinds.pb-c.h"
#include "legacy.pb-c.h"

BRANT_PROTOBUF_MESSAGE(kinds, 0x5100, Kinds, kinds__descriptor);
BRANT_PROTOBUF_MESSAGE(legacy, 0x5101, Legacy, legacy__descriptor);

#endif
