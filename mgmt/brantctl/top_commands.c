/* The live view of a node's workers and its hottest actors. */
#include <string.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/terminal.h"
#include "mgmt/brantctl/watching.h"
#include "mgmt/config/text.h"

#define LIMIT_DEFAULT 10
#define INTERVAL_DEFAULT_NS BRANT_SECONDS(1)
#define FIRST_INTERVAL_NS BRANT_MS(500)
#define NAMING_PATIENCE_NS BRANT_MS(250) /* For all of a sample's far senders. */
#define NAMES_KEPT_MAX 4096

struct top_session {
	const struct invocation *invocation;
	uint64_t limit;
	uint64_t interval_ns;
	uint64_t count; /* Of samples, or 0 for no end. */
	bool is_live;
	bool has_quit;
	json_t *sample; /* The last. */
	json_t *names;  /* Of far senders, by their made-up paths. Null if it would not say. */
};

static json_t *ask_name(const struct top_session *session, const char *made_up, uint64_t timeout_ns)
{
	struct client client;
	json_t *name = NULL;
	const char *path, *mark;

	client_locate(&client, session->invocation, made_up, timeout_ns);
	path = text_at(client.result, "path");
	mark = strrchr(path, '#');
	if (mark)
		name = json_stringn(path, mark - path);
	client_close(&client);
	return name ?: json_null();
}

/* The daemon has only the ref of another node's actor, so that is asked for its path, once. */
static void name_far_sender(struct top_session *session, json_t *sender, uint64_t deadline_ns)
{
	const char *made_up = text_at(sender, "actor");
	uint64_t now_ns = clock_now_ns(NULL);

	if (!*made_up || *made_up == '/')
		return;
	if (json_object_size(session->names) == NAMES_KEPT_MAX)
		json_object_clear(session->names);
	if (!json_object_get(session->names, made_up) &&
	    now_ns + NAMING_PATIENCE_NS / 2 < deadline_ns)
		json_object_set_new(session->names, made_up,
				    ask_name(session, made_up, deadline_ns - now_ns));
	if (json_is_string(json_object_get(session->names, made_up)))
		json_object_set(sender, "actor", json_object_get(session->names, made_up));
}

static void name_far_senders(struct top_session *session)
{
	uint64_t deadline_ns = clock_now_ns(NULL) + NAMING_PATIENCE_NS;
	json_t *actor, *sender;
	size_t i, j;

	json_array_foreach(json_object_get(session->sample, "hottest"), i, actor)
		json_array_foreach(json_object_get(json_object_get(actor, "estimates"), "senders"),
				   j, sender)
			name_far_sender(session, sender, deadline_ns);
}

static void show(const struct top_session *session)
{
	unsigned lines, columns;

	if (session->is_live) {
		terminal_begin_frame(&lines, &columns);
		if (session->sample)
			top_view_print(session->sample, lines, columns);
		else
			fputs("Sampling. Press q to quit.", stdout);
		terminal_end_frame();
	} else if (session->invocation->json) {
		print_json_line(session->sample);
	} else {
		top_view_print(session->sample, 0, 0);
	}
}

/* The daemon answers at once, and again with the sample. Meanwhile keys and signals are heard. */
static enum exit_status await_sample(struct top_session *session, struct client *client,
				     uint64_t interval_ns)
{
	const struct invocation *invocation = session->invocation;
	uint64_t deadline_ns = clock_now_ns(NULL) + invocation->timeout_ns;
	json_t *request = json_pack("{s:I, s:I}", "limit", (json_int_t)session->limit,
				    "interval_ns", (json_int_t)interval_ns);
	enum exit_status status = client_call(client, invocation, request, deadline_ns);
	int rc = 0;

	json_decref(request);
	while (status == STATUS_DONE && !session->has_quit &&
	       (rc = client_take_frames(client, NULL, NULL)) == 0) {
		int event = client_exchange(client, terminal_event_fd(), deadline_ns + interval_ns);

		if (event < 0)
			return STATUS_FAILED;
		if (event) {
			session->has_quit = !terminal_take_events();
			show(session);
		}
	}
	return rc < 0 ? STATUS_FAILED : status;
}

static enum exit_status take_sample(struct top_session *session, uint64_t interval_ns)
{
	struct client client;
	enum exit_status status = await_sample(session, &client, interval_ns);

	if (status != STATUS_DONE) {
		terminal_give_back();
		failure_report(&client.failure, session->invocation);
	} else if (!session->has_quit) {
		if (session->sample && !session->is_live && !session->invocation->json)
			putchar('\n');
		json_decref(session->sample);
		session->sample = json_incref(client.result);
		name_far_senders(session);
		show(session);
		session->has_quit = fflush(stdout) != 0;
	}
	client_close(&client);
	return status;
}

static bool read_options(struct top_session *session)
{
	const struct invocation *invocation = session->invocation;
	bool is_once = option_is_given(invocation, "once");
	bool has_count = option_is_given(invocation, "count");

	session->is_live = terminal_is_available() && !invocation->json && !is_once && !has_count;
	session->count = !session->is_live && !option_is_given(invocation, "follow");
	if (is_once && (has_count || option_is_given(invocation, "follow"))) {
		text_complain("--once goes with neither --count nor --follow");
		return false;
	}
	if (!option_number(invocation, "limit", 1, TOP_LIMIT_MAX, &session->limit) ||
	    !option_number(invocation, "count", 1, UINT32_MAX, &session->count) ||
	    !option_duration(invocation, "interval", &session->interval_ns))
		return false;
	if (session->interval_ns >= TOP_INTERVAL_MIN_NS &&
	    session->interval_ns <= TOP_INTERVAL_MAX_NS)
		return true;
	text_complain("--interval is from 100ms to 1h");
	return false;
}

static enum exit_status run_top(const struct invocation *invocation)
{
	struct top_session session = { invocation, LIMIT_DEFAULT,
				       .interval_ns = INTERVAL_DEFAULT_NS };
	enum exit_status status = STATUS_DONE;

	if (!read_options(&session))
		return STATUS_USAGE;
	session.names = json_object();
	if (session.is_live) {
		terminal_take();
		show(&session);
	}
	for (uint64_t taken = 0; status == STATUS_DONE && !session.has_quit &&
				 (!session.count || taken < session.count);
	     taken++) {
		bool is_hasty =
			!taken && (session.is_live || !option_is_given(invocation, "interval"));

		status =
			take_sample(&session, is_hasty ? MIN(FIRST_INTERVAL_NS, session.interval_ns)
						       : session.interval_ns);
	}
	terminal_give_back();
	json_decref(session.sample);
	json_decref(session.names);
	return status;
}

const struct cli_command cli_top_commands[] = {
	{ "top", "[--interval TIME] [--limit N] [--once] [--count N] [--follow]", 0,
	  "Watch the workers and the hottest actors", run_top,
	  .details =
		  "On a terminal it redraws until q is pressed. With --once, with --json or into "
		  "a pipe it prints one sample; --count prints that many, and --follow goes on. "
		  "--interval is a sample's length: by default half a second for the first, and "
		  "then a second. --limit says how many actors to show: 10 by default, and at "
		  "most 50. An actor's figures are estimates.",
	  .examples = "brantctl top\n"
		      "brantctl top --once --limit 3\n"
		      "brantctl --json top --follow --interval 10s" },
	{ 0 },
};
