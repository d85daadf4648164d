/* A sample of `top`, for people. The columns have fixed widths, so that a live view holds still. */
#include <stdarg.h>
#include <string.h>

#include "mgmt/brantctl/watching.h"
#include "mgmt/config/text.h"

#define LINE_BYTES (4 * BRANT_PATH_MAX)
#define BAR_WIDTH 10
#define SENDER_PERCENT_MIN 5 /* Unless it is the first. */
#define WORKER_COLUMNS "%-10s %4s %-*s %7s %9s %7s %10s %6s %8s"
#define ACTOR_COLUMNS "%5s %10s %8s  %-10s %s%s"
#define CLEAR_REST_OF_LINE "\033[K"

struct view {
	unsigned lines_left;
	unsigned columns; /* 0 if this is no screen. */
	bool has_begun;
};

struct figure {
	char text[24];
};

/* Past ASCII a character may be two columns wide. */
static void cut_to(char *line, unsigned columns)
{
	for (unsigned used = 0; *line; line++) {
		unsigned char byte = *line;

		used += (byte & 0xc0) == 0x80 ? 0 : 1 + (byte >= 0xe0);
		if (used > columns) {
			*line = '\0';
			return;
		}
	}
}

static PRINTF_LIKE(2, 3) void put_line(struct view *view, const char *format, ...)
{
	char line[LINE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	text_make_printable(line);
	if (!view->columns) {
		puts(line);
	} else if (view->lines_left) {
		/* A newline after the last line would scroll the screen. */
		cut_to(line, view->columns - 1);
		printf("%s%s" CLEAR_REST_OF_LINE, view->has_begun ? "\n" : "", line);
		view->has_begun = true;
		view->lines_left--;
	}
}

/* Such as "9876", "98.8k" and "1.23M". */
static struct figure figure_of(double number)
{
	static const char units[] = "kMGT";
	struct figure figure;
	size_t unit = 0;

	snprintf(figure.text, sizeof(figure.text), "%.0f", number);
	if (number < 10000)
		return figure;
	for (number /= 1000; number >= 999.5 && units[unit + 1]; unit++)
		number /= 1000;
	snprintf(figure.text, sizeof(figure.text), "%.*f%c", (number < 99.95) + (number < 9.995),
		 number, units[unit]);
	return figure;
}

static struct figure figure_at(const json_t *object, const char *key)
{
	return json_is_number(json_object_get(object, key)) ? figure_of(number_at(object, key))
							    : (struct figure){ "-" };
}

static struct figure percent_at(const json_t *object, const char *key)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.0f%%", number_at(object, key));
	return figure;
}

static void put_node(struct view *view, const json_t *sample)
{
	const json_t *rates = json_object_get(sample, "per_second");

	put_line(view, "%s  %s  %s actors  %s in flight  %.0f of %.0f MiB", text_at(sample, "node"),
		 text_at(sample, "time"), figure_at(sample, "actors").text,
		 figure_at(sample, "in_flight").text, number_at(sample, "used_bytes") / MIB(1),
		 number_at(sample, "budget_bytes") / MIB(1));
	put_line(view, "Each second: %s handled, %s in, %s out, %s dead letters, %s refused",
		 figure_at(rates, "handled").text, figure_at(rates, "received").text,
		 figure_at(rates, "transmitted").text, figure_at(rates, "dead_letters").text,
		 figure_at(rates, "refused").text);
}

/* Of a worker that does not answer, only the size of the lanes is known. */
static struct figure backlog_of(const json_t *worker)
{
	struct figure figure = { "?" };

	if (json_is_number(json_object_get(worker, "in_lanes")))
		return figure_of(number_at(worker, "in_lanes") + number_at(worker, "in_mailboxes"));
	if (number_at(worker, "lane_bytes") > 0)
		snprintf(figure.text, sizeof(figure.text), ">%.12sB",
			 figure_at(worker, "lane_bytes").text);
	return figure;
}

