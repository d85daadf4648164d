/* Chooses the CPUs that a node's lcores are pinned to. */
#ifndef DATAPLANE_LINK_CPUS_H
#define DATAPLANE_LINK_CPUS_H

#include <sched.h>

#include <brant/base.h>

#define CPUS_MAX 64

/**
 * A CPU for each lcore, with advisory claims that steer other nodes on the host elsewhere.
 * A claim ends with the process. All zeros is an empty choice.
 */
struct cpu_choice {
	unsigned count;
	unsigned cpus[CPUS_MAX];
	int claim_fds[CPUS_MAX];
};

/**
 * Choose from the calling thread's affinity mask.
 *
 * If @p list is NULL or empty, take @p count different CPUs (0 means 1), least claimed first.
 * Otherwise take the CPUs that it names, such as "0-3,6"; lcores share a CPU that it repeats,
 * and @p count must be 0 or the list's length. It may also name the CPUs of `isolcpus`.
 * @return 0, or -EINVAL and an empty choice.
 */
int cpus_choose(unsigned count, const char *list, struct cpu_choice *choice, brant_error *error);

/** Give up the claims, and leave the choice empty. */
void cpus_release(struct cpu_choice *choice);

/**
 * Read such a list, whose CPUs must be in @p mask, and claim nothing.
 * @return How many CPUs were written to @p cpus, or -EINVAL.
 */
int cpus_read_list(unsigned count, const char *list, const cpu_set_t *mask, unsigned cpus[CPUS_MAX],
		   brant_error *error);

/** Write @p mask as a list. An empty one leaves @p text as it is. @return @p text. */
const char *cpus_format(const cpu_set_t *mask, char *text, size_t size);

#endif
