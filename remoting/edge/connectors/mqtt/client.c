#include "client.h"

#include <netdb.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ioctl.h>

#define WEEK_S (7 * 24 * 3600)
#define TICK_NS BRANT_SECONDS(1)

void client_refused(struct client *client, int reason, const char *what)
{
	const char *text = mosquitto_reason_string(reason);

	switch (reason) {
	case MQTT_RC_UNSPECIFIED:
	case MQTT_RC_SERVER_UNAVAILABLE:
	case MQTT_RC_SERVER_BUSY:
	case MQTT_RC_QUOTA_EXCEEDED:
	case MQTT_RC_CONNECTION_RATE_EXCEEDED:
		brant_connection_lost(client->connection, -EBUSY, "it refused %s: %s", what, text);
		break;
	case MQTT_RC_BAD_USERNAME_OR_PASSWORD:
	case MQTT_RC_NOT_AUTHORIZED:
	case MQTT_RC_BANNED:
		brant_connection_fail(client->connection, -EACCES, "it refused %s: %s", what, text);
		break;
	default:
		brant_connection_fail(client->connection, -EINVAL, "it refused %s: %s", what, text);
	}
}

static void on_connect(struct mosquitto *library, void *state, int reason, int flags,
		       const mosquitto_property *properties)
{
	struct client *client = state;

	(void)library, (void)flags, (void)properties;
	client->is_accepted = reason == 0;
	if (reason)
		client_refused(client, reason, "the connection");
}

static void on_disconnect(struct mosquitto *library, void *state, int reason)
{
	struct client *client = state;

	(void)library;
	if (reason >= MQTT_RC_UNSPECIFIED)
		client->farewell = reason;
}

static void on_log(struct mosquitto *library, void *state, int level, const char *text)
{
	struct client *client = state;

	(void)library;
	if (level == MOSQ_LOG_ERR && !client->complaint[0])
		snprintf(client->complaint, sizeof(client->complaint), "%s", text);
}

int client_check(struct client *client, int rc)
{
	brant_connection *connection = client->connection;
	int error = errno;

	if (client->farewell == MQTT_RC_PACKET_TOO_LARGE || rc == MOSQ_ERR_OVERSIZE_PACKET)
		return brant_connection_fail(connection, -EMSGSIZE, "a message is over its limit");
	if (client->farewell)
		return brant_connection_lost(connection, -ECONNRESET, "it hung up: %s",
					     mosquitto_reason_string(client->farewell));
	if (rc == MOSQ_ERR_SUCCESS && mosquitto_socket(client->library) >= 0)
		return 0;
	if (strstr(client->complaint, "verif"))
		return brant_connection_fail(connection, -EACCES, "%s", client->complaint);
	switch (rc) {
	case MOSQ_ERR_INVAL:
	case MOSQ_ERR_MALFORMED_UTF8:
	case MOSQ_ERR_QOS_NOT_SUPPORTED:
	case MOSQ_ERR_NOT_SUPPORTED:
		return brant_connection_fail(connection, -EINVAL, "%s", mosquitto_strerror(rc));
	case MOSQ_ERR_KEEPALIVE:
		return brant_connection_lost(connection, -ETIMEDOUT, "it does not answer pings");
	case MOSQ_ERR_ERRNO:
		error = error ?: ECONNRESET;
		return brant_connection_lost(connection, -error, "%s",
					     client->complaint[0] ? client->complaint
								  : strerror(error));
	default:
		return brant_connection_lost(
			connection, -ECONNRESET, "%s",
			client->complaint[0] ? client->complaint
					     : mosquitto_strerror(rc ?: MOSQ_ERR_CONN_LOST));
	}
}

int client_read(struct client *client)
{
	int rc;

	/* The library looks at errno to see whether to go on, even after a success. */
	errno = 0;
	rc = client_check(client, mosquitto_loop_read(client->library, 1));
	if (rc == 0)
		brant_connection_await(client->connection, mosquitto_socket(client->library),
				       BRANT_READABLE);
	return rc;
}

static uint64_t now_ns(const struct client *client)
{
	return brant_now(brant_connection_ctx(client->connection));
}

static int flush(struct client *client)
{
	errno = 0;
	return client_check(client, mosquitto_loop_write(client->library, 1));
}

