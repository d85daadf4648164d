/* The key file and the data directory. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "mgmt/config/key_file.h"
#include "mgmt/doctor/machine.h"

#define DISK_AMPLE_BYTES MIB(1024)

static bool lies_within(const char *path, const char *folder)
{
	return !strncmp(path, folder, strlen(folder)) && strchr("/", path[strlen(folder)]);
}

/* A path from the config may be relative, or start from a config file beneath the root. */
static const char *place_on_machine(struct exam *exam, const char *path)
{
	char here[PATH_MAX];

	if (*path != '/' && getcwd(here, sizeof(here)))
		path = say(exam, "%s/%s", here, path);
	return lies_within(path, exam->root) ? path + strlen(exam->root) : path;
}

static const char *parent_of(struct exam *exam, const char *path)
{
	return dirname(obstack_copy0(&exam->texts, path, strlen(path)));
}

/* The setting of the service's unit that hides @p path, or NULL. */
static const char *hiding_setting(struct exam *exam, const char *path)
{
	static const char *const hidden[][2] = {
		{ "/home", "ProtectHome" },
		{ "/root", "ProtectHome" },
		{ "/tmp", "PrivateTmp" },
		{ "/var/tmp", "PrivateTmp" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(hidden); i++)
		if (lies_within(path, hidden[i][0]) &&
		    has_word("yes true on 1", account_setting(exam, hidden[i][1], false) ?: "no"))
			return hidden[i][1];
	return NULL;
}

/* @return Whether the check is over, because the user or the caller cannot get to @p path. */
static bool is_out_of_reach(struct exam *exam, const char *check, const char *path)
{
	const char *barrier = account_barrier(exam, path), *setting = hiding_setting(exam, path);

	if (setting) {
		find(exam, check, VERDICT_FAULT, "the unit's %s hides %s", setting, path);
		advise(exam, "Move it, and set %s to its new place.", check);
		return true;
	}
	if (barrier) {
		find(exam, check, VERDICT_FAULT, "%s may not enter %s, on the way to %s",
		     exam->account.name, barrier, path);
		prescribe(exam, "chmod a+x %s", barrier);
		caution(exam,
			"That lets every user through the folder. Moving what is in it does not.");
	} else if (!machine_has(exam, path) && errno == EACCES) {
		find(exam, check, VERDICT_WARNING, "%s is hidden from you", path);
		advise(exam, "Run the doctor as root.");
		return true;
	}
	return barrier != NULL;
}

static void check_key_text(struct exam *exam, const char *path)
{
	struct key_file keys;
	brant_error error;
	int rc = key_file_read(machine_path(exam, path), &keys, &error);

	explicit_bzero(&keys, sizeof(keys));
	if (rc == -EACCES) {
		find(exam, "key_file", VERDICT_WARNING, "%s may read %s, but you may not check it",
		     exam->account.name, path);
		advise(exam, "Run the doctor as root.");
	} else if (rc < 0) {
		find(exam, "key_file", VERDICT_FAULT, "%s", error.text);
	} else if (key_file_is_public(machine_path(exam, path))) {
		find(exam, "key_file", VERDICT_WARNING, "every user can read %s", path);
		prescribe(exam, "chown %s %s", exam->account.name, path);
		prescribe(exam, "chmod 600 %s", path);
	} else {
		find(exam, "key_file", VERDICT_OK, "%s holds a key", path);
	}
}

static void check_key_file(struct exam *exam, const char *path)
{
	const char *user = exam->account.name;
	struct stat status;

	if (is_out_of_reach(exam, "key_file", path))
		return;
	if (!machine_stat(exam, path, &status)) {
		find(exam, "key_file", VERDICT_FAULT, "%s does not exist", path);
		caution(exam, "A new key starts a new cluster. To join one, copy its key there.");
		if (!machine_has(exam, parent_of(exam, path)))
			prescribe(exam, "mkdir -p %s", parent_of(exam, path));
		prescribe(exam, "brantctl keygen %s", path);
		prescribe(exam, "chown %s %s", user, path);
	} else if (!S_ISREG(status.st_mode)) {
		/* Reading a pipe would wait, and take the key from the node. */
		find(exam, "key_file", S_ISDIR(status.st_mode) ? VERDICT_FAULT : VERDICT_WARNING,
		     "%s is not a plain file", path);
		advise(exam, "Set key_file to a file from `brantctl keygen`.");
	} else if (!account_may(exam, path, R_OK)) {
		find(exam, "key_file", VERDICT_FAULT, "%s may not read %s", user, path);
		prescribe(exam, "chown %s %s", user, path);
		prescribe(exam, "chmod 600 %s", path);
	} else {
		check_key_text(exam, path);
	}
}

/* @p path as one word of a unit file. */
static const char *unit_word(struct exam *exam, const char *path)
{
	obstack_1grow(&exam->texts, '"');
	for (const char *at = path; *at; at++)
		obstack_printf(&exam->texts,
			       *at == '%'            ? "%%%c"
			       : strchr("\"\\", *at) ? "\\%c"
						     : "%c",
			       *at == '\n' ? '?' : *at);
	return obstack_copy0(&exam->texts, "\"", 1);
}

static void check_disk(struct exam *exam, const char *path, const struct statfs *disk)
{
	uint64_t free_bytes = (uint64_t)disk->f_bavail * disk->f_bsize;

	if (disk->f_type == TMPFS_MAGIC || disk->f_type == RAMFS_MAGIC) {
		find(exam, "data_dir", VERDICT_WARNING, "%s is in memory, and is lost at a reboot",
		     path);
		advise(exam, "Set data_dir to a folder on a disk.");
		return;
	}
	find(exam, "data_dir", free_bytes < DISK_AMPLE_BYTES ? VERDICT_WARNING : VERDICT_OK,
	     "%s may write to %s, where %s is free", exam->account.name, path,
	     say_size(exam, free_bytes));
	if (free_bytes < DISK_AMPLE_BYTES)
		advise(exam, "Make room: a journal refuses events when its disk is full.");
}

/* The folder that systemd makes for the service, if @p path is in it; or NULL. */
static const char *state_directory_of(struct exam *exam, const char *path)
{
	const char *name = account_setting(exam, "StateDirectory", false);
	const char *folder = name ? say(exam, "/var/lib/%s", name) : NULL;

	return folder && lies_within(path, folder) ? folder : NULL;
}

static void check_sandbox(struct exam *exam, const char *path)
{
	const char *writable = account_setting(exam, "ReadWritePaths", true);
	const char *word = unit_word(exam, path);

	if (!has_word(account_setting(exam, "ProtectSystem", false), "strict") ||
	    state_directory_of(exam, path))
		return;
	for (const char *at = path; strlen(at) > 1; at = parent_of(exam, at))
		if (has_word(writable, at) || has_word(writable, say(exam, "-%s", at)) ||
		    has_word(writable, unit_word(exam, at)))
			return;
	find(exam, "data_dir", VERDICT_FAULT, "the unit's ProtectSystem makes %s read-only", path);
	prescribe(exam, "install -d -m 700 -o %s %s", exam->account.name, path);
	prescribe_unit_setting(exam, "data", say(exam, "ReadWritePaths=%s", word));
}

static void check_data_dir(struct exam *exam, const char *path)
{
	const struct account *account = &exam->account;
	const char *nearest = path; /* The folder itself, or where the node would make it. */
	const char *state = state_directory_of(exam, path);
	bool is_provided = state && !machine_has(exam, state);
	struct statfs disk = { 0 };
	struct stat status = { 0 };

	if (is_out_of_reach(exam, "data_dir", path))
		return;
	while (!machine_stat(exam, nearest, &status) && strlen(nearest) > 1)
		nearest = parent_of(exam, nearest);
	statfs(machine_path(exam, nearest), &disk);
	if (!S_ISDIR(status.st_mode) || disk.f_flags & ST_RDONLY) {
		find(exam, "data_dir", VERDICT_FAULT, "%s is %s", nearest,
		     S_ISDIR(status.st_mode) ? "on a read-only file system" : "not a folder");
		advise(exam, "Set data_dir to another place.");
	} else if (is_provided || account_may(exam, nearest, W_OK | X_OK)) {
		check_disk(exam, path, &disk);
	} else {
		find(exam, "data_dir", VERDICT_FAULT, "%s may not %s %s", account->name,
		     nearest == path ? "write to" : "make", path);
		if (nearest == path)
			caution(exam, "Give the node a folder that holds nothing else.");
		else
			prescribe(exam, "mkdir -p %s", path);
		prescribe(exam, "chown %s %s", account->name, path);
		prescribe(exam, "chmod u+rwx %s", path);
	}
}

void check_files(struct exam *exam)
{
	const brant_config *config = exam->config;

	if (config->key_file) {
		check_key_file(exam, place_on_machine(exam, config->key_file));
	} else if (config->insecure && config_exposure(config)) {
		find(exam, "key_file", VERDICT_WARNING,
		     "there is none, so anyone on the network can send and read messages");
		advise(exam, "Make one with `brantctl keygen FILE`, and set key_file.");
	}
	if (config->data_dir) {
		const char *path = place_on_machine(exam, config->data_dir);

		check_data_dir(exam, path);
		check_sandbox(exam, path);
	}
}
