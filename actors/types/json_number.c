/* Reading JSON numbers exactly, from text with no NUL after it. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/json.h>

#include "actors/types/json_scan.h"
#include "dataplane/util.h"

/* No double, nor any point midway between two, has more significant digits. */
#define DECIDING_DIGITS 768
#define EXPONENT_LIMIT INT64_C(1000000000000000)
#define DIGITS_THAT_ALWAYS_FIT 19
#define EXACT_DOUBLE_DIGITS 15

/** The digits from `first` to `end`, which may have a point among them, times 10^exponent. */
struct decimal {
	bool is_negative;
	const char *first; /* Neither the first digit nor the last is 0. */
	const char *end;
	size_t digit_count;
	int64_t exponent;
};

static const char *skip_digits(const char *at, const char *end)
{
	while (at < end && json_is_digit(*at))
		at++;
	return at;
}

/** From the 'e', if there is one. */
static int64_t read_exponent(const char *at, const char *end)
{
	bool is_negative = end - at > 1 && at[1] == '-';
	int64_t exponent = 0;

	for (; at < end; at++)
		if (json_is_digit(*at) && exponent < EXPONENT_LIMIT)
			exponent = 10 * exponent + (*at - '0');
	return is_negative ? -exponent : exponent;
}

static bool decimal_read(brant_json value, struct decimal *decimal)
{
	const char *first, *point, *end, *text_end;
	int64_t exponent;

	if (!value.size)
		return false;
	text_end = value.text + value.size;
	first = value.text + (*value.text == '-');
	end = point = skip_digits(first, text_end);
	if (point == first)
		return false;
	if (point < text_end && *point == '.')
		end = skip_digits(point + 1, text_end);
	exponent = read_exponent(end, text_end);
	while (first < end && (*first == '0' || *first == '.'))
		first++;
	while (first < end && (end[-1] == '0' || end[-1] == '.'))
		end--;
	*decimal = (struct decimal){
		.is_negative = *value.text == '-',
		.first = first,
		.end = end,
		.digit_count = end - first - (first < point && point < end),
		.exponent = first == end ? 0 : exponent + (point - end) + (end > point),
	};
	return true;
}

/** @return Whether the digits, without the exponent, fit. */
static bool decimal_digits(const struct decimal *decimal, uint64_t *digits)
{
	uint64_t sum = 0;

	for (const char *at = decimal->first; at < decimal->end; at++)
		if (*at != '.' && (__builtin_mul_overflow(sum, 10, &sum) ||
				   __builtin_add_overflow(sum, *at - '0', &sum)))
			return false;
	*digits = sum;
	return true;
}

static bool read_short_natural(brant_json value, uint64_t *natural)
{
	uint64_t sum = 0;

	if (!value.size || value.size > DIGITS_THAT_ALWAYS_FIT)
		return false;
	for (size_t i = 0; i < value.size; i++) {
		if (!json_is_digit(value.text[i]))
			return false;
		sum = 10 * sum + (value.text[i] - '0');
	}
	*natural = sum;
	return true;
}

static bool read_whole(brant_json value, bool *is_negative, uint64_t *magnitude)
{
	struct decimal decimal;

	*is_negative = false;
	if (read_short_natural(value, magnitude))
		return true;
	if (!decimal_read(value, &decimal) || decimal.exponent < 0 ||
	    !decimal_digits(&decimal, magnitude))
		return false;
	for (int64_t i = 0; i < decimal.exponent; i++)
		if (__builtin_mul_overflow(*magnitude, 10, magnitude))
			return false;
	*is_negative = decimal.is_negative && *magnitude;
	return true;
}

bool brant_json_int64(brant_json value, int64_t *result)
{
	uint64_t magnitude;
	bool is_negative;

	if (!read_whole(value, &is_negative, &magnitude) ||
	    magnitude > (uint64_t)INT64_MAX + is_negative)
		return false;
	*result = (int64_t)(is_negative ? -magnitude : magnitude);
	return true;
}

bool brant_json_uint64(brant_json value, uint64_t *result)
{
	uint64_t magnitude;
	bool is_negative;

	if (!read_whole(value, &is_negative, &magnitude) || is_negative)
		return false;
	*result = magnitude;
	return true;
}

/* Written without a point, which strtod() would read by the locale. */
static double round_long_decimal(const struct decimal *decimal)
{
	char text[DECIDING_DIGITS + 32];
	size_t kept = MIN(decimal->digit_count, DECIDING_DIGITS + 1);
	const char *at = decimal->first;

	for (size_t i = 0; i < kept; at++)
		if (*at != '.')
			text[i++] = *at;
	/* It stands for all the rest, which is not zero. */
	if (kept > DECIDING_DIGITS)
		text[DECIDING_DIGITS] = '1';
	snprintf(text + kept, sizeof(text) - kept, "e%" PRId64,
		 decimal->exponent + (int64_t)(decimal->digit_count - kept));
	return strtod(text, NULL);
}

bool brant_json_double(brant_json value, double *result)
{
	static const double exact_powers[] = { 1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
					       1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
					       1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22 };
	struct decimal decimal;
	uint64_t digits;
	double magnitude;

	if (!decimal_read(value, &decimal))
		return false;
	/* One operation on two exact doubles rounds correctly. */
	if (decimal.digit_count > EXACT_DOUBLE_DIGITS ||
	    (size_t)labs(decimal.exponent) >= ARRAY_COUNT(exact_powers) ||
	    !decimal_digits(&decimal, &digits))
		magnitude = round_long_decimal(&decimal);
	else if (decimal.exponent < 0)
		magnitude = (double)digits / exact_powers[-decimal.exponent];
	else
		magnitude = (double)digits * exact_powers[decimal.exponent];
	if (isinf(magnitude))
		return false;
	*result = decimal.is_negative ? -magnitude : magnitude;
	return true;
}
