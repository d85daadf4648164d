/* Checks that need more than one key, or the file system. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <netinet/in.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "dataplane/link/link.h"
#include "mgmt/config/config.h"
#include "mgmt/config/keys.h"

#define MEMIF_DRIVER "net_memif"

/* Describe a fault, after the place where @p key was set. */
#define FAULT(config, key, error, ...) \
	config_blame(config, key, error_set(error, -EINVAL, __VA_ARGS__), error)

struct net_address config_address(const char *text)
{
	struct net_address address = { 0 };

	net_address_parse(text, strlen(text), &address);
	return address;
}

static bool is_loopback(const char *address)
{
	return config_address(address).ip >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

const char *config_exposure(const brant_config *config)
{
	if (config->listen && !is_loopback(config->listen))
		return "listen";
	if (config->port && strncmp(config->port, MEMIF_DRIVER, strlen(MEMIF_DRIVER)) != 0)
		return "port";
	return NULL;
}

static int check_network(const brant_config *config, brant_error *error)
{
	const char *exposure = config_exposure(config);

	if (config->port && !config->port_address)
		return FAULT(config, "port", error,
			     "a DPDK port needs an address; add --port-address IP/PREFIX "
			     "(port_address in a file)");
	if (config->port_address && !config->port)
		return FAULT(
			config, "port_address", error,
			"port_address is for a DPDK port; add --port DPDK-DEVICE, or remove it");
	if (!config->port && (config->port_gateway || config->port_vlan))
		return FAULT(config, config->port_vlan ? "port_vlan" : "port_gateway", error,
			     "a gateway or a VLAN tag is for a DPDK port; add --port DPDK-DEVICE, "
			     "or remove it");
	if (config->port && config->link == KERNEL_LINK_TCP)
		return FAULT(config, "link", error,
			     "a DPDK port speaks only UDP; remove either link or port");
	if (!config->listen && (config->port || config->seeds.count))
		return FAULT(config, config->port ? "port" : "seeds", error,
			     "a node with seeds or a port needs listen = IP:PORT as well");
	for (size_t i = 0; i < config->seeds.count; i++)
		if (is_loopback(config->listen) && !is_loopback(config->seeds.items[i]))
			return FAULT(config, "seeds", error,
				     "the seed %s cannot be reached from %s, which is on loopback; "
				     "listen on an address of the seed's network",
				     config->seeds.items[i], config->listen);
	if (exposure && !config->key_file && !config->insecure)
		return FAULT(config, exposure, error,
			     "%s is off loopback, so the node needs a key; make one with 'brantctl "
			     "keygen FILE' and pass --key-file FILE, or --set insecure=true",
			     strcmp(exposure, "port") ? config->listen : config->port);
	if (config->remoting.silence_ns < 2 * config->remoting.heartbeat_ns)
		return FAULT(config, "remoting.silence_timeout", error,
			     "remoting.silence_timeout must be at least twice remoting.heartbeat; "
			     "raise the first or lower the second");
	return 0;
}

/* @return 0 if @p path is a folder that can be written, or could be made one; or an errno. */
static int folder_problem(const char *path)
{
	char ancestor[PATH_MAX];
	struct stat status;
	char *at = ancestor;

	snprintf(ancestor, sizeof(ancestor), "%s", path);
	while (stat(at, &status) < 0) {
		if (errno != ENOENT || !strcmp(at, "."))
			return errno;
		at = dirname(at);
	}
	if (!S_ISDIR(status.st_mode))
		return ENOTDIR;
	return access(at, W_OK | X_OK) < 0 ? errno : 0;
}

int config_check(const brant_config *config, brant_error *error)
{
	int problem = config->data_dir ? folder_problem(config->data_dir) : 0;

	if (problem)
		return FAULT(
			config, "data_dir", error,
			"cannot use %s as data_dir: %s; name a folder that this user can write",
			config->data_dir, strerror(problem));
	return check_network(config, error);
}
