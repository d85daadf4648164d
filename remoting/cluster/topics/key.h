/* How an audience is named: in the registry by a key, and on a publication by a path. */
#ifndef REMOTING_CLUSTER_TOPICS_KEY_H
#define REMOTING_CLUSTER_TOPICS_KEY_H

#include <brant/topics.h>

#include "actors/naming/path.h"

/* These are on the wire. */
enum topic_kind {
	TOPIC_KIND_TOPIC = 1,
	TOPIC_KIND_PATH = 2,
};

/** The kind and the name, and for a group a NUL and the group. A NUL follows `size` bytes. */
struct topic_key {
	size_t size;
	char bytes[1 + 2 * (BRANT_TOPIC_NAME_MAX + 1)];
};

/** A publication's path is "/topics/NAME" for the first of these, and else "/topics:M/NAME". */
enum topic_mode {
	MODE_TOPIC = '/',
	MODE_EACH_GROUP = 'g',
	MODE_ONE_PATH = 'o',
	MODE_NEAR_PATH = 'n',
	MODE_EVERY_PATH = 'p',
	MODE_OTHER_PATHS = 'x',

	/* Between nodes: the sender has chosen this one, and nothing goes further. */
	MODE_TOPIC_HERE = 'T',
	MODE_GROUPS_HERE = 'G', /* Each group follows the name, after GROUP_MARK. */
	MODE_PATH_HERE = 'P',
	MODE_REGISTRY = 'R',
};

#define GROUP_MARK '\xff' /* No UTF-8 has it. */
#define TOPIC_PATH_MAX (sizeof(TOPICS_ROOT ":M/") + BRANT_TOPIC_NAME_MAX)

/** A path in its parts, which borrow from it. */
struct topic_address {
	enum topic_mode mode;
	const char *name;
	size_t name_size;
	const char *groups; /* From the first mark on. */
	size_t groups_size;
};

/** @return 0, -EINVAL or -ENAMETOOLONG. */
int topic_check_name(const char *name, size_t size);

/** The sizes are within the limit. */
void topic_key_make(struct topic_key *key, enum topic_kind kind, const char *name, size_t size);
/** An empty group gives the key under which the topic's groups are listed. */
void topic_key_add_group(struct topic_key *key, const char *group, size_t size);

static inline const char *topic_key_name(const char *bytes)
{
	return bytes + 1;
}

/** @return NULL if the key has none. */
static inline const char *topic_key_group(const char *bytes, size_t size)
{
	size_t end = strlen(bytes);

	return end < size ? bytes + end + 1 : NULL;
}

static inline enum topic_kind topic_mode_kind(enum topic_mode mode)
{
	return mode == MODE_TOPIC || mode == MODE_EACH_GROUP || mode == MODE_TOPIC_HERE ||
			       mode == MODE_GROUPS_HERE
		       ? TOPIC_KIND_TOPIC
		       : TOPIC_KIND_PATH;
}

/** The one mode whose path stands for all of a kind, in dams and dead letters. */
static inline enum topic_mode topic_mode_plain(enum topic_mode mode)
{
	return topic_mode_kind(mode) == TOPIC_KIND_TOPIC ? MODE_TOPIC : MODE_EVERY_PATH;
}

/** Write up to TOPIC_PATH_MAX bytes, with a NUL. @return The length. */
size_t topic_path_write(char *path, enum topic_mode mode, const char *name, size_t size);
/** Read a path that path_parse() has found topical. @return false if it is malformed. */
bool topic_path_read(const char *path, size_t size, struct topic_address *address);
/** Cut the first group off @p address. @return false if there is none left. */
bool topic_address_next_group(struct topic_address *address, const char **group, size_t *size);

#endif