int client_write(struct client *client)
{
	/* What is queued goes first, since after a long wait the library may hang up. */
	int rc = flush(client) ?: client_check(client, mosquitto_loop_misc(client->library));

	if (rc < 0 || (rc = flush(client)) < 0)
		return rc;
	client->has_unsent = mosquitto_want_write(client->library);
	if (client->has_unsent)
		brant_connection_await(client->connection, mosquitto_socket(client->library),
				       BRANT_WRITABLE);
	client->ping_due_ns = now_ns(client) + TICK_NS;
	brant_connection_wake_in(client->connection, TICK_NS);
	return 0;
}

int client_ping(struct client *client)
{
	static const uint8_t ping[] = { CMD_PINGREQ, 0 };
	SSL *tls = mosquitto_ssl_get(client->library);
	ssize_t size;

	brant_connection_wake_in(client->connection, TICK_NS);
	if (client->has_unsent || now_ns(client) < client->ping_due_ns)
		return 0;
	client->ping_due_ns = now_ns(client) + TICK_NS;
	size = tls ? SSL_write(tls, ping, sizeof(ping))
		   : send(mosquitto_socket(client->library), ping, sizeof(ping), MSG_NOSIGNAL);
	if (size == sizeof(ping))
		return 0;
	ERR_clear_error();
	return brant_connection_lost(client->connection, -ECONNRESET, "it takes no ping");
}

static void start_library(void)
{
	mosquitto_lib_init();
}

/* Otherwise OpenSSL asks for a key's passphrase at the terminal. */
static int no_passphrase(char *buffer, int size, int is_for_writing, void *state)
{
	(void)is_for_writing, (void)state;
	memset(buffer, 0, size);
	return 0;
}

static int make_library(struct client *client, bool keeps_session)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const brant_mqtt_options *options = &client->options;
	struct mosquitto *library;

	pthread_once(&once, start_library);
	library = client->library = mosquitto_new(options->client_id, !keeps_session, client);
	if (!library)
		return -(errno ?: ENOMEM);
	/* It then only queues what it has to send, PUBACKs included, until it is told to write. */
	mosquitto_threaded_set(library, true);
	mosquitto_int_option(library, MOSQ_OPT_PROTOCOL_VERSION, MQTT_PROTOCOL_V5);
	mosquitto_int_option(library, MOSQ_OPT_TCP_NODELAY, 1);
	mosquitto_connect_v5_callback_set(library, on_connect);
	mosquitto_disconnect_callback_set(library, on_disconnect);
	mosquitto_log_callback_set(library, on_log);
	if (options->ca_file &&
	    mosquitto_tls_set(library, options->ca_file, NULL, options->certificate_file,
			      options->key_file, no_passphrase) != MOSQ_ERR_SUCCESS)
		return brant_connection_fail(client->connection, -EINVAL,
					     "cannot read %s, or the certificate and its key",
					     options->ca_file);
	if (mosquitto_username_pw_set(library, options->user, options->password) !=
	    MOSQ_ERR_SUCCESS)
		return brant_connection_fail(client->connection, -EINVAL, "the user is not UTF-8");
	return 0;
}

/*
 * Only the library's blocking connect takes properties. It keeps them for later connects, even if
 * it is then refused for want of a host.
 */
static int ask_for_session(struct client *client)
{
	mosquitto_property *properties = NULL;

	if (mosquitto_property_add_int32(&properties, MQTT_PROP_SESSION_EXPIRY_INTERVAL,
					 client->options.session_expiry_s) != MOSQ_ERR_SUCCESS)
		return -ENOMEM;
	mosquitto_connect_bind_v5(client->library, NULL, 0, 0, NULL, properties);
	mosquitto_property_free_all(&properties);
	return 0;
}

/*
 * Unless it blocks, the library tries only a name's first address, so each attempt takes the next.
 * TLS needs the name, and then only the family can be chosen, by binding.
 */
