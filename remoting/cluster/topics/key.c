#include "remoting/cluster/topics/key.h"

#include <errno.h>

#include "dataplane/utf8.h"

int topic_check_name(const char *name, size_t size)
{
	if (size > BRANT_TOPIC_NAME_MAX)
		return -ENAMETOOLONG;
	for (size_t at = 0; at < size;) {
		uint32_t code;
		size_t length = utf8_decode(name + at, size - at, &code);

		if (!length || !code)
			return -EINVAL;
		at += length;
	}
	return size ? 0 : -EINVAL;
}

static void append(struct topic_key *key, char first, const char *text, size_t size)
{
	key->bytes[key->size] = first;
	*(char *)mempcpy(key->bytes + key->size + 1, text, size) = '\0';
	key->size += 1 + size;
}

void topic_key_make(struct topic_key *key, enum topic_kind kind, const char *name, size_t size)
{
	key->size = 0;
	append(key, (char)kind, name, size);
}

void topic_key_add_group(struct topic_key *key, const char *group, size_t size)
{
	append(key, '\0', group, size);
}

size_t topic_path_write(char *path, enum topic_mode mode, const char *name, size_t size)
{
	char *end = mempcpy(path, TOPICS_ROOT, strlen(TOPICS_ROOT));

	if (mode != MODE_TOPIC) {
		*end++ = ':';
		*end++ = (char)mode;
	}
	*end++ = '/';
	end = mempcpy(end, name, size);
	*end = '\0';
	return end - path;
}

bool topic_address_next_group(struct topic_address *address, const char **group, size_t *size)
{
	const char *next;

	if (!address->groups_size)
		return false;
	*group = address->groups + 1;
	next = memchr(*group, GROUP_MARK, address->groups_size - 1);
	*size = next ? (size_t)(next - *group) : address->groups_size - 1;
	address->groups += 1 + *size;
	address->groups_size -= 1 + *size;
	return true;
}

static bool cut_groups(struct topic_address *address)
{
	struct topic_address rest;
	const char *group;
	size_t size;

	address->groups = memchr(address->name, GROUP_MARK, address->name_size);
	if (!address->groups)
		return false;
	address->groups_size = address->name + address->name_size - address->groups;
	address->name_size -= address->groups_size;
	for (rest = *address; topic_address_next_group(&rest, &group, &size);)
		if (topic_check_name(group, size) < 0)
			return false;
	return true;
}

static bool is_lettered_mode(char letter)
{
	static const char modes[] = { MODE_EACH_GROUP,  MODE_ONE_PATH,    MODE_NEAR_PATH,
				      MODE_EVERY_PATH,  MODE_OTHER_PATHS, MODE_TOPIC_HERE,
				      MODE_GROUPS_HERE, MODE_PATH_HERE,   MODE_REGISTRY };

	return memchr(modes, letter, sizeof(modes));
}

bool topic_path_read(const char *path, size_t size, struct topic_address *address)
{
	size_t at = strlen(TOPICS_ROOT);

	*address = (struct topic_address){ .mode = MODE_TOPIC };
	if (path[at] == ':') {
		if (size < at + 3 || !is_lettered_mode(path[at + 1]) || path[at + 2] != '/')
			return false;
		address->mode = (enum topic_mode)path[at + 1];
		at += 2;
	}
	address->name = path + at + 1;
	address->name_size = size - at - 1;
	return (address->mode != MODE_GROUPS_HERE || cut_groups(address)) &&
	       topic_check_name(address->name, address->name_size) == 0;
}
