/* What a context tells its caller, and the caller's log. */
#include "actors/naming/names.h"

void brant_log(brant_ctx *ctx, brant_log_level level, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	names_log_list(host_of(ctx), host_caller(host_of(ctx)), level, format, arguments);
	va_end(arguments);
}

uint64_t brant_random(brant_ctx *ctx)
{
	return host_is_mine(host_of(ctx)) ? host_random(host_of(ctx)) : 0;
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
