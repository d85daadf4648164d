#include "mgmt/discovery/seed.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "remoting/directory.h"

#define DIGITS "0123456789"
#define LABEL_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"
#define LABEL_MAX 63
#define SERVICE_PREFIX "srv:"

static bool is_number(const char *text)
{
	return *text && !text[strspn(text, DIGITS)];
}

/* A last label of digits is refused, so that a mistyped address is not taken for a name. */
static bool read_name(const char *text, size_t size, char name[SEED_NAME_MAX + 1])
{
	if (!size || size - (text[size - 1] == '.') >= SEED_NAME_MAX)
		return false;
	*(char *)mempcpy(name, text, size) = '\0';
	for (const char *label = name;;) {
		size_t length = strspn(label, LABEL_CHARACTERS);
		const char *end = label + length;

		if (!length || length > LABEL_MAX || (*end && *end != '.'))
			return false;
		if (!*end || !end[1])
			return strspn(label, DIGITS) < length;
		label = end + 1;
	}
}

static const char *read_service(const char *text, struct seed *seed)
{
	seed->kind = SEED_SERVICE;
	if (read_name(text, strlen(text), seed->name))
		return NULL;
	return "after srv: write a DNS name and no port, such as srv:_brant._udp.example.com";
}

const char *seed_parse(const char *text, struct seed *seed)
{
	const char *colon = strchr(text, ':');
	unsigned long port;

	*seed = (struct seed){ 0 };
	/* srv:7470 is a port on the host called srv. */
	if (!strncasecmp(text, SERVICE_PREFIX, strlen(SERVICE_PREFIX)) && !is_number(colon + 1))
		return read_service(text + strlen(SERVICE_PREFIX), seed);
	if (!colon || !is_number(colon + 1))
		return "write IPv4:PORT, NAME:PORT or srv:NAME, such as 10.0.0.1:7470";
	port = strtoul(colon + 1, NULL, 10);
	if (!port || port > UINT16_MAX)
		return "write a port from 1 to 65535";
	if (net_address_parse(text, strlen(text), &seed->address) == 0)
		return address_is_unicast(seed->address) ? NULL
							 : "write the address of a single node";
	*seed = (struct seed){ .kind = SEED_HOST, .address.port = port };
	if (read_name(text, colon - text, seed->name))
		return NULL;
	return "before the port write an IPv4 address or a DNS name, such as "
	       "brant.example.com:7470";
}

const char *seed_check(const char *text)
{
	struct seed seed;

	return seed_parse(text, &seed);
}
