/* Reads a config file through inih. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include <ini.h>

#include "dataplane/error.h"
#include "mgmt/config/config.h"

#define FILE_MAX_BYTES MIB(1)
#define SYNTAX_ADVICE "write 'key = value', '[section]' or '# comment'"

struct reading {
	brant_config *config;
	const char *path;
	char folder[PATH_MAX];
	const char *rest; /* What inih has not been given yet. */
	unsigned line;
	char section[BRANT_PATH_MAX]; /* Empty for the main one. */
	int rc;
	brant_error cause;
};

/* A path may hold ']' too, so the heading ends at the first that only a comment follows. */
static char *heading_end(char *text)
{
	char *end = strchr(text, ']');

	while (end && !strchr("#;", end[1 + strspn(end + 1, TEXT_BLANKS)]))
		end = strchr(end + 1, ']');
	return end;
}

static int enter_section(struct reading *reading, char *heading)
{
	size_t word_size = strlen(DISPATCHER_PREFIX) - 1;
	char *end = heading_end(heading);
	const char *prefix = "";
	enum section_kind kind;

	if (!end)
		return error_set(&reading->cause, -EINVAL, SYNTAX_ADVICE);
	*end = '\0';
	heading = text_trim(heading + 1);
	if (!strncasecmp(heading, DISPATCHER_PREFIX, word_size) &&
	    strspn(heading + word_size, TEXT_BLANKS)) {
		prefix = DISPATCHER_PREFIX;
		heading = text_trim(heading + word_size);
	} else if (!strcasecmp(heading, MAIN_SECTION)) {
		*heading = '\0';
	}
	if (snprintf(reading->section, sizeof(reading->section), "%s%s", prefix, heading) >=
	    BRANT_PATH_MAX)
		return error_set(&reading->cause, -EINVAL, "keep a section's name under %d bytes",
				 BRANT_PATH_MAX);
	return section_classify(reading->section, &kind, &reading->cause);
}

/* inih cuts a section's name at 49 bytes, so it is shown no headings.
 * This also counts lines for the messages, and ends them at LF, CRLF or CR. */
static char *next_line(char *line, int capacity, void *argument)
{
	struct reading *reading = argument;
	size_t size = strcspn(reading->rest, "\r\n");
	char *text;

	if (!*reading->rest)
		return NULL;
	snprintf(line, capacity, "%.*s", (int)size, reading->rest);
	reading->rest += size;
	reading->rest += *reading->rest == '\r';
	reading->rest += *reading->rest == '\n';
	reading->line++;
	text = text_trim(line);
	if (*text == '[') {
		reading->rc = enter_section(reading, text);
		*line = '\0';
	}
	return reading->rc < 0 ? NULL : line;
}

/* inih knows no quotes, and so would see a comment inside them. @return NULL if they are wrong. */
static char *bare_value(char *value)
{
	char *end;

	if (*value != '"' && *value != '\'') {
		for (end = value; *(end += strcspn(end, "#;")); end++)
			if (end == value || strchr(TEXT_BLANKS, end[-1]))
				break;
		*end = '\0';
		return value;
	}
	end = strchr(value + 1, *value);
	if (!end || !strchr("#;", end[1 + strspn(end + 1, TEXT_BLANKS)]))
		return NULL;
	*end = '\0';
	return value + 1;
}

static int apply(struct reading *reading, char *name, char *value)
{
	char origin[PATH_MAX];
	struct assignment assignment = {
		.section = *reading->section ? reading->section : NULL,
		.name = text_trim(name),
		.value = bare_value(text_trim(value)),
		.origin = origin,
		.folder = reading->folder,
		.line = reading->line,
	};
	int rc;

	if (!assignment.value)
		return error_set(
			&reading->cause, -EINVAL,
			"the quotes of %.200s are wrong; put one pair round the whole value",
			assignment.name);
	snprintf(origin, sizeof(origin), "%s:%u", reading->path, reading->line);
	rc = config_assign(reading->config, assignment, &reading->cause);
	return rc == -ENOENT ? -EINVAL : rc;
}

static int on_pair(void *argument, const char *section, const char *name, const char *value)
{
	struct reading *reading = argument;
	char *own_name = strdup(name);
	char *own_value = strdup(value);

	(void)section;
	if (own_name && own_value)
		reading->rc = apply(reading, own_name, own_value);
	else
		reading->rc = error_set(&reading->cause, -ENOMEM, "out of memory");
	free(own_name);
	free(own_value);
	return reading->rc == 0;
}

/* In Debian's build inih's options are globals, which an embedding program may rely on as well. */
struct ini_options {
	bool allow_multiline;
	bool allow_inline_comments;
	bool stop_on_first_error;
	bool use_stack;
	int max_line;
	int initial_alloc;
};

static struct ini_options swap_ini_options(struct ini_options options)
{
	struct ini_options old = { ini_allow_multiline,
				   ini_allow_inline_comments,
				   ini_stop_on_first_error,
				   ini_use_stack,
				   ini_max_line,
				   ini_initial_alloc };

	ini_allow_multiline = options.allow_multiline;
	ini_allow_inline_comments = options.allow_inline_comments;
	ini_stop_on_first_error = options.stop_on_first_error;
	ini_use_stack = options.use_stack;
	ini_max_line = options.max_line;
	ini_initial_alloc = options.initial_alloc;
	return old;
}

static int parse(struct reading *reading, size_t size, brant_error *error)
{
	static pthread_mutex_t options_lock = PTHREAD_MUTEX_INITIALIZER;
	int line_bytes = (int)size + 4;
	struct ini_options options = {
		.stop_on_first_error = true,
		.max_line = line_bytes,
		.initial_alloc = line_bytes,
	};
	int failed;

	pthread_mutex_lock(&options_lock);
	options = swap_ini_options(options);
	failed = ini_parse_stream(next_line, reading, on_pair, reading);
	swap_ini_options(options);
	pthread_mutex_unlock(&options_lock);
	if (!failed && reading->rc == 0)
		return 0;
	if (failed < 0)
		return error_set(error, -ENOMEM, "%s: out of memory", reading->path);
	if (reading->rc == 0)
		reading->rc = error_set(&reading->cause, -EINVAL, SYNTAX_ADVICE);
	return error_set(error, reading->rc, "%s:%u: %s", reading->path, reading->line,
			 reading->cause.text);
}

int brant_config_read(brant_config *config, const char *path, brant_error *error)
{
	struct reading reading = { .config = config, .path = path };
	const char *slash = strrchr(path, '/');
	char *text;
	int size = text_read_file("config file", path, FILE_MAX_BYTES, &text, error);
	int rc;

	if (size < 0)
		return size;
	snprintf(reading.folder, sizeof(reading.folder), "%.*s",
		 slash ? (int)(slash + 1 - path) : 0, path);
	reading.rest = text;
	if (!strncmp(text, TEXT_BYTE_ORDER_MARK, strlen(TEXT_BYTE_ORDER_MARK)))
		reading.rest += strlen(TEXT_BYTE_ORDER_MARK);
	config_begin_file(config);
	rc = parse(&reading, size, error);
	free(text);
	return rc ?: config_note_source(config, NULL, path, error);
}
