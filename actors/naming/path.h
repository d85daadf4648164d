/* The syntax of names and paths. */
#ifndef ACTORS_NAMING_PATH_H
#define ACTORS_NAMING_PATH_H

#include <brant/actor.h>

#define PATH_SCHEME "brant://"

/* An actor without a name goes by its worker, slot and generation. */
#define MADE_UP_NAME_FORMAT "$%x-%" PRIx32 "-%" PRIx32

#define SHARDED_PREFIX "/sharded/"
#define SHARDED_ID_MAX 512

#define TOPICS_ROOT "/topics" /* Followed by '/' or ':', and then by any bytes. */

#define PATH_INCARNATION_MAX (sizeof("#ffffffffffffffff") - 1)

/** A path in its parts, which borrow from its text. */
struct path {
	const char *node;
	size_t node_size; /* 0 if the path names no node. */
	const char *local;
	size_t local_size; /* From the first '/' to any '#'. 0 for the root. */
	bool is_sharded;   /* What follows its type is an id, not names. */
	bool is_topical;   /* Under TOPICS_ROOT. It may reach many, so it counts as a wildcard. */
	bool has_wildcard;
	bool has_incarnation;
	uint64_t incarnation;
};

/**
 * Read "/a/b" or "brant://NODE/a/b", with wildcards or with "#INCARNATION".
 * @return false if it is neither, or is too long.
 */
bool path_parse(const char *text, size_t size, struct path *path);

/** The names of @p path that come before its first wildcard. */
struct path path_literal_start(const struct path *path);

/** Whether @p text fits @p pattern, in which '*' is any run and '?' any character, but no '/'. */
bool path_matches(const char *pattern, size_t pattern_size, const char *text, size_t size);

/** Whether @p text would have to be read from some actor's own path. */
bool path_is_relative(const char *text);
/**
 * Follow @p relative from the absolute path in @p path, in place.
 * @return The new length, or 0 if it leads above the root or grows too long.
 */
size_t path_follow(char path[BRANT_PATH_MAX], const char *relative);

/** Cut the first name off the local part of @p path. @return false if there is none left. */
bool path_next_name(struct path *path, const char **name, size_t *size);

/** Whether a user may give an actor this name. */
bool name_is_legal(const char *name, size_t size);

#endif
