#include "mgmt/config/forms.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "actors/naming/path.h"
#include "actors/system.h"
#include "dataplane/link/port.h"
#include "mgmt/config/text.h"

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

const char *form_check_ip(const char *text)
{
	struct in_addr ip;

	return inet_pton(AF_INET, text, &ip) == 1 ? NULL
						  : "write an IPv4 address, such as 10.0.0.1";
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
	size_t scheme = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_");

	if (strncmp(text, "leveldb:~", strlen("leveldb:~")) == 0)
		return "write the folder in full, since nothing expands ~ there";
	if (scheme && text[scheme] == ':' && strcmp(text, "leveldb:") != 0 &&
	    !continues_after(text, "memory:"))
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

bool form_is_any(const char *text)
{
	(void)text;
	return true;
}

bool form_is_word(const char *text)
{
	return *text && consists_of(text, WORD_CHARACTERS);
}

const char *form_check_node(const char *text)
{
	return strchr(text, ':') ? form_check_address(text) : form_check_name(text);
}

const char *form_check_word(const char *text)
{
	return form_is_word(text) ? NULL
				  : "write each name as the code does, and commas between names";
}

const char *form_check_dispatcher(const char *text)
{
	if (!strcmp(text, BRANT_DEFAULT_DISPATCHER))
		return "that dispatcher has the lcores that no other has, so set the node's lcores";
	if (!strcmp(text, BRANT_PINNED) || !strcmp(text, BRANT_CALLING_THREAD))
		return "that dispatcher is built in and has no settings, so choose another name";
	return *text ? form_check_name(text) : "put the dispatcher's name after the dot";
}

static bool read_lcore(const char **text, unsigned *lcore)
{
	const char *start = *text + strspn(*text, TEXT_BLANKS);
	size_t digits = strspn(start, DIGITS);

	*lcore = strtoul(start, NULL, 10);
	*text = start + digits + strspn(start + digits, TEXT_BLANKS);
	return digits > 0 && digits < 10;
}

bool form_read_range(const char *text, unsigned *first, unsigned *last)
{
	bool is_number = read_lcore(&text, first);

	*last = *first;
	if (is_number && *text == '-') {
		text++;
		is_number = read_lcore(&text, last);
	}
	return is_number && !*text && *first <= *last;
}

const char *form_check_lcore_range(const char *text)
{
	unsigned first, last;

	if (form_read_range(text, &first, &last))
		return NULL;
	return "write lcore numbers, counted from 0, and ranges, such as 1-3,5";
}

const char *form_check_deployed_path(const char *text)
{
	struct path path;
	const char *top;
	size_t size;

	if (!path_parse(text, strlen(text), &path) || path.node_size || path.has_incarnation)
		return "write a path such as /user/a or /user/a/*, with no node, space, '#' or "
		       "'/' at its end";
	if (!path_next_name(&path, &top, &size) || !path.local_size ||
	    !(path_matches(top, size, "user", strlen("user")) ||
	      path_matches(top, size, "system", strlen("system"))))
		return "write a path below /user or /system, such as /user/a";
	return NULL;
}

const char *form_check_routee(const char *text)
{
	struct path path;

	if (path_parse(text, strlen(text), &path) && !path.has_wildcard)
		return NULL;
	return "write paths such as /user/a or brant://NODE/user/a, with no wildcard and with "
	       "commas between";
}
