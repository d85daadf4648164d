/* Reads a config file through inih. */
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

#include <ini.h>

#include "dataplane/error.h"
#include "mgmt/config/config.h"
#include "mgmt/config/keys.h"

#define FILE_MAX_BYTES MIB(1)
#define MAIN_SECTION "node" /* For the keys that need none. */

struct reading {
	brant_config *config;
	const char *path;
	char folder[PATH_MAX];
	const char *rest; /* What inih has not been given yet. */
	unsigned line;
	unsigned set_on_line[CONFIG_KEYS_MAX];
	int rc;
	brant_error cause;
};

/* Counts lines for the messages, and ends them at LF, CRLF or CR. */
static char *next_line(char *line, int capacity, void *argument)
{
	struct reading *reading = argument;
	size_t size = strcspn(reading->rest, "\r\n");

	if (!*reading->rest)
		return NULL;
	snprintf(line, capacity, "%.*s\n", (int)size, reading->rest);
	reading->rest += size;
	reading->rest += *reading->rest == '\r';
	reading->rest += *reading->rest == '\n';
	reading->line++;
	return line;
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

/* The one place that turns a section into a key, and so where other kinds of section branch off. */
static const struct config_key *find_key(const char *section, const char *name, brant_error *error)
{
	char heading[128], word[128], full_name[256];
	const char *prefix;

	snprintf(heading, sizeof(heading), "%s", section);
	snprintf(word, sizeof(word), "%s", name);
	prefix = text_trim(heading);
	name = text_trim(word);
	if (!*prefix || !strcasecmp(prefix, MAIN_SECTION))
		return config_key_find(name, error);
	snprintf(full_name, sizeof(full_name), "%s.%s", prefix, name);
	return config_key_find(full_name, error);
}

static int apply(struct reading *reading, const struct config_key *key, char *value)
{
	unsigned *earlier_line = &reading->set_on_line[key - config_keys];
	char origin[PATH_MAX];
	struct assignment assignment = {
		.key = key,
		.value = bare_value(text_trim(value)),
		.appends = *earlier_line != 0,
		.origin = origin,
		.folder = reading->folder,
	};

	if (!assignment.value)
		return error_set(&reading->cause, -EINVAL,
				 "the quotes of %s are wrong; put one pair round the whole value",
				 key->name);
	if (*earlier_line && key->kind != KEY_LIST)
		return error_set(&reading->cause, -EINVAL,
				 "%s is already set on line %u; remove one of the two", key->name,
				 *earlier_line);
	*earlier_line = reading->line;
	snprintf(origin, sizeof(origin), "%s:%u", reading->path, reading->line);
	return config_assign(reading->config, &assignment, &reading->cause);
}

static int on_pair(void *argument, const char *section, const char *name, const char *value)
{
	struct reading *reading = argument;
	const struct config_key *key = find_key(section, name, &reading->cause);
	char *copy = strdup(value);

	if (!copy)
		reading->rc = error_set(&reading->cause, -ENOMEM, "out of memory");
	else
		reading->rc = key ? apply(reading, key, copy) : -EINVAL;
	free(copy);
	return reading->rc == 0;
}

/* inih's options are globals, which an embedding program may rely on as well. */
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
	if (!failed)
		return 0;
	if (failed < 0)
		return error_set(error, -ENOMEM, "%s: out of memory", reading->path);
	if (reading->rc == 0)
		reading->rc = error_set(&reading->cause, -EINVAL,
					"write 'key = value', '[section]' or '# comment'");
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
	rc = parse(&reading, size, error);
	free(text);
	return rc;
}
