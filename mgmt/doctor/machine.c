#include "mgmt/doctor/machine.h"

#include <ctype.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FILE_MAX_BYTES MIB(1) /* The rest is not read. */

const char *machine_path(struct exam *exam, const char *path)
{
	return say(exam, "%s%s", exam->root, path);
}

bool machine_stat(struct exam *exam, const char *path, struct stat *status)
{
	return stat(machine_path(exam, path), status) == 0;
}

bool machine_has(struct exam *exam, const char *path)
{
	return machine_stat(exam, path, &(struct stat){ 0 });
}

const char *machine_text(struct exam *exam, const char *path)
{
	int fd = open(machine_path(exam, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	char chunk[BUFSIZ], *text;
	size_t size = 0;

	if (fd < 0)
		return NULL;
	for (ssize_t got; size < FILE_MAX_BYTES && (got = read(fd, chunk, sizeof(chunk))) > 0;
	     size += got)
		obstack_grow(&exam->texts, chunk, got);
	close(fd);
	obstack_1grow(&exam->texts, '\0');
	text = obstack_finish(&exam->texts);
	if (size && text[size - 1] == '\n')
		text[size - 1] = '\0';
	return text;
}

const char *machine_field(struct exam *exam, const char *path, const char *start)
{
	const char *line = machine_text(exam, path);

	while (line && strncmp(line, start, strlen(start)) != 0) {
		line = strchr(line, '\n');
		line = line ? line + 1 : NULL;
	}
	if (!line)
		return NULL;
	line += strlen(start);
	line += strspn(line, TEXT_BLANKS);
	return say(exam, "%.*s", (int)strcspn(line, "\n"), line);
}

const char *machine_link(struct exam *exam, const char *path)
{
	char target[PATH_MAX] = "";

	if (readlink(machine_path(exam, path), target, sizeof(target) - 1) < 0)
		return NULL;
	return say(exam, "%s", basename(target));
}

/* The root's own name is no pattern. */
static const char *escaped_root(struct exam *exam)
{
	for (const char *at = exam->root; *at; at++)
		obstack_printf(&exam->texts, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
	obstack_1grow(&exam->texts, '\0');
	return obstack_finish(&exam->texts);
}

const char *const *machine_glob(struct exam *exam, const char *pattern)
{
	glob_t found = { 0 };
	const char **paths;

	glob(say(exam, "%s%s", escaped_root(exam), pattern), 0, NULL, &found);
	paths = obstack_alloc(&exam->texts, (found.gl_pathc + 1) * sizeof(*paths));
	for (size_t i = 0; i < found.gl_pathc; i++)
		paths[i] = say(exam, "%s", found.gl_pathv[i] + strlen(exam->root));
	paths[found.gl_pathc] = NULL;
	globfree(&found);
	return paths;
}

cpu_set_t machine_cpus(struct exam *exam, const char *path)
{
	return cpus_in(machine_text(exam, path));
}

uint64_t machine_memory_bytes(struct exam *exam, const char *key)
{
	return KIB(number_in(machine_field(exam, "/proc/meminfo", key), 0));
}

uint64_t number_in(const char *text, uint64_t otherwise)
{
	if (!text || !isdigit((unsigned char)*text))
		return otherwise;
	return strtoull(text, NULL, strncmp(text, "0x", 2) ? 10 : 16);
}

cpu_set_t cpus_in(const char *list)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	while (list && isdigit((unsigned char)*list)) {
		char *end;
		unsigned long cpu = strtoul(list, &end, 10), last = cpu;

		end += strspn(end, TEXT_BLANKS);
		if (*end == '-')
			last = strtoul(end + 1, &end, 10);
		for (; cpu <= last && cpu < CPU_SETSIZE; cpu++)
			CPU_SET(cpu, &cpus);
		list = end + strspn(end, "," TEXT_BLANKS);
	}
	return cpus;
}

cpu_set_t cpus_without(cpu_set_t cpus, const cpu_set_t *others)
{
	cpu_set_t common;

	CPU_AND(&common, &cpus, others);
	CPU_XOR(&cpus, &cpus, &common);
	return cpus;
}

bool has_word(const char *text, const char *word)
{
	size_t size = strlen(word);

	for (const char *at = text; at && (at = strstr(at, word)); at++)
		if ((at == text || isblank((unsigned char)at[-1])) && strchr(TEXT_BLANKS, at[size]))
			return true;
	return false;
}
