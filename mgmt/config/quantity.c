#include "mgmt/config/quantity.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <brant/base.h>

#include "dataplane/util.h"

#define DECIMALS_MAX 6

struct unit {
	const char *name;
	uint64_t factor;
};

/* Formatting takes the first unit that divides the value, so those after 1 are only read. */
static const struct unit count_units[] = { { "", 1 }, { 0 } };
static const struct unit size_units[] = {
	{ "TiB", MIB(1) << 20 },
	{ "GiB", MIB(1024) },
	{ "MiB", MIB(1) },
	{ "KiB", KIB(1) },
	{ "", 1 },
	{ "B", 1 },
	{ "T", MIB(1) << 20 },
	{ "G", MIB(1024) },
	{ "M", MIB(1) },
	{ "K", KIB(1) },
	{ "TB", 1000000000000 },
	{ "GB", 1000000000 },
	{ "MB", 1000000 },
	{ "KB", 1000 },
	{ 0 },
};
static const struct unit duration_units[] = {
	{ "h", BRANT_SECONDS(3600) }, { "min", BRANT_SECONDS(60) },
	{ "s", BRANT_SECONDS(1) },    { "ms", BRANT_MS(1) },
	{ "us", BRANT_US(1) },        { "ns", 1 },
	{ "m", BRANT_SECONDS(60) },   { 0 },
};

static const struct {
	const struct unit *units;
	const char *advice;
} quantities[] = {
	[QUANTITY_COUNT] = { count_units, "write a whole number, in digits alone" },
	[QUANTITY_SIZE] = { size_units, "write a size, such as 1500, 64KiB, 16MiB or 1.5GiB" },
	[QUANTITY_DURATION] = { duration_units,
				"write a duration with its unit, such as 250ms, 1.5s or 2min" },
};

static const struct unit *find_unit(enum quantity quantity, const char *name)
{
	for (const struct unit *unit = quantities[quantity].units; unit->name; unit++)
		if (!strcasecmp(unit->name, name))
			return unit;
	return NULL;
}

/* strtod() would follow the embedding program's locale. */
int quantity_parse(enum quantity quantity, const char *text, uint64_t *value)
{
	uint64_t whole, fraction = 0, scale = 1;
	const struct unit *unit;
	unsigned decimals = 0;
	char *rest;

	if (!isdigit((unsigned char)*text))
		return -EINVAL;
	whole = strtoull(text, &rest, 10);
	if (*rest == '.')
		for (rest++; isdigit((unsigned char)*rest) && decimals < DECIMALS_MAX; decimals++) {
			fraction = fraction * 10 + (unsigned)(*rest++ - '0');
			scale *= 10;
		}
	unit = find_unit(quantity, rest + strspn(rest, " \t"));
	/* "1.500" with no unit may mean 1500, so do not guess. */
	if (!unit || (decimals && unit->factor == 1))
		return -EINVAL;
	if (whole >= UINT64_MAX / unit->factor - 1)
		return -ERANGE;
	*value = whole * unit->factor + fraction * unit->factor / scale;
	return 0;
}

const char *quantity_format(enum quantity quantity, uint64_t value, char text[QUANTITY_TEXT_BYTES])
{
	const struct unit *unit = quantities[quantity].units;

	while (unit->factor > 1 && (!value || value % unit->factor))
		unit++;
	snprintf(text, QUANTITY_TEXT_BYTES, "%" PRIu64 "%s", value / unit->factor, unit->name);
	return text;
}

const char *quantity_advice(enum quantity quantity)
{
	return quantities[quantity].advice;
}
