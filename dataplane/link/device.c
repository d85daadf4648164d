#include "dataplane/link/device.h"

#include <errno.h>
#include <net/if.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <rte_dev.h>
#include <rte_devargs.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "dataplane/link/pci.h"

#define RING_SLOTS 1024
#define AF_PACKET_RING_SLOTS 512
/* Drivers want room for two tags. */
#define FRAME_OVERHEAD_MAX_BYTES (RTE_ETHER_HDR_LEN + 2 * FRAME_TAG_BYTES + RTE_ETHER_CRC_LEN)

/* DPDK's hotplug calls are not safe against each other, and two nodes may share a process. */
static pthread_mutex_t hotplug_lock = PTHREAD_MUTEX_INITIALIZER;

static bool find_port(const char *name, uint16_t *port_id)
{
	struct rte_dev_iterator iterator;

	if (rte_eth_iterator_init(&iterator, name) < 0)
		return false;
	*port_id = rte_eth_iterator_next(&iterator);
	if (*port_id == RTE_MAX_ETHPORTS)
		return false;
	rte_eth_iterator_cleanup(&iterator);
	return true;
}

static int explain_probe(const struct device *device, const char *text, int rc, brant_error *error)
{
	bool is_pci = eal_device_is_pci(text);

	if (is_pci && rc == -ENOTSUP)
		return error_set(
			error, -ENODEV,
			"DPDK has no driver for the PCI device %s; check that it is a NIC, "
			"and run `apt-get install librte-meta-net`" SEE_THE_DOCTOR,
			device->name);
	return error_set(error, -ENODEV,
			 "cannot attach the port %s (%s); check its arguments%s" SEE_THE_DOCTOR,
			 device->name, eal_complaint(rc),
			 is_pci ? ""
				: ", that any interface it names exists, and that this user may "
				  "open raw sockets");
}

static int probe(struct device *device, const char *text, brant_error *error)
{
	struct rte_devargs parsed = { 0 };
	int rc = 0;

	if (rte_devargs_parse(&parsed, text) < 0)
		return error_set(error, -ENODEV,
				 "DPDK has no driver for the port \"%s\"; check the name (such as "
				 "net_memif0, net_af_packet0 or a PCI address), and install the "
				 "driver's librte-net package" SEE_THE_DOCTOR,
				 device->name);
	/* A PCI device is there already if the EAL started with it. */
	if (!find_port(parsed.name, &device->port_id)) {
		eal_forget_complaint();
		rc = rte_dev_probe(text);
		if (rc < 0 || !find_port(parsed.name, &device->port_id))
			rc = explain_probe(device, text, rc < 0 ? rc : -ENODEV, error);
	}
	rte_devargs_reset(&parsed);
	return rc;
}

static int attach(struct device *device, const char *text, struct rte_eth_dev_info *info,
		  brant_error *error)
{
	struct rte_eth_dev_owner owner = { .name = "brant" };
	int rc = probe(device, text, error);

	if (rc < 0)
		return rc;
	if (rte_eth_dev_info_get(device->port_id, info) < 0 ||
	    rte_eth_dev_owner_new(&owner.id) < 0 ||
	    rte_eth_dev_owner_set(device->port_id, &owner) < 0)
		return error_set(error, -EBUSY,
				 "the port %s is in use in this process; give each node its own",
				 device->name);
	device->attached = info->device;
	device->driver = info->driver_name;
	/* A virtual device names the node of whichever thread attached it. */
	device->numa_node = eal_device_is_pci(text) && eal_uses_hugepages()
				    ? rte_eth_dev_socket_id(device->port_id)
				    : SOCKET_ID_ANY;
	return device->memif ? memif_attached(device->memif, device->port_id, error) : 0;
}

static bool is_driven_by(const struct device *device, const char *driver)
{
	return strcmp(device->driver, driver) == 0;
}

static int check_mtu(const struct device *device, const struct rte_eth_dev_info *info,
		     unsigned mtu_bytes, brant_error *error)
{
	unsigned max_bytes =
		MIN(info->max_mtu, info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);

	if (device->memif || mtu_bytes <= max_bytes)
		return 0;
	return error_set(error, -EINVAL,
			 "the port %s carries an MTU of at most %u, not %u; lower remoting.mtu on "
			 "every node",
			 device->name, max_bytes, mtu_bytes);
}

static int choose_queue_pairs(struct device *device, const struct rte_eth_dev_info *info,
			      unsigned wanted, brant_error *error)
{
	unsigned offered = MIN(info->max_rx_queues, info->max_tx_queues);

	/*
	 * The ends of a memif need equally many, though their lcores may differ. The em driver
	 * offers two even for chips that have one.
	 */
	if (device->memif || is_driven_by(device, "net_e1000_em"))
		offered = 1;
	/* The kernel spreads frames over all of these, whether or not they are read. */
	if (is_driven_by(device, "net_af_packet") && offered > wanted)
		return error_set(error, -EINVAL,
				 "the port %s has more queues than the node has lcores; give it "
				 "qpairs=%u at most",
				 device->name, wanted);
	device->queue_pairs = MIN(offered, wanted);
	return 0;
}

