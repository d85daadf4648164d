/* The module `push`: its settings, and which tiers a node runs. */
#include <brant/system.h>

#include "chat.h"
#include "echo.h"
#include "gateway.h"
#include "operator.h"

#define DAY_NS BRANT_SECONDS(86400)

enum example {
	EXAMPLE_NONE,
	EXAMPLE_ECHO,
	EXAMPLE_CHAT,
};

struct push {
	struct push_sessions sessions;
	struct gateway_settings gateway;
	unsigned example;
	const char *client_file;
};

/* A node with no role is in both tiers. */
static bool is_in_tier(brant_ctx *ctx, const char *role)
{
	brant_texts roles = brant_system_roles(brant_system_of(ctx));

	for (size_t i = 0; i < roles.count; i++)
		if (strcmp(roles.items[i], role) == 0)
			return true;
	return !roles.count;
}

static int push_start(brant_ctx *ctx)
{
	const struct push *push = brant_module_state(ctx, PUSH_MODULE);
	bool has_gateway = is_in_tier(ctx, "connection");
	bool has_chat = has_gateway && push->example == EXAMPLE_CHAT;
	int rc = push_sessions_start(ctx, is_in_tier(ctx, "session")) ?: operator_start(ctx);

	if (rc == 0 && push->example == EXAMPLE_ECHO)
		rc = echo_start(ctx);
	if (rc == 0 && has_chat)
		rc = chat_start(ctx, push->client_file);
	if (rc == 0 && has_gateway)
		rc = gateway_start(ctx, &push->gateway, has_chat ? chat_routes : NULL);
	return rc;
}

static const char *check_origin(const char *text)
{
	const char *host = strstr(text, "://");
	bool is_right = host && host > text && host[3] && !strpbrk(host + 3, "/*?# ");

	for (const char *at = text; *at; at++)
		is_right &= *at > ' ' && *at < 0x7f;
	return (is_right && strlen(text) < 300) || strcmp(text, "*") == 0
		       ? NULL
		       : "write SCHEME://HOST[:PORT] with no path, such as https://example.org, or "
			 "*";
}

#define GATEWAY(field, ...) BRANT_SETTING(struct push, gateway.field, __VA_ARGS__)
#define PERIOD(field, name, seconds)                                                         \
	GATEWAY(field, DURATION, name, .number = BRANT_SECONDS(seconds), .min = BRANT_MS(1), \
		.max = DAY_NS)

static const brant_setting push_settings[] = {
	GATEWAY(http.listen, TEXT, "listen", .text = "127.0.0.1:3000"),
	GATEWAY(http.certificate_file, PATH, "certificate_file"),
	GATEWAY(http.key_file, PATH, "key_file"),
	GATEWAY(http.connections_max, COUNT, "max_connections", .number = 16384, .min = 1,
		.max = 1 << 24),
	GATEWAY(http.header_max_bytes, SIZE, "max_header"),
	GATEWAY(http.backlog_max_bytes, SIZE, "max_backlog", .number = 8 << 20, .min = 1024,
		.max = 1 << 30),
	GATEWAY(http.header_timeout_ns, DURATION, "header_timeout"),
	GATEWAY(http.idle_timeout_ns, DURATION, "idle_timeout"),
	GATEWAY(origins, LIST, "origins", .check = check_origin),
	PERIOD(ping_interval_ns, "ping_interval", 25),
	PERIOD(ping_timeout_ns, "ping_timeout", 20),
	PERIOD(connect_timeout_ns, "connect_timeout", 45),
	GATEWAY(payload_max_bytes, SIZE, "max_payload", .number = 1000000, .min = 1,
		.max = 128 << 20),
	GATEWAY(namespaces_max, COUNT, "max_namespaces", .number = 16, .min = 1, .max = 256),
	BRANT_SETTING(struct push, example, CHOICE, "example",
		      .words = (const char *const[]){ "none", "echo", "chat", NULL }),
	BRANT_SETTING(struct push, client_file, PATH, "client_file"),
	PUSH_SESSION_SETTINGS,
	{ 0 },
};

BRANT_MODULE(push, push_start, .state_size = sizeof(struct push), .settings = push_settings);
