#include "tests/actors/trace/trail.h"

#include "actors/trace/match.h"
#include "tests/support/suite.h"

#define MESSAGES_MAX 32
#define STEP_NAME(id, name, value) name,

static struct trace_session *find(brant_ctx *ctx)
{
	struct trace_session *session = trace_session_find(host_of(ctx), TRAIL_ID);

	REQUIRE(session);
	return session;
}

void trail_start(brant_ctx *ctx, const char *target, uint32_t type, unsigned count)
{
	struct trace_session *session;
	brant_ref ref;

	REQUIRE(trace_session_open(host_of(ctx), TRAIL_ID, target) == 0);
	session = find(ctx);
	trace_session_start(session, count, type, &ref,
			    trace_resolve_target(host_of(ctx)->system, session, &ref));
	trace_session_release(session);
}

void trail_end(brant_ctx *ctx)
{
	struct trace_session *session = find(ctx);

	trace_session_end(host_of(ctx)->system, session);
	trace_session_release(session);
}

static unsigned place_of(const uint64_t *marks, unsigned count, uint64_t mark)
{
	unsigned place = 0;

	while (place < count && marks[place] != mark)
		place++;
	return place;
}

static void write_step(FILE *out, const struct trace_event *event, const uint64_t *marks,
		       unsigned count)
{
	static const char *const names[] = { TRACE_STEPS(STEP_NAME) };

	if ((event->step == TRACE_SENT || event->step == TRACE_SEEN) && event->value)
		fprintf(out, " (%u)", place_of(marks, count, event->value) + 1);
	if (event->step != TRACE_POSTED)
		fprintf(out, " %s", names[event->step]);
	if (event->step == TRACE_DEAD_LETTER || event->step == TRACE_REFUSED)
		fprintf(out, ":%s", brant_reason_name(event->value));
}

const char *trail_read(brant_ctx *ctx)
{
	static char text[4096];
	struct trace_session *session = find(ctx);
	FILE *out = fmemopen(memset(text, 0, sizeof(text)), sizeof(text), "w");
	uint64_t marks[MESSAGES_MAX];
	struct trace_event event;
	unsigned count = 0;

	for (size_t at = 0; trace_session_read(session, &at, &event);)
		if (place_of(marks, count, event.mark) == count && count < MESSAGES_MAX)
			marks[count++] = event.mark;
	for (unsigned i = 0; i < count; i++) {
		fputs(i ? ";" : "", out);
		for (size_t at = 0; trace_session_read(session, &at, &event);)
			if (event.mark == marks[i])
				write_step(out, &event, marks, count);
	}
	fclose(out);
	trace_session_release(session);
	return text + 1;
}

unsigned trail_count(brant_ctx *ctx, enum trace_step step)
{
	struct trace_session *session = find(ctx);
	struct trace_event event;
	unsigned count = 0;

	for (size_t at = 0; trace_session_read(session, &at, &event);)
		count += event.step == step;
	trace_session_release(session);
	return count;
}
