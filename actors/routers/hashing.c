#include "actors/routers/hashing.h"

#include <stdlib.h>

#include <xxhash.h>

#include "actors/types/registry.h"

/* A routee's share of the keys varies by about one over the root of this. */
#define POINTS_PER_ROUTEE 256

struct ring_point {
	uint64_t position;
	struct routee *routee;
};

static int compare_points(const void *left, const void *right)
{
	const struct ring_point *a = left;
	const struct ring_point *b = right;

	return (a->position > b->position) - (a->position < b->position);
}

void hashing_close(struct host *host, struct hashing *hashing)
{
	pool_free(host_pool(host), hashing->points, hashing->capacity * sizeof(struct ring_point));
}

static bool grow(struct host *host, struct hashing *hashing)
{
	size_t capacity = 2 * hashing->capacity ?: POINTS_PER_ROUTEE;
	struct ring_point *points =
		pool_alloc(host_pool(host), capacity * sizeof(*points), NEED_ORDINARY);

	if (!points)
		return false;
	if (hashing->count)
		memcpy(points, hashing->points, hashing->count * sizeof(*points));
	hashing_close(host, hashing);
	hashing->points = points;
	hashing->capacity = capacity;
	return true;
}

static void merge(struct hashing *hashing, struct ring_point *added, size_t left)
{
	struct ring_point *points = hashing->points;
	size_t old = hashing->count;

	qsort(added, left, sizeof(*added), compare_points);
	while (left) {
		struct ring_point *last = &points[old + left - 1];

		if (old && points[old - 1].position > added[left - 1].position)
			*last = points[--old];
		else
			*last = added[--left];
	}
}

bool hashing_add(struct host *host, struct hashing *hashing, struct routee *routee)
{
	struct ring_point added[POINTS_PER_ROUTEE];

	if (hashing->count == hashing->capacity && !grow(host, hashing))
		return false;
	for (uint64_t i = 0; i < POINTS_PER_ROUTEE; i++) {
		uint64_t words[] = { routee->identity, i };

		added[i] = (struct ring_point){ XXH3_64bits(words, sizeof(words)), routee };
	}
	if (hashing->is_sorted)
		merge(hashing, added, POINTS_PER_ROUTEE);
	else
		memcpy(hashing->points + hashing->count, added, sizeof(added));
	hashing->count += POINTS_PER_ROUTEE;
	return true;
}

void hashing_remove(struct hashing *hashing, const struct routee *routee)
{
	size_t kept = 0;

	for (size_t i = 0; i < hashing->count; i++)
		if (hashing->points[i].routee != routee)
			hashing->points[kept++] = hashing->points[i];
	hashing->count = kept;
}

static struct routee *owner_of(struct hashing *hashing, uint64_t position)
{
	size_t low = 0;
	size_t high = hashing->count;

	if (!hashing->is_sorted) {
		qsort(hashing->points, hashing->count, sizeof(struct ring_point), compare_points);
		hashing->is_sorted = true;
	}
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (hashing->points[middle].position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return hashing->points[low == hashing->count ? 0 : low].routee;
}

static const brant_field *find_field(struct host *host, struct hashing *hashing, const char *name,
				     const brant_msg *msg)
{
	if (!hashing->type || hashing->type->id != msg->type || !hashing->field) {
		const brant_field *field;

		hashing->type = type_by_id(host->system->types, msg->type);
		field = hashing->type ? hashing->type->fields : NULL;
		while (field && field->name && strcmp(field->name, name) != 0)
			field++;
		hashing->field = field && field->name ? field : NULL;
	}
	return hashing->field && brant_type_fits(hashing->type, msg->size) ? hashing->field : NULL;
}

/* Equal numbers and equal texts hash alike, however wide the fields that hold them. */
static uint64_t hash_field(const brant_field *field, const brant_msg *msg)
{
	const char *bytes = (const char *)brant_msg_data(msg) + field->offset;
	bool is_signed = field->kind == BRANT_FIELD_SIGNED;
	size_t size = field->count == BRANT_FIELD_IS_TAIL
			      ? msg->size - field->offset
			      : (size_t)field->element_size * MAX(field->count, 1);
	uint64_t wide;

	if (field->kind == BRANT_FIELD_TEXT)
		return XXH3_64bits(bytes, strnlen(bytes, size));
	if (field->count || !(is_signed || field->kind == BRANT_FIELD_UNSIGNED) || !size ||
	    size > sizeof(wide))
		return XXH3_64bits(bytes, size);
	/* Little-endian, like the wire. */
	wide = is_signed && (signed char)bytes[size - 1] < 0 ? UINT64_MAX : 0;
	memcpy(&wide, bytes, size);
	return XXH3_64bits(&wide, sizeof(wide));
}

struct routee *hashing_choose(struct host *host, struct hashing *hashing,
			      const struct router_settings *settings, const brant_msg *msg)
{
	const char *name = settings_part(settings, settings->hash_field_at);
	const void *key = brant_msg_data(msg);
	size_t size = msg->size;

	if (name) {
		const brant_field *field = find_field(host, hashing, name, msg);

		return field ? owner_of(hashing, hash_field(field, msg)) : NULL;
	}
	if (settings->router.hash_key)
		key = settings->router.hash_key(msg, &size);
	return key ? owner_of(hashing, XXH3_64bits(key, size)) : NULL;
}
