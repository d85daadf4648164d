/* The daemon's end of the control socket. Thread: management, or whoever holds its loop. */
#ifndef MGMT_CONTROL_CONTROL_H
#define MGMT_CONTROL_CONTROL_H

#include <uv.h>

#include <brant/node.h>

struct control;

/** Take the socket at @p path. Clients wait there until control_serve(). */
int control_open(brant_node *node, uv_loop_t *loop, const char *path, struct control **opened,
		 brant_error *error);

/** Accept clients, whose commands use @p ctx. Call it again every 50 ms or so, for the timeouts. */
void control_serve(struct control *control, brant_ctx *ctx, uint64_t now_ns);

/** Move on the connections that something has happened to. @return Whether there were any. */
bool control_advance(struct control *control);

/** Drop every client and remove the socket, while the context is still attached. */
void control_close(struct control *control);

/** Free it, once the context has detached and the loop has closed its handles. */
void control_destroy(struct control *control);

#endif
