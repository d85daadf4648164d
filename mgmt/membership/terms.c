/* The settings that members must agree on. A key that only one of two nodes knows is passed over.
 */
#include <stdio.h>

#include "mgmt/membership/state.h"

void terms_write(const struct membership *node, struct entries_block *body)
{
	body->size = strlen(node->terms);
	memcpy(body->bytes, node->terms, body->size);
}

static bool contradicts(const char *terms, const char *line)
{
	size_t key_length = strcspn(line, "=");

	for (const char *own = terms; *own; own += *own == '\n') {
		size_t length = strcspn(own, "\n");

		if (strncmp(own, line, key_length + 1) == 0)
			return length != strlen(line) || memcmp(own, line, length) != 0;
		own += length;
	}
	return false;
}

bool terms_agree(struct membership *node, const struct gossip *gossip)
{
	char theirs[ENTRIES_MAX_BYTES + 1];
	char differing[2 * sizeof(theirs)];
	size_t length = 0;
	char *rest = theirs;

	snprintf(theirs, sizeof(theirs), "%.*s", (int)gossip->body.size, gossip->body.bytes);
	for (const char *line; (line = strsep(&rest, "\n"));)
		if (*line && contradicts(node->terms, line))
			length += sprintf(differing + length, "%s%s", length ? ", " : "", line);
	if (length)
		membership_complain(node, PROBLEM_OTHER_TERMS, gossip->from, differing);
	return !length;
}
