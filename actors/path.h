/* The syntax of names and paths. */
#ifndef ACTORS_PATH_H
#define ACTORS_PATH_H

#include <stdbool.h>
#include <stddef.h>

#define PATH_SCHEME "brant://"

/** A path in two parts, which borrow from its text. */
struct path {
	const char *node;
	size_t node_size; /* 0 if the path names no node. */
	const char *local;
	size_t local_size; /* From the first '/'. */
};

/** Read "/a/b" or "brant://NODE/a/b". @return false if it is neither, or is too long. */
bool path_parse(const char *text, size_t size, struct path *path);

/** Cut the first name off the local part of @p path. @return false if there is none left. */
bool path_next_name(struct path *path, const char **name, size_t *size);

/** Whether a user may give an actor this name. */
bool name_is_legal(const char *name, size_t size);

#endif
