#include "actors/naming/path.h"

#include <stdlib.h>
#include <string.h>

static bool is_wildcard(char c)
{
	return c == '*' || c == '?';
}

static bool has_wildcard(const char *name, size_t size)
{
	return memchr(name, '*', size) || memchr(name, '?', size);
}

/* Also true of patterns, and of the names that Brant makes up. */
static bool name_is_well_formed(const char *name, size_t size)
{
	if (size == 0 || size > BRANT_NAME_MAX || (size <= 2 && strncmp(name, "..", size) == 0))
		return false;
	for (size_t i = 0; i < size; i++)
		if ((unsigned char)name[i] <= ' ' || name[i] == 0x7f || name[i] == '/' ||
		    name[i] == '#')
			return false;
	return true;
}

bool name_is_legal(const char *name, size_t size)
{
	return name_is_well_formed(name, size) && !has_wildcard(name, size) && name[0] != '$';
}

bool path_next_name(struct path *path, const char **name, size_t *size)
{
	const char *slash;

	if (path->local_size == 0)
		return false;
	*name = path->local + 1;
	slash = memchr(*name, '/', path->local_size - 1);
	*size = slash ? (size_t)(slash - *name) : path->local_size - 1;
	path->local += 1 + *size;
	path->local_size -= 1 + *size;
	return true;
}

static bool cut_incarnation(struct path *path)
{
	const char *mark = memchr(path->local, '#', path->local_size);
	char digits[PATH_INCARNATION_MAX] = "";
	size_t count = mark ? (size_t)(path->local + path->local_size - mark) - 1 : 0;

	if (!mark)
		return true;
	if (count == 0 || count >= sizeof(digits))
		return false;
	memcpy(digits, mark + 1, count);
	path->local_size = mark - path->local;
	path->has_incarnation = true;
	path->incarnation = strtoull(digits, NULL, 16);
	return strspn(digits, "0123456789abcdefABCDEF") == count;
}

static bool read_sharded(struct path *path)
{
	const char *type = path->local + strlen(SHARDED_PREFIX);
	const char *end = path->local + path->local_size;
	const char *slash = memchr(type, '/', end - type);

	path->is_sharded = true;
	return name_is_legal(type, (slash ?: end) - type) &&
	       (!slash || (end - slash > 1 && end - slash - 1 <= SHARDED_ID_MAX &&
			   !memchr(slash, '\0', end - slash)));
}

static bool is_topical(const struct path *path)
{
	const size_t size = strlen(TOPICS_ROOT);

	return path->local_size > size + 1 && memcmp(path->local, TOPICS_ROOT, size) == 0 &&
	       (path->local[size] == '/' || path->local[size] == ':');
}

bool path_parse(const char *text, size_t size, struct path *path)
{
	const size_t scheme_size = strlen(PATH_SCHEME);
	struct path rest;
	const char *name;
	size_t name_size;

	*path = (struct path){ .node = text, .local = text, .local_size = size };
	if (size == 0 || size >= BRANT_PATH_MAX)
		return false;
	if (size > scheme_size && memcmp(text, PATH_SCHEME, scheme_size) == 0) {
		path->node = text + scheme_size;
		path->local = memchr(path->node, '/', size - scheme_size);
		if (!path->local)
			return false;
		path->node_size = path->local - path->node;
		path->local_size = text + size - path->local;
		if (!name_is_well_formed(path->node, path->node_size) ||
		    has_wildcard(path->node, path->node_size))
			return false;
	}
	if (path->local_size > strlen(SHARDED_PREFIX) &&
	    memcmp(path->local, SHARDED_PREFIX, strlen(SHARDED_PREFIX)) == 0)
		return read_sharded(path);
	if (is_topical(path)) {
		path->is_topical = path->has_wildcard = true;
		return !memchr(path->local, '\0', path->local_size);
	}
	if (path->local[0] != '/' || !cut_incarnation(path))
		return false;
	if (path->local_size == 1)
		path->local_size = 0;
	for (rest = *path; path_next_name(&rest, &name, &name_size);)
		if (!name_is_well_formed(name, name_size))
			return false;
	path->has_wildcard = has_wildcard(path->local, path->local_size);
	return !(path->has_wildcard && path->has_incarnation);
}

struct path path_literal_start(const struct path *path)
{
	struct path literal = { .local = path->local };

	for (size_t i = 0; i < path->local_size && !is_wildcard(path->local[i]); i++)
		if (path->local[i] == '/')
			literal.local_size = i;
	return literal;
}

/* The offset of the UTF-8 character after the one at @p at. */
static size_t next_character(const char *text, size_t size, size_t at)
{
	while (++at < size && ((unsigned char)text[at] & 0xc0) == 0x80)
		;
	return at;
}

/* Only the last '*' ever needs to take more, so this is at worst the product of the lengths. */
bool path_matches(const char *pattern, size_t pattern_size, const char *text, size_t size)
{
	size_t after_star = 0;
	size_t star_end = 0;
	size_t in_pattern = 0;
	size_t at = 0;

	while (at < size) {
		int wanted = in_pattern < pattern_size ? pattern[in_pattern] : '\0';

		if (wanted == '*') {
			after_star = ++in_pattern;
			star_end = at;
		} else if (wanted == text[at] || (wanted == '?' && text[at] != '/')) {
			at = wanted == '?' ? next_character(text, size, at) : at + 1;
			in_pattern++;
		} else if (after_star && text[star_end] != '/') {
			at = star_end = next_character(text, size, star_end);
			in_pattern = after_star;
		} else {
			return false;
		}
	}
	while (in_pattern < pattern_size && pattern[in_pattern] == '*')
		in_pattern++;
	return in_pattern == pattern_size;
}

bool path_is_relative(const char *text)
{
	return text[0] != '\0' && text[0] != '/' &&
	       strncmp(text, PATH_SCHEME, strlen(PATH_SCHEME)) != 0;
}

size_t path_follow(char path[BRANT_PATH_MAX], const char *relative)
{
	size_t size = strlen(path);
	size_t rest;

	for (;;) {
		size_t dots = strspn(relative, ".");

		if (dots == 0 || dots > 2 || (relative[dots] != '/' && relative[dots] != '\0'))
			break;
		if (dots == 2 && size == 0)
			return 0;
		if (dots == 2)
			size = (char *)memrchr(path, '/', size) - path;
		relative += dots + (relative[dots] == '/');
	}
	rest = strnlen(relative, BRANT_PATH_MAX);
	if (size + 1 + rest >= BRANT_PATH_MAX)
		return 0;
	if (rest || size == 0)
		path[size++] = '/';
	memcpy(path + size, relative, rest + 1);
	return size + rest;
}