static int call_in_turn(struct client *client)
{
	const brant_mqtt_options *options = &client->options;
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM };
	struct addrinfo *addresses, *address;
	int rc = getaddrinfo(options->host, NULL, &hints, &addresses);
	char number[NI_MAXHOST];
	const char *from;

	if (rc != 0)
		return brant_connection_lost(client->connection, -EHOSTUNREACH, "%s",
					     gai_strerror(rc));
	address = addresses;
	for (unsigned i = 0; i < client->turn && address->ai_next; i++)
		address = address->ai_next;
	client->next_turn = address->ai_next ? client->turn + 1 : 0;
	from = address->ai_family == AF_INET6 ? "::" : "0.0.0.0";
	rc = getnameinfo(address->ai_addr, address->ai_addrlen, number, sizeof(number), NULL, 0,
			 NI_NUMERICHOST);
	freeaddrinfo(addresses);
	if (rc == 0 && !options->ca_file)
		rc = mosquitto_connect_async(client->library, number, (int)options->port,
					     (int)options->keep_alive_s);
	else
		rc = mosquitto_connect_bind_async(client->library, options->host,
						  (int)options->port, (int)options->keep_alive_s,
						  from);
	return client_check(client, rc);
}

static int call(struct client *client, bool keeps_session, void (*prepare)(struct client *client))
{
	int rc = make_library(client, keeps_session);

	if (rc == 0 && keeps_session)
		rc = ask_for_session(client);
	if (rc < 0)
		return rc;
	prepare(client);
	return call_in_turn(client);
}

/* In a TLS handshake, the library takes a refused connection for one that is still under way. */
static bool is_dead(int socket)
{
	struct pollfd probe = { .fd = socket };
	int unread_bytes = 0;

	return poll(&probe, 1, 0) > 0 &&
	       (ioctl(socket, FIONREAD, &unread_bytes) < 0 || !unread_bytes);
}

int client_connect(brant_connection *connection, struct client *client, bool keeps_session,
		   void (*prepare)(struct client *client))
{
	int rc = 0;

	client->connection = connection;
	if (!client->library)
		rc = call(client, keeps_session, prepare);
	/* Nothing is written after the read, which may bring a message with the CONNACK. */
	if (rc == 0)
		rc = client_write(client);
	if (rc == 0)
		rc = client_read(client);
	if (rc < 0 || client->is_accepted)
		return rc;
	if (is_dead(mosquitto_socket(client->library)))
		return brant_connection_lost(connection, -ECONNREFUSED, "%s",
					     strerror(ECONNREFUSED));
	return -EAGAIN;
}

void client_close(struct client *client, bool says_farewell)
{
	if (!client->library)
		return;
	if (says_farewell && client->is_accepted &&
	    mosquitto_disconnect(client->library) == MOSQ_ERR_SUCCESS)
		mosquitto_loop_write(client->library, 1);
	mosquitto_destroy(client->library);
	*client = (struct client){ .options = client->options,
				   .turn = client->is_accepted ? client->turn : client->next_turn };
}

static const char *find_mistake(const brant_mqtt_options *options)
{
	if (!options->host || !options->host[0] || options->port > UINT16_MAX)
		return "needs a host, and a port up to 65535";
	if (options->keep_alive_s < 5 || options->keep_alive_s > UINT16_MAX)
		return "needs a keep-alive from 5 to 65535 s";
	if (options->password && !options->user)
		return "needs a user with its password";
	if (!options->certificate_file != !options->key_file ||
	    (options->key_file && !options->ca_file))
		return "needs certificate_file, key_file and ca_file together";
	return NULL;
}

bool client_configure(brant_graph *graph, struct client *client, const brant_mqtt_options *given,
		      size_t size, brant_connector_options *common, char label[LABEL_MAX])
{
	brant_mqtt_options *options = &client->options;
	const char **texts[] = { &options->host,     &options->topic,           &options->client_id,
				 &options->user,     &options->password,        &options->ca_file,
				 &options->key_file, &options->certificate_file };
	const char *mistake;

	if (!options_take(graph, options, sizeof(*options), given, size))
		return false;
	options->port = options->port ?: options->ca_file ? 8883 : 1883;
	options->keep_alive_s = options->keep_alive_s ?: 60;
	options->session_expiry_s = options->session_expiry_s ?: WEEK_S;
	mistake = find_mistake(options);
	if (mistake) {
		brant_graph_fail(graph, -EINVAL, "MQTT %s", mistake);
		return false;
	}
	snprintf(label, LABEL_MAX, "MQTT at %s:%u", options->host, options->port);
	for (size_t i = 0; i < sizeof(texts) / sizeof(texts[0]); i++)
		*texts[i] = options_copy_text(graph, *texts[i]);
	*common = (brant_connector_options){ .label = label,
					     .secret = options->password,
					     .state = client,
					     .limits = options->limits };
	return true;
}
