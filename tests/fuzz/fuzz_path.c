/* Paths and wildcard patterns, as a peer may send them. */
#include "actors/naming/path.h"
#include "tests/fuzz/fuzz.h"

static void check_names(struct path path)
{
	size_t total = path.local_size;
	const char *name;
	size_t size;

	while (path_next_name(&path, &name, &size)) {
		FUZZ_CHECK(size > 0 && size <= BRANT_NAME_MAX && !memchr(name, '\0', size));
		total -= 1 + size;
	}
	FUZZ_CHECK(total == 0);
}

static void check_entity(struct path path)
{
	const char *name;
	size_t size;

	FUZZ_CHECK(!path.has_wildcard && !path.has_incarnation &&
		   !memchr(path.local, '\0', path.local_size));
	FUZZ_CHECK(path_next_name(&path, &name, &size) && path_next_name(&path, &name, &size) &&
		   name_is_legal(name, size));
	FUZZ_CHECK(path.local_size != 1 && path.local_size <= 1 + SHARDED_ID_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct fuzz_input text = { data, size };
	struct fuzz_input other = fuzz_take(&text, fuzz_number(&text, 1));
	struct path path;

	if (!path_parse((const char *)text.data, text.size, &path))
		return 0;
	if (path.is_sharded) {
		check_entity(path);
		return 0;
	}
	/* Any text may follow the root. The target `topics` reads it. */
	if (path.is_topical) {
		FUZZ_CHECK(!path.has_incarnation && !memchr(path.local, '\0', path.local_size));
		return 0;
	}
	check_names(path);
	check_names(path_literal_start(&path));
	FUZZ_CHECK(path.has_wildcard ||
		   path_matches(path.local, path.local_size, path.local, path.local_size));
	if (path_matches(path.local, path.local_size, (const char *)other.data, other.size))
		FUZZ_CHECK(path.has_wildcard || (other.size == path.local_size &&
						 !memcmp(other.data, path.local, other.size)));
	return 0;
}
