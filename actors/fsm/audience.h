/* A machine's subscribers. Thread: the machine's, as the calling actor. */
#ifndef ACTORS_FSM_AUDIENCE_H
#define ACTORS_FSM_AUDIENCE_H

#include <brant/fsm.h>

/** Adding one twice changes nothing. @return 0, -ENOSPC past the limit, or as a spawn. */
int audience_add(brant_ctx *ctx, brant_fsm *fsm, brant_ref subscriber);
void audience_remove(brant_ctx *ctx, brant_fsm *fsm, brant_ref subscriber);
void audience_tell(brant_ctx *ctx, const brant_fsm *fsm, unsigned from, unsigned to);
void audience_dismiss(brant_ctx *ctx, brant_fsm *fsm);

#endif
