/* Whom the node would run as: the service, another user, or whoever asks. */
#ifndef MGMT_DOCTOR_ACCOUNT_H
#define MGMT_DOCTOR_ACCOUNT_H

#include <sched.h>
#include <sys/types.h>

#include <brant/base.h>

#define UNLIMITED UINT64_MAX
#define ACCOUNT_GROUPS_MAX 256

struct exam;

struct account {
	const char *name;
	uid_t uid;
	gid_t groups[ACCOUNT_GROUPS_MAX];
	int group_count;
	bool is_caller;
	const char *unit;      /* The service's, with its drop-ins. NULL for any other account. */
	uint64_t capabilities; /* A bit for each. */
	uint64_t memlock_bytes;
	uint64_t open_files;
	cpu_set_t cpus; /* Empty if unknown. */
};

/**
 * Fill the exam's account for @p user. Without one it is the service's if @p is_service_config and
 * the unit is installed, or else the caller's. @return 0, or -ENOENT if there is no such user.
 */
int account_find(struct exam *exam, const char *user, bool is_service_config, brant_error *error);

/** The unit's last value for @p key, or for a list all since an empty one. NULL if unset. */
const char *account_setting(struct exam *exam, const char *key, bool is_list);
/** The online CPUs that a process of it starts with. */
cpu_set_t account_affinity(struct exam *exam);
bool account_is_capable(const struct account *account, unsigned capability);
/** Whether it has all of @p rights (R_OK, W_OK, X_OK) to @p path, whatever the folders above. */
bool account_may(struct exam *exam, const char *path, int rights);
/** The first folder above @p path that it may not pass through, or NULL. */
const char *account_barrier(struct exam *exam, const char *path);

/** The commands that add @p lines, such as "LimitNOFILE=4096", to the unit in a file for @p topic.
 */
void prescribe_unit_setting(struct exam *exam, const char *topic, const char *lines);
/** The remedy for a lack of the capabilities @p names. A service needs @p lines as well. */
void prescribe_capabilities(struct exam *exam, const char *topic, const char *names,
			    const char *lines);

#endif
