#include "actors/naming/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include <xxhash.h>

#include "actors/life/guardian.h"
#include "actors/life/traits.h"
#include "dataplane/table.h"

/* The table's own copy of a name, with its value and its links. */
static size_t table_entry_bytes(size_t name_size)
{
	return 96 + name_size;
}

struct name *name_create(struct pool *pool, brant_ref parent, const char *text, size_t size)
{
	struct name *name = pool_alloc(pool, sizeof(*name) + size, NEED_ORDINARY);

	if (!name)
		return NULL;
	pool_charge(pool, table_entry_bytes(size), NEED_PROMISED);
	*name = (struct name){ .size = size, .parent = parent };
	memcpy(name->text, text, size);
	return name;
}

void name_free(struct pool *pool, struct name *name)
{
	if (!name)
		return;
	pool_refund(pool, table_entry_bytes(name->size));
	pool_free(pool, name, sizeof(*name) + name->size);
}

int name_claim(brant_system *system, const struct name *name, brant_ref actor)
{
	return table_add(system->names, &name->parent, sizeof(name->parent) + name->size, &actor,
			 sizeof(actor));
}

void name_release(brant_system *system, const struct name *name)
{
	table_remove(system->names, &name->parent, sizeof(name->parent) + name->size);
}

struct origin *origin_create(struct host *host, uint32_t parent)
{
	char path[BRANT_PATH_MAX];
	size_t size = names_local_path(host, parent, path);
	struct origin *origin = pool_alloc(host_pool(host), sizeof(*origin) + size, NEED_ORDINARY);

	if (origin) {
		*origin = (struct origin){ .parent = host_ref(host, parent),
					   .parent_path_size = size };
		memcpy(origin->parent_path, path, size);
	}
	return origin;
}

void origin_free(struct pool *pool, struct origin *origin)
{
	if (origin)
		pool_free(pool, origin, sizeof(*origin) + origin->parent_path_size);
}

brant_ref names_public_ref(const struct host *host, uint32_t slot)
{
	return slot < SLOT_FIRST_FREE ? guardian_ref(host->system, slot) : host_ref(host, slot);
}

static bool text_is(const char *text, size_t size, const char *literal)
{
	return size == strlen(literal) && memcmp(text, literal, size) == 0;
}

bool names_is_local(const brant_system *system, const struct path *path)
{
	return !path->node_size || text_is(path->node, path->node_size, system->name) ||
	       text_is(path->node, path->node_size, system->alias);
}

