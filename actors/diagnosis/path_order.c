#include "actors/diagnosis/path_order.h"

#include <stdbool.h>
#include <string.h>

#include "dataplane/util.h"

static bool is_digit(char c, bool is_hex)
{
	return (c >= '0' && c <= '9') || (is_hex && c >= 'a' && c <= 'f');
}

static size_t count_digits(const char *text, size_t size, bool is_hex)
{
	size_t count = 0;

	while (count < size && is_digit(text[count], is_hex))
		count++;
	return count;
}

int name_order(const char *a, size_t a_size, const char *b, size_t b_size)
{
	bool is_made_up = a_size && *a == '$';
	size_t at = 0, a_digits, b_digits;

	if (is_made_up != (b_size && *b == '$'))
		return is_made_up ? 1 : -1;
	while (at < a_size && at < b_size && a[at] == b[at])
		at++;
	if (at == a_size || at == b_size)
		return COMPARE(a_size, b_size);
	a_digits = count_digits(a + at, a_size - at, is_made_up);
	b_digits = count_digits(b + at, b_size - at, is_made_up);
	if (a_digits == b_digits)
		return COMPARE((unsigned char)a[at], (unsigned char)b[at]);
	/* The longer of two numbers is the greater, and a number comes before anything else. */
	if ((a_digits && b_digits) || (at && is_digit(a[at - 1], is_made_up)))
		return COMPARE(a_digits, b_digits);
	return a_digits ? -1 : 1;
}

int path_order(const char *a, const char *b)
{
	while (*a && *b) {
		const char *a_end = strchrnul(++a, '/');
		const char *b_end = strchrnul(++b, '/');
		int order = name_order(a, a_end - a, b, b_end - b);

		if (order)
			return order;
		a = a_end;
		b = b_end;
	}
	return COMPARE(*a, *b);
}
