#include "mgmt/config/forms.h"

#include <string.h>

#include "actors/system.h"
#include "dataplane/link/port.h"

#define DIGITS "0123456789"
#define WORD_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_-"

static bool consists_of(const char *text, const char *characters)
{
	return !text[strspn(text, characters)];
}

static bool continues_after(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix)) && text[strlen(prefix)];
}

const char *form_check_name(const char *text)
{
	if (strlen(text) <= SYSTEM_NAME_MAX && consists_of(text, WORD_CHARACTERS "."))
		return NULL;
	return "use up to 63 ASCII letters, digits, '-', '_' and '.'";
}

const char *form_check_address(const char *text)
{
	struct net_address address;

	if (net_address_parse(text, strlen(text), &address) < 0 || !address.port)
		return "write an IPv4 address and a port from 1 to 65535, such as 127.0.0.1:7470";
	return NULL;
}

const char *form_check_port_address(const char *text)
{
	struct port_config port;

	if (port_address_parse(text, &port) == 0)
		return NULL;
	return "write an IPv4 address and the length of its prefix, such as 10.0.0.1/24";
}

/* Whether the CPUs exist depends on the machine, so the start checks the rest. */
const char *form_check_cpus(const char *text)
{
	if (!strcmp(text, "none") || consists_of(text, DIGITS ",- \t"))
		return NULL;
	return "write CPU numbers and ranges, such as 2-5,8, or none";
}

const char *form_check_journal(const char *text)
{
	if (!strcmp(text, "memory:") || !strcmp(text, "postgresql://") ||
	    continues_after(text, "leveldb:") || continues_after(text, "postgresql://") ||
	    continues_after(text, "postgres://"))
		return NULL;
	return "write memory:, leveldb:DIR or a postgresql:// URL";
}

bool form_is_module_file(const char *module)
{
	const char *extension = strrchr(module, '.');

	return strchr(module, '/') || (extension && !strcmp(extension, ".so"));
}

const char *form_check_module(const char *text)
{
	if (form_is_module_file(text) || consists_of(text, WORD_CHARACTERS))
		return NULL;
	return "write a module's name, such as echo, or the path of a .so file, with commas "
	       "between";
}
