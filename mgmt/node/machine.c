/* The platform of a real node: this machine's threads, sockets and generator. */
#include <stdlib.h>

#include "dataplane/folder.h"
#include "mgmt/node/journal.h"
#include "mgmt/node/management.h"
#include "mgmt/node/network.h"
#include "mgmt/store/member_store.h"

static int machine_start(brant_node *node, brant_error *error)
{
	return management_start(node->management, error);
}

static void machine_stop(brant_node *node)
{
	if (node->management)
		management_stop(node->management);
}

static void machine_close(brant_node *node)
{
	if (node->management)
		management_destroy(node->management);
	member_store_close(node->member_store);
}

static void machine_send(brant_node *node, struct net_address to, const void *data, size_t size)
{
	management_send(node->management, to, data, size);
}

static void machine_wake(brant_node *node)
{
	management_wake(node->management);
}

static void machine_random(brant_node *node, void *bytes, size_t size)
{
	(void)node;
	arc4random_buf(bytes, size);
}

static int machine_recall(brant_node *node, uint64_t address, struct recollection *recollection,
			  brant_error *error)
{
	const brant_config *config = node->config;

	return folder_make(config->data_dir, error)
		       ?: member_store_open(config->data_dir,
					    config->cluster ?: REMOTING_DEFAULT_CLUSTER_NAME,
					    address, recollection, &node->member_store, error);
}

static int machine_remember(brant_node *node, const struct recollection *recollection,
			    brant_error *error)
{
	return member_store_save(node->member_store, recollection, error);
}

static const struct platform machine = {
	.open = management_create,
	.open_link = network_open_link,
	.start = machine_start,
	.stop = machine_stop,
	.close = machine_close,
	.send = machine_send,
	.wake = machine_wake,
	.random = machine_random,
	.recall = machine_recall,
	.remember = machine_remember,
	.journal.open = node_open_store,
};

int brant_node_start(const brant_config *config, brant_node **started, brant_error *error)
{
	return node_start(config, &machine, started, error);
}

int brant_config_check(const brant_config *config, brant_error *error)
{
	return node_rehearse(config, &machine, error);
}
