#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "dataplane/log.h"
#include "tests/support/suite.h"

#define FLOOD_LINES 5000
#define FLOODERS 3

static struct log *open_on(int fd, bool synchronous)
{
	struct log_config config = { .node_name = "app", .fd = fd, .synchronous = synchronous };
	struct log *log;

	REQUIRE(log_open(&config, &log, NULL) == 0);
	return log;
}

static const char *contents(int fd)
{
	static char text[2 * PIPE_BUF];
	ssize_t size = pread(fd, text, sizeof(text) - 1, 0);

	REQUIRE(size >= 0);
	text[size] = '\0';
	return text;
}

/** The line that @p source and @p text make, from the source on. */
static const char *line_for(const char *source, const char *text)
{
	int fd = memfd_create("log", 0);
	struct log *log = open_on(fd, true);
	const char *line;

	log_write(log, BRANT_INFO, source, "%s", text);
	line = strstr(contents(fd), " app ");
	log_close(log);
	close(fd);
	REQUIRE(line);
	return line + strlen(" app ");
}

TEST(a_line_has_a_time_a_level_a_node_and_a_source)
{
	int fd = memfd_create("log", 0);
	struct log *log = open_on(fd, false);
	regex_t shape;

	log_write(log, BRANT_DEBUG, "/user/a", "unwanted");
	log_write(log, BRANT_WARNING, "/user/a", "%d left", 3);
	log_close(log);
	REQUIRE(regcomp(&shape,
			"^[0-9]{4}-[0-9-]{5}T[0-9:]{8}\\.[0-9]{3}Z warning app /user/a: 3 left\n$",
			REG_EXTENDED) == 0);
	CHECK_EQUAL(regexec(&shape, contents(fd), 0, NULL, 0), 0);
	regfree(&shape);
	close(fd);
}

TEST(a_flush_writes_what_is_queued)
{
	int fd = memfd_create("log", 0);
	struct log *log = open_on(fd, false);

	log_write(log, BRANT_ERROR, "node", "last words");
	log_flush(log);
	CU_ASSERT_PTR_NOT_NULL(strstr(contents(fd), "last words\n"));
	log_close(log);
	close(fd);
}

TEST(no_log_wants_nothing)
{
	log_write(NULL, BRANT_ERROR, "node", "discarded");
	log_flush(NULL);
	log_close(NULL);
	CU_ASSERT(!log_wants(NULL, BRANT_ERROR));
}

TEST(text_cannot_forge_a_line_or_drive_a_terminal)
{
	CHECK_TEXT(line_for("a\nb", "c\r\n\x1b[2J\x7f"), "a\\nb: c\\x0d\\n\\x1b[2J\\x7f\n");
	CHECK_TEXT(line_for("a", "\xc2\x9b \xe2\x80\xa8"), "a: \\u009b \\u2028\n");
	CHECK_TEXT(line_for("a", "\x9b \xc0\x8a \xe2\x80"), "a: \\x9b \\xc0\\x8a \\xe2\\x80\n");
	CHECK_TEXT(line_for("é", "100%s 日本 🪿"), "é: 100%s 日本 🪿\n");
}

TEST(a_long_line_is_cut_and_marked)
{
	static char text[10000];

	for (const char *filler = "x\x01"; *filler; filler++) {
		const char *line;

		memset(text, *filler, sizeof(text) - 1);
		line = line_for(text, text);
		REQUIRE(strlen(line) > 1000 && strlen(line) < PIPE_BUF);
		CHECK_TEXT(line + strlen(line) - 4, "...\n");
	}
}

static void *flood(void *log)
{
	for (int i = 0; i < FLOOD_LINES; i++)
		log_write(log, BRANT_INFO, "flood", "%d", i);
	return NULL;
}

/* Nobody reads the pipe until every caller has returned. */
static void flood_a_blocked_pipe(int pipe_flags)
{
	pthread_t threads[FLOODERS];
	long written = 0;
	long dropped = 0;
	char line[256];
	struct log *log;
	FILE *reader;
	int ends[2];

	REQUIRE(pipe(ends) == 0 && fcntl(ends[1], F_SETFL, pipe_flags) == 0);
	log = open_on(ends[1], false);
	for (int i = 0; i < FLOODERS; i++)
		REQUIRE(pthread_create(&threads[i], NULL, flood, log) == 0);
	for (int i = 0; i < FLOODERS; i++)
		pthread_join(threads[i], NULL);

	reader = fdopen(ends[0], "r");
	while (written + dropped < FLOODERS * FLOOD_LINES && fgets(line, sizeof(line), reader)) {
		const char *notice = strstr(line, " log: ");

		if (notice)
			dropped += strtol(notice + strlen(" log: "), NULL, 10);
		else
			written++;
	}
	CU_ASSERT(written > 0 && dropped > 0);
	CHECK_EQUAL(written + dropped, FLOODERS * FLOOD_LINES);
	log_close(log);
	close(ends[1]);
	CHECK_EQUAL(fgetc(reader), EOF);
	fclose(reader);
}

TEST(a_blocked_output_stalls_no_caller_and_every_line_is_accounted_for)
{
	flood_a_blocked_pipe(0);
	flood_a_blocked_pipe(O_NONBLOCK);
}

TEST(closing_gives_up_on_an_output_that_stays_blocked)
{
	struct log *log;
	int ends[2];

	REQUIRE(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, PIPE_BUF) > 0);
	log = open_on(ends[1], false);
	flood(log);
	log_close(log);
	/* The writer now gets EPIPE, and its SIGPIPE must not end the process. */
	CHECK_EQUAL(close(ends[0]), 0);
	usleep(20000);
}
