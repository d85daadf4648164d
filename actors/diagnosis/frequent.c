#include "actors/diagnosis/frequent.h"

#include <string.h>

#include "dataplane/util.h"

static size_t first_of_set(uint64_t word, brant_ref other)
{
	const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t hash = ((word * mixer ^ other.place) * mixer ^ other.cell) * mixer;

	return (hash >> (64 - FREQUENT_SET_BITS)) * FREQUENT_WAYS;
}

static bool is_for(const struct frequency *place, uint64_t word, brant_ref other)
{
	return place->word == word && brant_ref_equal(place->other, other);
}

struct frequency *frequent_add(struct frequent *frequent, uint64_t word, brant_ref other,
			       uint64_t count)
{
	struct frequency *set = &frequent->places[first_of_set(word, other)], *weakest = set;

	for (struct frequency *place = set; place < set + FREQUENT_WAYS; place++) {
		if (is_for(place, word, other)) {
			place->count += count;
			place->strength += count;
			return place;
		}
		weakest = place->strength < weakest->strength ? place : weakest;
	}
	if (weakest->strength > count) {
		weakest->strength -= count;
		return NULL;
	}
	*weakest = (struct frequency){ word, other, count, count, 0 };
	return weakest;
}

uint64_t frequent_count(const struct frequent *frequent, uint64_t word, brant_ref other)
{
	const struct frequency *set = &frequent->places[first_of_set(word, other)];

	for (const struct frequency *place = set; place < set + FREQUENT_WAYS; place++)
		if (is_for(place, word, other))
			return place->count;
	return 0;
}

size_t frequent_rank(const struct frequent *frequent, uint64_t word, struct frequency *ranked,
		     size_t most)
{
	size_t count = 0;

	for (size_t i = 0; i < FREQUENT_MAX; i++) {
		const struct frequency *place = &frequent->places[i];
		size_t at = count;

		if (!place->count || (word && place->word != word))
			continue;
		while (at && ranked[at - 1].count < place->count)
			at--;
		if (at == most)
			continue;
		count = MIN(count + 1, most);
		memmove(&ranked[at + 1], &ranked[at], (count - 1 - at) * sizeof(*ranked));
		ranked[at] = *place;
	}
	return count;
}
