/* The client's actor, which turns descriptors and time into calls of libcurl. */
#include "client.h"
#include "../explain.h"

#include <errno.h>
#include <pthread.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <brant/io.h>

/* The arguments of the spawn. A text that was not given is empty. */
struct settings {
	brant_http_client_options options;
	char ca_file[PATH_MAX];
	char proxy[1024];
};

static CURLcode library_result;

/* Never undone: others in the process may use libcurl, and a look-up may outlive its client. */
static void start_library(void)
{
	library_result = curl_global_init(CURL_GLOBAL_DEFAULT);
}

static int follow_socket(CURL *easy, curl_socket_t socket, int what, void *argument, void *unused)
{
	struct client *client = argument;
	unsigned events = (what & CURL_POLL_IN ? BRANT_READABLE : 0) |
			  (what & CURL_POLL_OUT ? BRANT_WRITABLE : 0);
	int rc = brant_watch_io(client->ctx, socket, events);
	char *transfer = NULL;

	(void)unused;
	/* To return the failure would end every transfer. */
	if (rc < 0 && curl_easy_getinfo(easy, CURLINFO_PRIVATE, &transfer) == CURLE_OK && transfer)
		transfer_fail((struct transfer *)transfer, -ENOBUFS,
			      "the connection cannot be watched: %s", strerror(-rc));
	return 0;
}

static int follow_timer(CURLM *multi, long delay_ms, void *argument)
{
	struct client *client = argument;

	(void)multi;
	client->curl_due_ns =
		delay_ms < 0 ? NEVER : time_plus(brant_now(client->ctx), BRANT_MS(delay_ms));
	return 0;
}

/* After a failure libcurl may be called again only once it has lost all its transfers. */
static void abandon_running(struct client *client, CURLMcode code)
{
	for (struct transfer *at = TAILQ_FIRST(&client->transfers); at;
	     at = TAILQ_NEXT(at, in_client))
		if (at->easy)
			transfer_fail(at, code == CURLM_OUT_OF_MEMORY ? -ENOBUFS : -EIO,
				      "libcurl has failed: %s", curl_multi_strerror(code));
	transfers_sweep(client);
}

static void act(struct client *client, curl_socket_t socket, int events)
{
	int count;
	CURLMcode code = curl_multi_socket_action(client->multi, socket, events, &count);
	const CURLMsg *news;

	while ((news = curl_multi_info_read(client->multi, &count))) {
		char *transfer;

		curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &transfer);
		exchange_note_result((struct transfer *)transfer, news->data.result);
		transfer_end((struct transfer *)transfer);
	}
	if (code != CURLM_OK)
		abandon_running(client, code);
}

static void take_readiness(struct client *client, const struct brant_io_ready *ready)
{
	uint64_t rings;

	/* After a fault, reading tells more than CURL_CSELECT_ERR would, and loses no response. */
	if (ready->descriptor != client->timer)
		act(client, ready->descriptor,
		    (ready->events & ~BRANT_WRITABLE ? CURL_CSELECT_IN : 0) |
			    (ready->events & ~BRANT_READABLE ? CURL_CSELECT_OUT : 0));
	else if (read(client->timer, &rings, sizeof(rings)) > 0)
		client->timer_ns = NEVER;
}

/* Do what is due. A timer that rings early is harmless, so it is only ever brought forward. */
static void keep_time(struct client *client)
{
	struct itimerspec setting = { 0 };
	uint64_t delay_ns;
	uint64_t due_ns;

	if (client->sweep_due_ns <= brant_now(client->ctx))
		transfers_sweep(client);
	pool_serve(client);
	if (client->curl_due_ns <= brant_now(client->ctx)) {
		/* Undocumented: after this call libcurl names even an unchanged time again. */
		client->curl_due_ns = NEVER;
		act(client, CURL_SOCKET_TIMEOUT, 0);
		pool_serve(client);
	}
	due_ns = MIN(client->curl_due_ns, client->sweep_due_ns);
	if (due_ns >= client->timer_ns)
		return;
	client->timer_ns = due_ns;
	delay_ns = brant_now(client->ctx);
	delay_ns = due_ns > delay_ns ? due_ns - delay_ns : 1;
	setting.it_value.tv_sec = (time_t)(delay_ns / BRANT_SECONDS(1));
	setting.it_value.tv_nsec = (long)(delay_ns % BRANT_SECONDS(1));
	timerfd_settime(client->timer, 0, &setting, NULL);
}

static void client_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_fetch_cancellation *cancel = BRANT_AS(msg, brant_fetch_cancellation);
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_io_ready *ready = BRANT_AS(msg, brant_io_ready);
	struct client *client = state;

	if (ready)
		take_readiness(client, ready);
	else if (BRANT_AS(msg, brant_fetch_request))
		transfer_begin(client, msg);
	else if (cancel)
		transfers_cancel(client, msg->sender, cancel->tag);
	else if (terminated)
		transfers_lose_ask(client, terminated->actor);
	else if (!bodies_receive(client, msg))
		brant_unhandled(ctx);
	keep_time(client);
}

