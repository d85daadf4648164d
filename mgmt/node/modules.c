#include "mgmt/node/modules.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "actors/module.h"
#include "dataplane/error.h"
#include "mgmt/config/forms.h"

#define ENTRY_SYMBOL "brant_module_entry"

/* Beside libbrant: where it is installed, and in the build tree. */
static const char *const shipped_folders[] = { "brant", "mgmt/modules" };

static void find_shipped_folder(char folder[PATH_MAX])
{
	char library[PATH_MAX] = "";
	const char *home;
	Dl_info info;

	if (dladdr(shipped_folders, &info))
		snprintf(library, sizeof(library), "%s", info.dli_fname);
	home = dirname(library);
	for (size_t i = ARRAY_COUNT(shipped_folders); i-- > 0;) {
		snprintf(folder, PATH_MAX, "%s/%s", home, shipped_folders[i]);
		if (access(folder, F_OK) == 0)
			return;
	}
}

static int refuse_name(const char *name, const char *folder, brant_error *error)
{
	char pattern[PATH_MAX + sizeof("/*.so")], names[256] = "";
	glob_t found = { 0 };

	snprintf(pattern, sizeof(pattern), "%s/*.so", folder);
	glob(pattern, 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = strrchr(found.gl_pathv[i], '/') + 1;
		size_t used = strlen(names);

		snprintf(names + used, sizeof(names) - used, "%s%.*s", i ? ", " : "",
			 (int)(strlen(file) - strlen(".so")), file);
	}
	globfree(&found);
	return error_set(
		error, -ENOENT,
		"there is no module '%.100s'; name one that ships with Brant (%s), or the path "
		"of a .so file",
		name, *names ? names : "none is installed");
}

static int find_file(const char *name_or_file, char file[PATH_MAX], brant_error *error)
{
	char folder[PATH_MAX], shipped[PATH_MAX];
	int rc;

	/* A full path also keeps dlopen() from searching the system's libraries. */
	if (form_is_module_file(name_or_file)) {
		if (realpath(name_or_file, file))
			return 0;
		rc = -errno;
		return error_set(error, rc, "cannot load the module %.500s: %s", name_or_file,
				 strerror(-rc));
	}
	find_shipped_folder(folder);
	if (snprintf(shipped, PATH_MAX, "%s/%s.so", folder, name_or_file) >= PATH_MAX ||
	    !realpath(shipped, file))
		return refuse_name(name_or_file, folder, error);
	return 0;
}

/* dlopen() would wait for a pipe, and die of SIGBUS on a file whose copying was cut short. */
static int check_file(const char *file, brant_error *error)
{
	int fd = open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	const char *fault = NULL;
	struct stat status;
	ElfW(Ehdr) header;

	if (fd < 0 || fstat(fd, &status) < 0)
		fault = strerror(errno);
	else if (!S_ISREG(status.st_mode))
		fault = "it is not a plain file";
	/* Linkers put the table of sections last. */
	else if (read(fd, &header, sizeof(header)) == sizeof(header) &&
		 !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_ehsize == sizeof(header) &&
		 header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize >
			 (uint64_t)status.st_size)
		fault = "the file ends too soon; copy or build it again";
	if (fd >= 0)
		close(fd);
	return fault ? error_set(error, -ENOEXEC, "cannot load the module %.500s: %s", file, fault)
		     : 0;
}

/*
 * dlopen() answers a path that it has seen with the old code, even if the file has been replaced.
 * So after each failed module from @p file, the path gets one more leading slash.
 */