static void put_worker(struct view *view, const json_t *worker)
{
	char bar[BAR_WIDTH + 1] = "";

	for (int i = 0; i < BAR_WIDTH; i++)
		bar[i] = number_at(worker, "busy_percent") * BAR_WIDTH > 100 * i + 50 ? '#' : '.';
	put_line(view, WORKER_COLUMNS, text_at(worker, "worker"),
		 percent_at(worker, "busy_percent").text, BAR_WIDTH, bar,
		 figure_at(worker, "actors").text, figure_at(worker, "handled_per_second").text,
		 figure_at(worker, "sent_per_second").text,
		 figure_at(worker, "received_per_second").text, figure_at(worker, "batch").text,
		 backlog_of(worker).text);
}

/* On a screen they leave half of the lines to the actors, and the busiest stay. */
static void put_workers(struct view *view, const json_t *workers)
{
	size_t count = json_array_size(workers), i, j;
	size_t most = view->columns ? MAX(view->lines_left / 2, 1) : count;
	const json_t *worker, *other;

	put_line(view, WORKER_COLUMNS, "WORKER", "BUSY", BAR_WIDTH, "", "ACTORS", "HANDLED/S",
		 "SENT/S", "RECEIVED/S", "BATCH", "BACKLOG");
	json_array_foreach(workers, i, worker) {
		double busy = number_at(worker, "busy_percent");
		size_t ahead = 0;

		json_array_foreach(workers, j, other)
			ahead += j < i ? number_at(other, "busy_percent") >= busy
				       : number_at(other, "busy_percent") > busy;
		if (ahead < most)
			put_worker(view, worker);
	}
	if (count > most)
		put_line(view, "and %zu that are less busy", count - most);
}

static void put_sender(struct view *view, const json_t *sender)
{
	const char *node = *text_at(sender, "node") ? text_at(sender, "node") : "an unknown node";
	const char *kind = text_at(sender, "kind");
	char words[LINE_BYTES];

	if (*text_at(sender, "actor"))
		snprintf(words, sizeof(words), "%s%s",
			 strcmp(kind, "asks") ? "" : "asks, such as by ", text_at(sender, "actor"));
	else if (*text_at(sender, "node"))
		snprintf(words, sizeof(words), "%s on worker %s of %s",
			 strcmp(kind, "asks") ? "no actor," : "asks",
			 figure_at(sender, "worker_number").text, node);
	else
		snprintf(words, sizeof(words), "%s", strcmp(kind, "nobody") ? node : "nobody");
	put_line(view, "%37s  %4s from %s", "", percent_at(sender, "percent").text, words);
}

static void put_actor(struct view *view, const json_t *actor)
{
	const json_t *estimates = json_object_get(actor, "estimates"), *sender;
	const char *phase = text_at(actor, "phase"), *message = text_at(estimates, "message_type");
	bool is_running = !strcmp(phase, "running");
	char about[LINE_BYTES];
	size_t i;

	snprintf(about, sizeof(about), " (%s%s%s%s%s)", text_at(actor, "actor_type"),
		 is_running ? "" : ", ", is_running ? "" : phase, *message ? "; gets " : "",
		 message);
	put_line(view, ACTOR_COLUMNS, percent_at(estimates, "busy_percent").text,
		 figure_at(estimates, "handled_per_second").text,
		 figure_at(estimates, "backlog").text, text_at(actor, "worker"),
		 text_at(actor, "actor"), about);
	json_array_foreach(json_object_get(estimates, "senders"), i, sender)
		if (!i || number_at(sender, "percent") >= SENDER_PERCENT_MIN)
			put_sender(view, sender);
}

void top_view_print(const json_t *sample, unsigned lines, unsigned columns)
{
	const json_t *hottest = json_object_get(sample, "hottest"), *row;
	struct view view = { .lines_left = lines, .columns = columns };
	char words[SILENCE_BYTES];
	size_t i;

	put_node(&view, sample);
	json_array_foreach(json_object_get(sample, "silent_workers"), i, row)
		put_line(&view, "! %s", word_silence(row, words));
	put_line(&view, "%s", "");
	put_workers(&view, json_object_get(sample, "workers"));
	put_line(&view, "%s", "");
	if (!json_array_size(hottest)) {
		put_line(&view, "No actor stands out.");
		return;
	}
	put_line(&view, ACTOR_COLUMNS, "~BUSY", "~HANDLED/S", "~BACKLOG", "WORKER", "ACTOR",
		 " (~ estimated from samples)");
	json_array_foreach(hottest, i, row)
		put_actor(&view, row);
}