static size_t heap_mib(int numa_node)
{
	struct rte_malloc_socket_stats heap = { 0 };

	rte_malloc_get_socket_stats(numa_node, &heap);
	return heap.heap_totalsz_bytes / MIB(1);
}

static int make_pool(struct device *device, unsigned packets, unsigned mtu_bytes,
		     brant_error *error)
{
	unsigned room_bytes =
		RTE_PKTMBUF_HEADROOM + MAX(RTE_MBUF_DEFAULT_DATAROOM,
					   align_up(mtu_bytes + FRAME_OVERHEAD_MAX_BYTES, KIB(1)));
	char name[RTE_MEMPOOL_NAMESIZE];
	size_t pool_mib;

	snprintf(name, sizeof(name), "brant-%u", device->port_id);
	device->pool = rte_pktmbuf_pool_create(name, packets, DEVICE_POOL_CACHE, 0, room_bytes,
					       device->numa_node);
	if (device->pool)
		return 0;
	if (rte_errno != ENOMEM)
		return error_set(error, -ENODEV,
				 "cannot make a packet pool (%s); install DPDK's "
				 "librte-mempool-ring" SEE_THE_DOCTOR,
				 eal_complaint(rte_errno));
	pool_mib = howmany((size_t)packets * (room_bytes + 2 * sizeof(struct rte_mbuf)), MIB(1));
	if (device->numa_node != SOCKET_ID_ANY)
		return error_set(error, -ENOMEM,
				 "the port %s needs about %zu MiB of hugepages on its NUMA node, "
				 "and DPDK has "
				 "%zu MiB there; raise nr_hugepages under "
				 "/sys/devices/system/node/node%d/hugepages" SEE_THE_DOCTOR,
				 device->name, pool_mib, heap_mib(device->numa_node),
				 device->numa_node);
	return error_set(
		error, -ENOMEM,
		"the port %s needs about %zu MiB for %u packets, and DPDK has %zu MiB in all; "
		"raise memory.dpdk, or use fewer lcores or a smaller MTU",
		device->name, pool_mib, packets, (size_t)rte_eal_get_physmem_size() / MIB(1));
}

static int explain_refusal(const struct device *device, const struct device_config *config, int rc,
			   brant_error *error)
{
	return error_set(error, rc,
			 "the port %s does not start with an MTU of %u (%s); check its "
			 "arguments, or lower the MTU",
			 device->name, config->mtu_bytes, eal_complaint(rc));
}

static int set_up_queues(struct device *device, uint16_t receive_slots, uint16_t transmit_slots)
{
	struct rte_eth_dev_info info;
	int rc = rte_eth_dev_info_get(device->port_id, &info);

	/* Otherwise one lcore's full queue stops ixgbe and igb from filling the others. */
	info.default_rxconf.rx_drop_en |= device->queue_pairs > 1;
	for (unsigned i = 0; i < device->queue_pairs && rc == 0; i++) {
		rc = rte_eth_rx_queue_setup(device->port_id, i, receive_slots, device->numa_node,
					    &info.default_rxconf, device->pool);
		if (rc == 0)
			rc = rte_eth_tx_queue_setup(device->port_id, i, transmit_slots,
						    device->numa_node, NULL);
	}
	return rc;
}

/* Two drivers size their rings by their arguments, whatever they are asked for. */
static unsigned real_receive_slots(const struct device *device, unsigned asked)
{
	if (device->memif)
		return memif_ring_slots(device->memif);
	return is_driven_by(device, "net_af_packet") ? AF_PACKET_RING_SLOTS : asked;
}

static struct rte_eth_conf choose_settings(struct device *device,
					   const struct device_config *config,
					   const struct rte_eth_dev_info *info)
{
	/* A memif port carries whatever fits its buffers, but claims to know no jumbo frames. */
	struct rte_eth_conf settings = { .rxmode.mtu = device->memif ? 0 : config->mtu_bytes };

	if (!config->shuns_offloads) {
		settings.rxmode.offloads = info->rx_offload_capa & RTE_ETH_RX_OFFLOAD_UDP_CKSUM;
		settings.txmode.offloads = info->tx_offload_capa & RTE_ETH_TX_OFFLOAD_UDP_CKSUM;
	}
	device->checks_checksums = settings.rxmode.offloads;
	device->writes_checksums = settings.txmode.offloads;
	return settings;
}

