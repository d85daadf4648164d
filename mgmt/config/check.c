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
#include "mgmt/membership/membership.h"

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

bool config_has_named_seeds(const brant_config *config)
{
	for (size_t i = 0; i < config->seeds.count; i++)
		if (!config_address(config->seeds.items[i]).port)
			return true;
	return false;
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

static int check_others(const brant_config *config, const char *key, const struct text_list *others,
			brant_error *error)
{
	if (others->count && !config->listen)
		return FAULT(config, key, error, "a node with %s needs listen = IP:PORT as well",
			     key);
	for (size_t i = 0; i < others->count; i++)
		if (config_address(others->items[i]).port && is_loopback(config->listen) &&
		    !is_loopback(others->items[i]))
			return FAULT(config, key, error,
				     "the %.4s %s cannot be reached from %s, which is on loopback; "
				     "listen on an address of the %.4s's network",
				     key, others->items[i], config->listen, key);
	return 0;
}

static int check_membership(const brant_config *config, brant_error *error)
{
	bool is_static = config->membership.strategy == STRATEGY_STATIC_QUORUM;

	if (config->seeds.count > MEMBERSHIP_SEEDS_MAX)
		return FAULT(config, "seeds", error, "%zu seeds are too many; list at most %d",
			     config->seeds.count, MEMBERSHIP_SEEDS_MAX);
	if (config->advertise && (!config->listen || !config_address(config->advertise).ip))
		return FAULT(config, "advertise", error,
			     "advertise needs listen as well, and an IP that is not 0.0.0.0");
	if (config->membership.strategy == STRATEGY_LEASE && !config->listen)
		return FAULT(
			config, "membership.strategy", error,
			"membership.strategy = lease is for a node that listens; set listen too");
	if (is_static != (config->membership.quorum_size != 0))
		return FAULT(config, is_static ? "membership.strategy" : "membership.quorum_size",
			     error,
			     "membership.quorum_size and membership.strategy = static-quorum go "
			     "together; set both or neither");
	if (!config_has_named_seeds(config) &&
	    config->membership.min_seeds > MAX(config->seeds.count, 1))
		return FAULT(
			config, "membership.min_seeds", error,
			"membership.min_seeds is more than the seeds that are listed; lower it");
	return check_others(config, "seeds", &config->seeds, error)
		       ?: check_others(config, "peers", &config->peers, error);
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
	if (!config->listen && config->port)
		return FAULT(config, "port", error,
			     "a node with a port needs listen = IP:PORT as well");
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
	return check_membership(config, error) ?: check_network(config, error);
}
