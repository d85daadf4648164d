#include "mgmt/config/nearest.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "dataplane/util.h"

#define WORD_MAX 64

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static unsigned edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
	uint8_t cost[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= a_size; i++)
		for (size_t j = 0; j <= b_size; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			cost[i][j] = MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
					 cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
			    same_letter(a[i - 2], b[j - 1]))
				cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
		}
	return cost[a_size][b_size];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t typed_size = strlen(nearest->typed), size = strlen(candidate);
	unsigned distance;

	if (typed_size > WORD_MAX || size > WORD_MAX)
		return;
	distance = edit_distance(nearest->typed, typed_size, candidate, size);
	if (distance > MAX(typed_size, size) / 3 ||
	    (nearest->best && distance >= nearest->distance))
		return;
	nearest->best = candidate;
	nearest->distance = distance;
}
