/* One examination: what is known so far, and the findings. Its texts all last until its end. */
#ifndef MGMT_DOCTOR_EXAM_H
#define MGMT_DOCTOR_EXAM_H

#include <obstack.h>
#include <sched.h>
#include <stdlib.h>

#include <jansson.h>

#include "dataplane/util.h"
#include "mgmt/config/config.h"
#include "mgmt/doctor/account.h"

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

#define NO_NUMA_NODE (-1)

enum verdict {
	VERDICT_OK,
	VERDICT_WARNING, /* The node starts, but is slower or less safe than it could be. */
	VERDICT_FAULT,   /* It does not start. */
	VERDICT_COUNT,
};

/** The PCI device that the config names. */
struct nic {
	const char *address; /* NULL if it names none. */
	const char *folder;  /* In sysfs. NULL if there is no such NIC. */
	unsigned vendor_id;
	unsigned device_id;
	int numa_node;
	bool is_bifurcated; /* DPDK drives it alongside its kernel driver. */
	bool is_isolated;   /* It is, or will be, behind an IOMMU. */
};

struct exam {
	struct obstack texts;
	const char *root; /* Empty for this machine. */
	brant_config *config;
	struct account account;
	struct nic nic;
	unsigned lcores;
	bool uses_hugepages;
	json_t *findings;
	json_t *latest;
	unsigned counts[VERDICT_COUNT];
};

const char *say(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);
/** Add @p item to @p list, which may be NULL, after a comma. */
const char *say_also(struct exam *exam, const char *list, const char *item);
const char *say_size(struct exam *exam, uint64_t bytes);
const char *say_cpus(struct exam *exam, const cpu_set_t *cpus);
/** As JSON, where each byte that is not ASCII becomes '?' if the whole is not UTF-8. */
json_t *exam_json_text(const char *text);

/** Record what the check named @p check has found. The calls below add to that finding. */
void find(struct exam *exam, const char *check, enum verdict verdict, const char *format, ...)
	PRINTF_LIKE(4, 5);
/** What to do that is not a command. */
void advise(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);
/** What the commands would break. */
void caution(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);
/** A shell command. @p format has no conversion but %s, which quotes its text as one word. */
void prescribe(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);
/** The commands that add @p options to the kernel's command line, in a file for @p topic. */
void prescribe_boot_options(struct exam *exam, const char *topic, const char *options);

/* The checks, in the order in which their remedies are to be applied. */
void check_nic(struct exam *exam);
void check_dpdk_drivers(struct exam *exam);
void check_hugepages(struct exam *exam);
void check_memory(struct exam *exam);
void check_cpus(struct exam *exam);
void check_limits(struct exam *exam);
void check_files(struct exam *exam);

#endif