static char *append_hex(char *at, char mark, uint32_t number)
{
	*at++ = mark;
	for (int shift = (31 - __builtin_clz(number | 1)) & ~3; shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[number >> shift & 15];
	return at;
}

/* A listing makes a million of these, for which snprintf() is too slow. */
size_t names_make_up(brant_ref ref, char name[MADE_UP_NAME_MAX + 1])
{
	char *end = append_hex(name, '$', place_worker(ref.place) % HOSTS_MAX);

	end = append_hex(end, '-', (uint32_t)ref.cell >> CELL_SLOT_SHIFT);
	end = append_hex(end, '-', (uint32_t)(ref.cell >> 32));
	*end = '\0';
	return end - name;
}

static bool read_made_up_name(const brant_system *system, const char *name, size_t size,
			      brant_ref *ref)
{
	char text[MADE_UP_NAME_MAX + 1];
	uint32_t generation = 0;
	unsigned worker = 0;
	uint32_t slot = 0;

	snprintf(text, sizeof(text), "%.*s", (int)size, name);
	/* NOLINTNEXTLINE(cert-err34-c): writing the name again checks every digit. */
	sscanf(text, MADE_UP_NAME_FORMAT, &worker, &slot, &generation);
	*ref = (brant_ref){ place_make(system_incarnation(system), worker % HOSTS_MAX),
			    (uint64_t)generation << 32 | (uint32_t)(slot << CELL_SLOT_SHIFT) };
	names_make_up(*ref, text);
	return text_is(name, size, text) && slot >= SLOT_FIRST_FREE;
}

/* Replace `*ref` with its child of that name. Call inside a read section. */
static bool find_child(brant_system *system, const char *name, size_t size, brant_ref *ref)
{
	char key[sizeof(*ref) + BRANT_NAME_MAX];
	const brant_ref *child;

	if (name[0] == '$')
		return read_made_up_name(system, name, size, ref);
	memcpy(key, ref, sizeof(*ref));
	memcpy(key + sizeof(*ref), name, size);
	child = table_find(system->names, key, sizeof(*ref) + size);
	if (child)
		*ref = *child;
	return child != NULL;
}

static bool find_guardian(const brant_system *system, const char *name, size_t size, brant_ref *ref)
{
	for (uint32_t slot = SLOT_USER_GUARDIAN; slot < SLOT_FIRST_FREE; slot++) {
		*ref = guardian_ref(system, slot);
		if (text_is(name, size, guardian_name(slot)))
			return true;
	}
	return false;
}

brant_reason names_resolve(brant_system *system, const struct path *path, brant_ref *ref)
{
	struct path rest = *path;
	bool found = true;
	const char *name;
	size_t size;
	bool entered;

	*ref = guardian_ref(system, SLOT_ROOT_GUARDIAN);
	if (path_next_name(&rest, &name, &size))
		found = find_guardian(system, name, size, ref);
	entered = rcu_enter();
	while (found && path_next_name(&rest, &name, &size))
		found = find_child(system, name, size, ref);
	rcu_leave(entered);
	if (!found)
		return BRANT_REASON_NO_SUCH_PATH;
	return path->has_incarnation && path->incarnation != brant_incarnation(*ref)
		       ? BRANT_REASON_STALE_REF
		       : BRANT_REASON_NONE;
}

uint64_t brant_incarnation(brant_ref actor)
{
	return brant_is_nobody(actor) ? 0 : XXH3_64bits(&actor, sizeof(actor));
}

size_t names_name(const struct host *host, uint32_t slot, char made_up[MADE_UP_NAME_MAX + 1],
		  const char **name)
{
	const struct side *side = cell_at(&host->cells, slot)->side;

	if (slot < SLOT_FIRST_FREE) {
		*name = guardian_name(slot);
		return strlen(*name);
	}
	if (side && side->name) {
		*name = side->name->text;
		return side->name->size;
	}
	*name = made_up;
	return names_make_up(host_ref(host, slot), made_up);
}

static char *prepend(char *start, const char *text, size_t size)
{
	return memcpy(start - size, text, size);
}

static char *prepend_entity(char *start, const struct cell *cell)
{
	brant_bytes id = traits_id(cell->side->traits);

	start = prepend(prepend(start, id.data, id.size), "/", 1);
	start = prepend(start, cell->type->name, strlen(cell->type->name));
	return prepend(start, SHARDED_PREFIX, strlen(SHARDED_PREFIX));
}

size_t names_local_path(const struct host *host, uint32_t slot, char text[BRANT_PATH_MAX])
{
	char *end = text + BRANT_PATH_MAX - 1;
	char *start = end;

	for (; slot != SLOT_NONE; slot = host->cells.kin[slot].parent) {
		const struct side *side = cell_at(&host->cells, slot)->side;
		char made_up[MADE_UP_NAME_MAX + 1];
		const char *name;
		size_t size = names_name(host, slot, made_up, &name);

		if (side && side->traits && side->traits->resident) {
			start = prepend_entity(start, cell_at(&host->cells, slot));
			break;
		}
		start = prepend(start, name, size);
		*--start = '/';
		if (side && side->origin)
			start = prepend(start, side->origin->parent_path,
					side->origin->parent_path_size);
	}
	*end = '\0';
	memmove(text, start, end + 1 - start);
	return end - start;
}

void names_address(const struct host *host, struct parcel *parcel, const char *path,
		   char room[BRANT_PATH_MAX])
{
	size_t size = 0;

	if (path && path_is_relative(path) && host_caller(host) != SLOT_NONE) {
		names_local_path(host, host_caller(host), room);
		size = path_follow(room, path);
	}
	parcel->path = size ? room : path;
	parcel->path_size = parcel->path ? strnlen(parcel->path, BRANT_PATH_MAX) : 0;
}

void names_log_list(const struct host *host, uint32_t slot, brant_log_level level,
		    const char *format, va_list arguments)
{
	struct log *log = host->system->config.log;
	char path[BRANT_PATH_MAX];

	if (!log || !log_wants(log, level))
		return;
	if (slot != SLOT_NONE)
		names_local_path(host, slot, path);
	log_write_list(log, level, slot == SLOT_NONE ? "/" : path, format, arguments);
}

void names_log(const struct host *host, uint32_t slot, brant_log_level level, const char *format,
	       ...)
{
	va_list arguments;

	va_start(arguments, format);
	names_log_list(host, slot, level, format, arguments);
	va_end(arguments);
}

int brant_self_path(const brant_ctx *ctx, char path[BRANT_PATH_MAX])
{
	const struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	char local[BRANT_PATH_MAX];

	path[0] = '\0';
	if (slot == SLOT_NONE)
		return -EPERM;
	names_local_path(host, slot, local);
	return snprintf(path, BRANT_PATH_MAX, PATH_SCHEME "%s%.*s", host->system->name,
			(int)LOCAL_PATH_MAX, local);
}

brant_ref brant_parent(const brant_ctx *ctx)
{
	const struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);

	if (slot < SLOT_FIRST_FREE)
		return BRANT_NOBODY;
	if (host->cells.kin[slot].parent == SLOT_NONE)
		return cell_at(&host->cells, slot)->side->origin->parent;
	return names_public_ref(host, host->cells.kin[slot].parent);
}

int brant_resolve(brant_ctx *ctx, const char *path, brant_ref *ref)
{
	struct host *host = host_of(ctx);
	char room[BRANT_PATH_MAX];
	struct parcel address;
	struct path parsed;
	brant_ref found;

	if (!host_is_mine(host))
		return -EPERM;
	names_address(host, &address, path, room);
	if (!path_parse(address.path, address.path_size, &parsed) || parsed.has_wildcard)
		return -EINVAL;
	if (!names_is_local(host->system, &parsed))
		return -EREMOTE;
	if (names_resolve(host->system, &parsed, &found) != BRANT_REASON_NONE)
		return -ENOENT;
	*ref = found;
	return 0;
}