static void client_stop(brant_ctx *ctx, void *state)
{
	struct client *client = state;
	struct transfer *transfer;

	while ((transfer = TAILQ_FIRST(&client->transfers))) {
		/* Its streams were children, and have stopped. */
		transfer->download.has_ended = transfer->upload.has_ended = true;
		transfer_fail(transfer, -ECANCELED, "the client was stopped");
		transfer_end(transfer);
		if (transfer == TAILQ_FIRST(&client->transfers))
			transfer_free(transfer);
	}
	curl_multi_cleanup(client->multi);
	brant_watch_io(ctx, client->timer, 0);
	close(client->timer);
}

static int open_multi(struct client *client)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	long most = client->options.connections_max;

	pthread_once(&once, start_library);
	client->multi = library_result == CURLE_OK ? curl_multi_init() : NULL;
	if (!client->multi)
		return -ENOMEM;
	curl_multi_setopt(client->multi, CURLMOPT_SOCKETFUNCTION, follow_socket);
	curl_multi_setopt(client->multi, CURLMOPT_SOCKETDATA, client);
	curl_multi_setopt(client->multi, CURLMOPT_TIMERFUNCTION, follow_timer);
	curl_multi_setopt(client->multi, CURLMOPT_TIMERDATA, client);
	curl_multi_setopt(client->multi, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
	curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, most);
	curl_multi_setopt(client->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, most);
	return 0;
}

static int client_start(brant_ctx *ctx, void *state)
{
	size_t size;
	const struct settings *settings = brant_arguments(ctx, &size);
	struct client *client = state;
	int rc;

	*client = (struct client){
		.ctx = ctx,
		.options = settings->options,
		.last_id = brant_random(ctx) << 1, /* Old streams' mail outlasts a restart. */
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
		.timer_ns = NEVER,
		.curl_due_ns = NEVER,
		.sweep_due_ns = NEVER,
	};
	if (client->timer < 0)
		return -errno;
	client->options.ca_file = settings->ca_file;
	client->options.proxy = settings->proxy;
	TAILQ_INIT(&client->transfers);
	TAILQ_INIT(&client->ready_origins);
	rc = brant_watch_io(ctx, client->timer, BRANT_READABLE) ?: open_multi(client);
	if (rc == -EPERM || rc == -ENOTSUP)
		brant_log(ctx, BRANT_ERROR,
			  "an HTTP client needs a real clock and a dispatcher of threads, such as "
			  "io");
	if (rc < 0)
		client_stop(ctx, client);
	return rc;
}

static const brant_actor_type client_type = { .name = "http_client",
					      .state_size = sizeof(struct client),
					      .receive = client_receive,
					      .pre_start = client_start,
					      .post_stop = client_stop };

static bool copy_text(char *out, size_t size, const char *text)
{
	return !text || memccpy(out, text, '\0', size);
}

int brant_http_client_spawn_sized(brant_ctx *ctx, const brant_http_client_options *given,
				  brant_ref *client, brant_error *error, size_t size)
{
	struct settings settings = { 0 };
	brant_http_client_options *options = &settings.options;
	int rc = take_options(options, sizeof(*options), given, size, error);

	if (rc < 0)
		return rc;
	if (!copy_text(settings.ca_file, sizeof(settings.ca_file), options->ca_file) ||
	    !copy_text(settings.proxy, sizeof(settings.proxy), options->proxy))
		return explain(error, -ENAMETOOLONG, "`ca_file` or `proxy` is too long");
	if (options->ca_file && access(options->ca_file, R_OK) < 0)
		return explain(error, -errno, "cannot read the CA file %s: %m", options->ca_file);
	options->connections_max = options->connections_max ?: 256;
	options->host_connections_max = options->host_connections_max ?: 8;
	options->queue_max = options->queue_max ?: 1024;
	options->connect_timeout_ns = options->connect_timeout_ns ?: BRANT_SECONDS(10);
	options->idle_timeout_ns = options->idle_timeout_ns ?: BRANT_SECONDS(30);
	rc = brant_spawn(ctx, &client_type,
			 &(brant_spawn_options){ .name = options->name,
						 .dispatcher = options->dispatcher ?: BRANT_IO,
						 .arguments = &settings,
						 .arguments_size = sizeof(settings) },
			 client);
	if (rc < 0)
		return explain(error, rc, "the HTTP client cannot start: %s",
			       rc == -ENODEV   ? "there is no dispatcher of that name"
			       : rc == -EEXIST ? "its name is taken"
					       : strerror(-rc));
	return 0;
}
