/* The capture command. brantctl writes the file, with its own user's rights. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pcap/pcap.h>

#include "dataplane/clock.h"
#include "dataplane/link/tap_record.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/config/text.h"

#define SNAP_BYTES 65535
#define FILE_MODE (S_IRUSR | S_IWUSR)

struct dump {
	const char *name;
	bool is_standard;
	bool has_lost_reader; /* As when tshark has had enough. */
	pcap_t *format;
	pcap_dumper_t *dumper;
	uint64_t frames;
};

static bool cannot_write(struct dump *dump, struct failure *failure)
{
	dump->has_lost_reader = errno == EPIPE;
	failure_set(failure, "cannot_write", "cannot write %s: %s", dump->name, strerror(errno));
	return false;
}

/* An older file is closed to others before it is emptied, so that a refusal leaves it whole. */
static int open_private(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, FILE_MODE);
	struct stat status;

	if (fd < 0 ||
	    (fstat(fd, &status) == 0 &&
	     (!S_ISREG(status.st_mode) || (fchmod(fd, FILE_MODE) == 0 && ftruncate(fd, 0) == 0))))
		return fd;
	close(fd);
	return -1;
}

static bool open_dump(struct dump *dump, struct client *client)
{
	bool is_ethernet = flag_at(client->result, "is_ethernet");
	int fd = dump->is_standard ? dup(STDOUT_FILENO) : open_private(dump->name);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	dump->format = pcap_open_dead_with_tstamp_precision(is_ethernet ? DLT_EN10MB : DLT_RAW,
							    SNAP_BYTES, PCAP_TSTAMP_PRECISION_NANO);
	if (file && dump->format)
		dump->dumper = pcap_dump_fopen(dump->format, file);
	return (dump->dumper && pcap_dump_flush(dump->dumper) == 0) ||
	       cannot_write(dump, &client->failure);
}

static void close_dump(struct dump *dump)
{
	if (dump->dumper)
		pcap_dump_close(dump->dumper);
	if (dump->format)
		pcap_close(dump->format);
}

static bool store_records(struct client *client, const struct frame *frame, void *argument)
{
	const struct tap_record *record;
	struct dump *dump = argument;

	for (size_t at = 0; at < frame->size; at += tap_record_bytes(record)) {
		struct pcap_pkthdr header;

		record = (const struct tap_record *)(frame->data + at);
		if (frame->size - at < sizeof(*record) ||
		    frame->size - at < tap_record_bytes(record)) {
			failure_set(&client->failure, "bad_reply",
				    "the daemon sent a broken record");
			return false;
		}
		/* At this precision the second field is in nanoseconds. */
		header.ts.tv_sec = (time_t)(record->time_ns / BRANT_SECONDS(1));
		header.ts.tv_usec = (suseconds_t)(record->time_ns % BRANT_SECONDS(1));
		header.caplen = header.len = record->size;
		pcap_dump((u_char *)dump->dumper, &header, (const u_char *)(record + 1));
		if (ferror(pcap_dump_file(dump->dumper)))
			return cannot_write(dump, &client->failure);
		dump->frames++;
	}
	return true;
}

static bool store_all(struct dump *dump, struct client *client, int signal_fd, uint64_t timeout_ns)
{
	bool is_ending = false;

	for (;;) {
		int rc = client_take_frames(client, store_records, dump);

		if (rc >= 0 && pcap_dump_flush(dump->dumper) < 0)
			return cannot_write(dump, &client->failure);
		if (rc)
			return rc > 0;
		/* A link may be quiet for any time, but the daemon must end when asked. */
		rc = is_ending ? client_exchange(client, -1, clock_now_ns(NULL) + timeout_ns)
			       : client_exchange(client, signal_fd, TIME_NEVER);
		if (rc < 0)
			return false;
		if (rc > 0)
			is_ending = frame_put(&client->out, FRAME_RESULT, "", 0) == 0;
	}
}

static bool record(struct dump *dump, struct client *client, const struct invocation *invocation)
{
	int signal_fd;
	bool is_whole;

	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (!open_dump(dump, client))
		return dump->has_lost_reader;
	signal_fd = catch_ending_signals();
	text_complain("capturing the %s link to %s; Ctrl-C ends it",
		      json_string_value(json_object_get(client->result, "link")) ?: "data",
		      dump->name);
	is_whole = store_all(dump, client, signal_fd, invocation->timeout_ns);
	if (signal_fd >= 0)
		close(signal_fd);
	if (is_whole)
		text_complain("%" PRIu64 " frames written, %" JSON_INTEGER_FORMAT " dropped",
			      dump->frames, integer_at(client->result, "dropped"));
	else if (!ferror(pcap_dump_file(dump->dumper)))
		text_complain("%" PRIu64 " frames written", dump->frames);
	return is_whole || dump->has_lost_reader;
}

static enum exit_status run_capture(const struct invocation *invocation)
{
	struct dump dump = { invocation->arguments[0],
			     .is_standard = !strcmp(invocation->arguments[0], "-") };
	uint64_t count = 0, duration_ns = 0;
	enum exit_status status;
	struct client client;
	json_t *parameters;

	if (!option_number(invocation, "count", 1, INT64_MAX, &count) ||
	    !option_duration(invocation, "seconds", &duration_ns))
		return STATUS_USAGE;
	if (dump.is_standard && (invocation->json || isatty(STDOUT_FILENO))) {
		text_complain("with - the capture goes to standard output: pipe it, as to "
			      "`tshark -r -`, and leave out --json");
		return STATUS_USAGE;
	}
	if (dump.is_standard)
		dump.name = "standard output";
	parameters = json_pack("{s:I, s:I}", "count", (json_int_t)count, "duration_ns",
			       (json_int_t)duration_ns);
	status = client_request(&client, invocation, parameters);
	if (status == STATUS_DONE && !record(&dump, &client, invocation))
		status = STATUS_FAILED;
	close_dump(&dump);
	if (dump.has_lost_reader) {
		json_decref(client.result);
		client.result =
			json_pack("{s:I, s:n}", "frames", (json_int_t)dump.frames, "dropped");
	}
	return client_conclude(&client, invocation, status, NULL);
}

const struct cli_command cli_capture_commands[] = {
	{ "capture", "FILE [--count N] [--seconds N]", 1,
	  "Write the data link's frames to a pcap file", run_capture,
	  .details =
		  "It runs until Ctrl-C, until it has --count frames, or for --seconds. FILE is "
		  "replaced, with mode 0600; - is standard output. Payloads are encrypted. Frames "
		  "that come faster than they are written are left out of the file, and counted.",
	  .examples = "brantctl capture link.pcap --count 1000\n"
		      "brantctl capture - --seconds 10 | tshark -r -" },
	{ 0 },
};
