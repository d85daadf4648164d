/* What a context tells its caller, and the caller's log. */
#include <stdio.h>

#include "actors/names.h"

void brant_log(brant_ctx *ctx, brant_log_level level, const char *format, ...)
{
	const struct host *host = host_of(ctx);
	struct log *log = host->system->config.log;
	char path[BRANT_PATH_MAX] = "/";
	va_list arguments;

	if (!log || !log_wants(log, level))
		return;
	if (host_caller(host) != SLOT_NONE)
		names_local_path(host, host_caller(host), path);
	va_start(arguments, format);
	log_write_list(log, level, path, format, arguments);
	va_end(arguments);
}

uint64_t brant_now(const brant_ctx *ctx)
{
	return host_clock_ns(host_of(ctx));
}

brant_system *brant_system_of(const brant_ctx *ctx)
{
	return host_of(ctx)->system;
}

struct worker *ctx_worker(brant_ctx *ctx)
{
	return &host_of(ctx)->worker;
}