static int configure(struct device *device, const struct device_config *config,
		     const struct rte_eth_dev_info *info, brant_error *error)
{
	struct rte_eth_conf settings = choose_settings(device, config, info);
	uint16_t receive_slots = RING_SLOTS, transmit_slots = RING_SLOTS;
	unsigned pairs = device->queue_pairs;
	struct rte_ether_addr mac;
	int rc;

	eal_forget_complaint();
	rc = rte_eth_dev_configure(device->port_id, pairs, pairs, &settings);
	/* This driver does not tell its device of the MTU in the settings. */
	if (rc == 0 && is_driven_by(device, "net_ena"))
		rc = rte_eth_dev_set_mtu(device->port_id, config->mtu_bytes);
	if (rc == 0)
		rc = rte_eth_dev_adjust_nb_rx_tx_desc(device->port_id, &receive_slots,
						      &transmit_slots);
	if (rc < 0)
		return explain_refusal(device, config, rc, error);
	rc = make_pool(device, config->packets_held + pairs * (receive_slots + transmit_slots),
		       config->mtu_bytes, error);
	if (rc < 0)
		return rc;
	rc = set_up_queues(device, receive_slots, transmit_slots);
	if (rc == 0)
		rc = rte_eth_macaddr_get(device->port_id, &mac);
	if (rc == 0 && !device->memif)
		rc = rte_eth_dev_start(device->port_id);
	if (rc != 0)
		return explain_refusal(device, config, rc < 0 ? rc : -EIO, error);
	memcpy(&device->mac, &mac, sizeof(device->mac));
	device->receive_slots = real_receive_slots(device, receive_slots);
	return 0;
}

/* The af_packet driver says that its link is up whatever becomes of the interface. */
static int watch_interface(struct device *device, unsigned index, brant_error *error)
{
	device->interface_index = index;
	device->interface_fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (device->interface_fd < 0)
		return error_set(error, -EIO, "no socket to watch the port %s with: %s",
				 device->name, strerror(errno));
	return 0;
}

static bool interface_is_running(const struct device *device)
{
	struct ifreq request = { .ifr_ifindex = (int)device->interface_index };

	return ioctl(device->interface_fd, SIOCGIFNAME, &request) == 0 &&
	       ioctl(device->interface_fd, SIOCGIFFLAGS, &request) == 0 &&
	       request.ifr_flags & IFF_RUNNING;
}

static int bring_up(struct device *device, const char *text, const struct device_config *config,
		    brant_error *error)
{
	struct rte_eth_dev_info info;
	int rc = attach(device, text, &info, error);

	if (rc == 0)
		rc = check_mtu(device, &info, config->mtu_bytes, error);
	if (rc == 0)
		rc = choose_queue_pairs(device, &info, config->queue_pairs_max, error);
	if (rc == 0 && is_driven_by(device, "net_af_packet"))
		rc = watch_interface(device, info.if_index, error);
	return rc < 0 ? rc : configure(device, config, &info, error);
}

int device_open(struct device *device, const struct device_config *config, brant_error *error)
{
	size_t header_bytes = RTE_ETHER_HDR_LEN + (config->is_tagged ? FRAME_TAG_BYTES : 0);
	const char *text = config->text;
	int rc;

	*device = (struct device){ .interface_fd = -1 };
	snprintf(device->name, sizeof(device->name), "%.*s", (int)strcspn(text, ","), text);
	if (memif_is_named_by(text)) {
		rc = memif_open(text, config->mtu_bytes + header_bytes, config->log, &device->memif,
				error);
		if (rc < 0)
			return rc;
		text = memif_device(device->memif);
	}
	pthread_mutex_lock(&hotplug_lock);
	rc = bring_up(device, text, config, error);
	pthread_mutex_unlock(&hotplug_lock);
	if (rc < 0)
		device_close(device);
	return rc;
}

void device_close(struct device *device)
{
	device_disconnect(device);
	pthread_mutex_lock(&hotplug_lock);
	if (device->attached) {
		rte_eth_dev_stop(device->port_id);
		rte_eth_dev_close(device->port_id);
		rte_dev_remove(device->attached);
	}
	rte_mempool_free(device->pool);
	memif_close(device->memif);
	pthread_mutex_unlock(&hotplug_lock);
	if (device->interface_fd >= 0)
		close(device->interface_fd);
}

bool device_connect(struct device *device, uint64_t now_ns)
{
	return device->memif ? memif_connect(device->memif, now_ns) : device_is_connected(device);
}

bool device_is_connected(const struct device *device)
{
	struct rte_eth_link state;

	if (device->memif)
		return memif_peer_is_there(device->memif);
	if (device->interface_fd >= 0)
		return interface_is_running(device);
	return rte_eth_link_get_nowait(device->port_id, &state) == 0 && state.link_status;
}

void device_disconnect(struct device *device)
{
	if (device->memif)
		memif_hang_up(device->memif);
}
