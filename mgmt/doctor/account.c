#include "mgmt/doctor/account.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "mgmt/config/quantity.h"
#include "mgmt/doctor/machine.h"

#define UNIT "brant.service"
#define DROP_INS "/etc/systemd/system/" UNIT ".d"
/* What systemd gives a service that asks for nothing. */
#define UNIT_DEFAULT_MEMLOCK_BYTES MIB(8)
#define UNIT_DEFAULT_OPEN_FILES 1024

/* The unit and then its drop-ins as one text, or NULL. */
static const char *read_unit(struct exam *exam)
{
	static const char *const folders[] = { "/etc", "/usr/local/lib", "/usr/lib", "/lib" };
	const char *unit = NULL;

	for (size_t i = 0; i < ARRAY_COUNT(folders) && !unit; i++)
		unit = machine_text(exam, say(exam, "%s/systemd/system/" UNIT, folders[i]));
	for (const char *const *at = machine_glob(exam, DROP_INS "/*.conf"); unit && *at; at++)
		unit = say(exam, "%s\n%s", unit, machine_text(exam, *at) ?: "");
	return unit;
}

static const char *unit_value(struct exam *exam, const char *unit, const char *key, bool is_list)
{
	char *rest = obstack_copy0(&exam->texts, unit, strlen(unit));
	const char *value = NULL;

	for (char *line; (line = strsep(&rest, "\r\n"));) {
		if (strcmp(text_trim(strsep(&line, "=")), key) != 0 || !line)
			continue;
		line = text_trim(line);
		if (!*line)
			value = NULL;
		else
			value = is_list && value ? say(exam, "%s %s", value, line) : line;
	}
	return value;
}

const char *account_setting(struct exam *exam, const char *key, bool is_list)
{
	return unit_value(exam, exam->account.unit ?: "", key, is_list);
}

/* @p text is the soft limit, with any hard one after a colon or a blank. */
static uint64_t limit_in(struct exam *exam, const char *text, uint64_t otherwise)
{
	uint64_t value;

	if (!text)
		return otherwise;
	text = say(exam, "%.*s", (int)strcspn(text, ": "), text);
	if (!strcmp(text, "infinity") || !strcmp(text, "unlimited"))
		return UNLIMITED;
	return quantity_parse(QUANTITY_SIZE, text, &value) == 0 ? value : otherwise;
}

static uint64_t capabilities_in(const char *names)
{
	/* clang-format off */
#define BIT_IF_NAMED(capability) ((uint64_t)has_word(names, #capability) << (capability))
	/* clang-format on */
	return BIT_IF_NAMED(CAP_IPC_LOCK) | BIT_IF_NAMED(CAP_NET_ADMIN) |
	       BIT_IF_NAMED(CAP_NET_RAW) | BIT_IF_NAMED(CAP_SYS_ADMIN) |
	       BIT_IF_NAMED(CAP_SYS_RAWIO);
}

static void join_groups(struct exam *exam, const char *names)
{
	struct account *account = &exam->account;
	char *rest = names ? obstack_copy0(&exam->texts, names, strlen(names)) : NULL;

	for (const char *name; (name = strsep(&rest, TEXT_BLANKS));) {
		const struct group *group = getgrnam(name);

		if (group && account->group_count < ACCOUNT_GROUPS_MAX)
			account->groups[account->group_count++] = group->gr_gid;
	}
}

static void take_from_unit(struct exam *exam, const char *unit)
{
	struct account *account = &exam->account;

	account->unit = unit;
	account->capabilities |=
		capabilities_in(unit_value(exam, unit, "AmbientCapabilities", true));
	account->memlock_bytes = limit_in(exam, unit_value(exam, unit, "LimitMEMLOCK", false),
					  UNIT_DEFAULT_MEMLOCK_BYTES);
	account->open_files = limit_in(exam, unit_value(exam, unit, "LimitNOFILE", false),
				       UNIT_DEFAULT_OPEN_FILES);
	account->cpus = cpus_in(unit_value(exam, unit, "CPUAffinity", true));
	join_groups(exam, unit_value(exam, unit, "Group", false));
	join_groups(exam, unit_value(exam, unit, "SupplementaryGroups", true));
}