static void *open_afresh(struct module_set *set, const char *file)
{
	char path[2 * PATH_MAX];
	size_t slashes = 0;

	for (struct loaded_module *at = atomic_load(&set->first); at; at = atomic_load(&at->next))
		if (at->has_failed && !strcmp(at->file, file) && slashes < PATH_MAX)
			path[slashes++] = '/';
	snprintf(path + slashes, PATH_MAX, "%s", file);
	return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

static int check_module(struct module_set *set, const char *file, const brant_module *const *entry,
			brant_error *error)
{
	if (!entry || !*entry)
		return error_set(error, -ENOEXEC,
				 "%s is not a Brant module; define one in it with BRANT_MODULE",
				 file);
	/* Nothing past the version may be read in a module for another ABI. */
	if ((*entry)->abi_version != BRANT_ABI_VERSION || !(*entry)->name)
		return error_set(
			error, -ENOEXEC,
			"the module %s is for ABI version %u, and this is %u; build it again", file,
			(*entry)->abi_version, BRANT_ABI_VERSION);
	for (struct loaded_module *at = atomic_load(&set->first); at; at = atomic_load(&at->next))
		if (!at->has_failed && !strcmp(at->module->name, (*entry)->name))
			return error_set(error, -EEXIST,
					 "cannot load %s: a module named '%s' is already loaded",
					 file, (*entry)->name);
	return 0;
}

static struct loaded_module *append(struct module_set *set, void *handle, const char *file,
				    const brant_module *module)
{
	struct loaded_module *loaded = calloc(1, sizeof(*loaded) + strlen(file) + 1);
	struct loaded_module *_Atomic *end = &set->first;

	if (!loaded)
		return NULL;
	loaded->handle = handle;
	loaded->module = module;
	memcpy(loaded->file, file, strlen(file) + 1);
	while (atomic_load(end))
		end = &atomic_load(end)->next;
	atomic_store(end, loaded);
	return loaded;
}

static int start(struct loaded_module *loaded, brant_system *system, brant_error *error)
{
	brant_ctx *ctx;
	int rc = brant_attach(system, &ctx);

	if (rc < 0)
		return error_set(error, rc, "cannot attach a thread to start the module '%s': %s",
				 loaded->module->name, strerror(-rc));
	rc = brant_module_start(ctx, loaded->module, error);
	brant_detach(ctx);
	atomic_store(&loaded->is_started, rc >= 0);
	return MIN(rc, 0);
}

static int open_file(struct module_set *set, const char *name_or_file,
		     struct loaded_module **loaded, brant_error *error)
{
	const brant_module *const *entry;
	char file[PATH_MAX];
	void *handle;
	int rc = find_file(name_or_file, file, error) ?: check_file(file, error);

	*loaded = NULL;
	if (rc < 0)
		return rc;
	handle = open_afresh(set, file);
	if (!handle)
		return error_set(error, -ENOEXEC, "cannot load the module %s", dlerror());
	entry = dlsym(handle, ENTRY_SYMBOL);
	rc = check_module(set, file, entry, error);
	*loaded = rc < 0 ? NULL : append(set, handle, file, *entry);
	if (*loaded)
		return 0;
	dlclose(handle);
	return rc < 0 ? rc : error_set(error, -ENOMEM, "out of memory for the module %s", file);
}

brant_module modules_describe(const struct loaded_module *loaded)
{
	brant_module module = { 0 };

	memcpy(&module, loaded->module, MIN(loaded->module->size, sizeof(module)));
	return module;
}

int modules_open(struct module_set *set, brant_system *system, const char *name_or_file,
		 brant_module *module, brant_error *error)
{
	struct loaded_module *loaded;
	int rc = open_file(set, name_or_file, &loaded, error);

	return loaded ? module_admit(system, loaded->module, module, error) : rc;
}

int modules_adopt(struct module_set *set, brant_system *system, const brant_module *linked,
		  brant_module *module, brant_error *error)
{
	int rc = module_admit(system, linked, module, error);

	if (rc == 0 && !append(set, NULL, "", linked))
		return error_set(error, -ENOMEM, "out of memory for the module %s", module->name);
	return rc;
}

int modules_start_opened(struct module_set *set, brant_system *system, brant_error *error)
{
	int rc = 0;

	for (struct loaded_module *at = atomic_load(&set->first); at && rc == 0;
	     at = atomic_load(&at->next))
		rc = start(at, system, error);
	return rc;
}

int modules_load(struct module_set *set, brant_system *system, const char *name_or_file,
		 brant_error *error)
{
	struct loaded_module *loaded;
	int rc;

	pthread_mutex_lock(&set->lock);
	rc = open_file(set, name_or_file, &loaded, error);
	if (loaded) {
		rc = start(loaded, system, error);
		loaded->has_failed = rc < 0;
	}
	pthread_mutex_unlock(&set->lock);
	return rc;
}

void modules_unload(struct module_set *set)
{
	struct loaded_module *next;

	for (struct loaded_module *at = atomic_exchange(&set->first, NULL); at; at = next) {
		next = atomic_load(&at->next);
		if (at->handle)
			dlclose(at->handle);
		free(at);
	}
}
