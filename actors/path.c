#include "actors/path.h"

#include <string.h>

#include <brant/actor.h>

static bool is_name_character(unsigned char c)
{
	return c > ' ' && c != 0x7f && c != '/' && c != '*' && c != '?' && c != '#';
}

/* Also true of the names that Brant makes up. */
static bool name_is_well_formed(const char *name, size_t size)
{
	if (size == 0 || size > BRANT_NAME_MAX || (size <= 2 && strncmp(name, "..", size) == 0))
		return false;
	for (size_t i = 0; i < size; i++)
		if (!is_name_character(name[i]))
			return false;
	return true;
}

bool name_is_legal(const char *name, size_t size)
{
	return name_is_well_formed(name, size) && name[0] != '$';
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
		if (!name_is_well_formed(path->node, path->node_size))
			return false;
	}
	if (path->local[0] != '/')
		return false;
	for (rest = *path; path_next_name(&rest, &name, &name_size);)
		if (!name_is_well_formed(name, name_size))
			return false;
	return true;
}