/* Another user's limits cannot be read, and are most likely the caller's. */
static void take_from_process(struct exam *exam)
{
	const char *held = machine_field(exam, "/proc/self/status", "CapEff:");
	struct account *account = &exam->account;

	if (account->is_caller && held)
		account->capabilities = strtoull(held, NULL, 16);
	account->memlock_bytes = limit_in(
		exam, machine_field(exam, "/proc/self/limits", "Max locked memory"), UNLIMITED);
	account->open_files = limit_in(
		exam, machine_field(exam, "/proc/self/limits", "Max open files"), UNLIMITED);
	account->cpus = cpus_in(machine_field(exam, "/proc/self/status", "Cpus_allowed_list:"));
}

int account_find(struct exam *exam, const char *user, bool is_service_config, brant_error *error)
{
	const char *unit = read_unit(exam);
	const char *unit_user = unit ? unit_value(exam, unit, "User", false) ?: "root" : NULL;
	bool is_service = unit && (user ? !strcmp(user, unit_user) : is_service_config);
	const char *name = is_service ? unit_user : user;
	const struct passwd *entry = name ? getpwnam(name) : getpwuid(geteuid());
	struct account *account = &exam->account;

	if (name && !entry)
		return error_set(error, -ENOENT, "there is no user '%.100s'%s", name,
				 is_service ? ", whom " UNIT " names; add one with useradd --system"
					    : "");
	account->uid = entry ? entry->pw_uid : geteuid();
	account->name = entry ? say(exam, "%s", entry->pw_name) : say(exam, "%u", account->uid);
	account->is_caller = !is_service && account->uid == geteuid();
	account->capabilities = account->uid ? 0 : UINT64_MAX;
	if (entry) {
		account->group_count = ACCOUNT_GROUPS_MAX;
		getgrouplist(account->name, entry->pw_gid, account->groups, &account->group_count);
		account->group_count = MIN(account->group_count, ACCOUNT_GROUPS_MAX);
	}
	if (is_service)
		take_from_unit(exam, unit);
	else
		take_from_process(exam);
	return 0;
}

cpu_set_t account_affinity(struct exam *exam)
{
	cpu_set_t online = machine_cpus(exam, CPU_FOLDER "/online");
	cpu_set_t isolated = machine_cpus(exam, CPU_FOLDER "/isolated"), allowed;

	CPU_AND(&allowed, &exam->account.cpus, &online);
	return CPU_COUNT(&allowed) ? allowed : cpus_without(online, &isolated);
}

bool account_is_capable(const struct account *account, unsigned capability)
{
	return account->capabilities >> capability & 1;
}

bool account_may(struct exam *exam, const char *path, int rights)
{
	const struct account *account = &exam->account;
	struct stat status;
	unsigned shift = 0;

	if (account->is_caller)
		return eaccess(machine_path(exam, path), rights) == 0;
	if (!machine_stat(exam, path, &status))
		return false;
	for (int i = 0; i < account->group_count; i++)
		if (account->groups[i] == status.st_gid)
			shift = 3;
	if (account->uid == status.st_uid)
		shift = 6;
	return !account->uid || (int)(status.st_mode >> shift & rights) == rights;
}

const char *account_barrier(struct exam *exam, const char *path)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		const char *folder = say(exam, "%.*s", (int)(slash - path), path);
		struct stat status;

		if (!machine_stat(exam, folder, &status) || !S_ISDIR(status.st_mode))
			break;
		if (!account_may(exam, folder, X_OK))
			return folder;
	}
	return NULL;
}

void prescribe_unit_setting(struct exam *exam, const char *topic, const char *lines)
{
	const char *file = say(exam, DROP_INS "/zz-%s.conf", topic);
	char *rest = obstack_copy0(&exam->texts, lines, strlen(lines));

	prescribe(exam, "mkdir -p " DROP_INS);
	prescribe(exam, "echo '[Service]' >%s", file);
	for (const char *line; (line = strsep(&rest, "\n")) && *line;)
		prescribe(exam, "echo %s >>%s", line, file);
	prescribe(exam, "systemctl daemon-reload");
}

void prescribe_capabilities(struct exam *exam, const char *topic, const char *names,
			    const char *lines)
{
	if (!exam->account.unit) {
		advise(exam, "Run brantd as root, or as a service with AmbientCapabilities=%s.",
		       names);
		return;
	}
	prescribe_unit_setting(exam, topic,
			       say(exam, "AmbientCapabilities=%s\nCapabilityBoundingSet=%s\n%s",
				   names, names, lines));
}
