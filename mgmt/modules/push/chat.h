/* push.example=chat: one room, and its web page. */
#ifndef MODULES_PUSH_CHAT_H
#define MODULES_PUSH_CHAT_H

#include <brant/http.h>

/** What the HTTP server needs for the page. It ends with a zeroed one. */
extern const brant_http_route chat_routes[];

/** It reads @p client_file, or takes NULL. @return 0, or an error whose cause is in the log. */
int chat_start(brant_ctx *ctx, const char *client_file);

#endif
