#include "tests/remoting/http_client/scene.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <netdb.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

sem_t scene_lookup_began, scene_lookup_may_end;

/* libcurl gets this one, so that no test asks a name server. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
		struct addrinfo **found)
{
	__typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");

	if (!strcmp(name, "slow.invalid")) {
		sem_post(&scene_lookup_began);
		sem_wait(&scene_lookup_may_end);
	}
	return strcmp(name, "here.invalid") ? EAI_NONAME : real("127.0.0.1", service, hints, found);
}

const char *text_of(const char *format, ...)
{
	static char texts[8][256];
	static unsigned next;
	char *text = texts[next++ % ARRAY_COUNT(texts)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(*texts), format, arguments);
	va_end(arguments);
	return text;
}

static void start_server(struct scene *scene, const char *tls_folder)
{
	const char *words[] = { "/usr/bin/python3", "-BS", ORIGIN_PY, tls_folder, NULL };
	posix_spawn_file_actions_t actions;
	char line[32] = "", *rest;
	int in[2], out[2];

	REQUIRE(pipe2(in, O_CLOEXEC) == 0 && pipe2(out, O_CLOEXEC) == 0);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, in[0], STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, out[1], STDOUT_FILENO);
	REQUIRE(posix_spawn(&scene->server, *words, &actions, NULL, (char **)words, environ) == 0);
	posix_spawn_file_actions_destroy(&actions);
	close(in[0]);
	close(out[1]);
	for (size_t size = 0; !strchr(line, '\n'); size++)
		REQUIRE(size + 1 < sizeof(line) && read(out[0], line + size, 1) == 1);
	close(out[0]);
	scene->server_input = in[1];
	scene->ports[0] = strtoul(line, &rest, 10);
	scene->ports[1] = strtoul(rest, NULL, 10);
	snprintf(scene->url, sizeof(scene->url), "http://127.0.0.1:%u", scene->ports[0]);
}

brant_ref scene_client(struct scene *scene, brant_http_client_options options)
{
	brant_ref client;

	REQUIRE(brant_http_client_spawn(scene->rig.ctx, &options, &client, NULL) == 0);
	return client;
}

void scene_open(struct scene *scene, const char *tls_folder, brant_http_client_options options)
{
	start_server(scene, tls_folder);
	/* A client that heeded this would be seen to, since the server echoes a request's line. */
	setenv("http_proxy", scene->url, 1);
	setenv("https_proxy", scene->url, 1);
	unsetenv("no_proxy");
	unsetenv("NO_PROXY");
	rig_open_threads(&scene->rig, (struct system_config){ .lcores = 2, .idle = IDLE_SLEEP });
	scene->client = scene_client(scene, options);
}

void scene_close(struct scene *scene)
{
	rig_close(&scene->rig);
	close(scene->server_input);
	waitpid(scene->server, NULL, 0);
}

int scene_fetch(struct scene *scene, brant_fetch_options options)
{
	options.url = options.url ?: scene->url;
	return brant_fetch_wait(scene->rig.ctx, scene->client, &options, &scene->fetched,
				&scene->error);
}

void scene_await_held(struct scene *scene, unsigned count)
{
	brant_ref own = scene->client;

	scene->client = scene_client(scene, (brant_http_client_options){ 0 });
	for (unsigned tries = 0; strcmp(BODY(scene, AT("held")), text_of("%u", count)) != 0;
	     tries++) {
		REQUIRE(tries < 6000);
		usleep(10000);
	}
	brant_stop(scene->rig.ctx, scene->client);
	scene->client = own;
}
