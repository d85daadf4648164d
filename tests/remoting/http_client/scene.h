/* A system with a client, beside a process of origin.py. */
#ifndef TESTS_REMOTING_HTTP_CLIENT_SCENE_H
#define TESTS_REMOTING_HTTP_CLIENT_SCENE_H

#include <errno.h>
#include <semaphore.h>

#include <brant/http_client.h>

#include "tests/support/rig.h"

struct scene {
	struct rig rig;
	brant_ref client;
	pid_t server;
	int server_input;
	unsigned ports[2]; /* The second has TLS if there is a folder. */
	char url[64];      /* Of the first. */
	const struct brant_fetched *fetched;
	brant_error error;
};

/** A look-up of "slow.invalid" posts the first and waits for the second. */
extern sem_t scene_lookup_began, scene_lookup_may_end;

void scene_open(struct scene *scene, const char *tls_folder, brant_http_client_options options);
void scene_close(struct scene *scene);
brant_ref scene_client(struct scene *scene, brant_http_client_options options);
/** Formatted text that lasts for the next few calls. */
const char *text_of(const char *format, ...) PRINTF_LIKE(1, 2);

/** Fetch, by default from the server's first port. @return As brant_fetch_wait(). */
#define FETCH(scene, ...) scene_fetch(scene, (brant_fetch_options){ __VA_ARGS__ })
int scene_fetch(struct scene *scene, brant_fetch_options options);
/** @return The body, or else why there is none. */
#define BODY(scene, ...) (FETCH(scene, __VA_ARGS__) ? (scene)->error.text : (scene)->fetched->body)
#define AT(...) .path = BRANT_TEXTS(__VA_ARGS__)

/** Wait until the server holds just so many requests. */
void scene_await_held(struct scene *scene, unsigned count);

#endif
