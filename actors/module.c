#include "actors/module.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/host.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"

#define SETTING_NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

/* One that failed to start stays, since it may have left actors that use its state. */
struct extension {
	brant_module module;
	void *state;
	void *first_state; /* As it was before the first start. */
	struct extension *older;
	struct extension *stops_next; /* Under the system's lock, like the rest. */
	bool has_failed;
	bool has_started; /* Once, so it starts in each later incarnation too. */
	bool is_dormant;  /* It has yet to in this one. */
};

static size_t field_bytes(brant_setting_kind kind)
{
	static const size_t bytes[] = {
		[BRANT_SETTING_TEXT] = sizeof(char *),
		[BRANT_SETTING_PATH] = sizeof(char *),
		[BRANT_SETTING_LIST] = sizeof(brant_texts),
		[BRANT_SETTING_COUNT] = sizeof(uint64_t),
		[BRANT_SETTING_SIZE] = sizeof(uint64_t),
		[BRANT_SETTING_DURATION] = sizeof(uint64_t),
		[BRANT_SETTING_SWITCH] = sizeof(bool),
		[BRANT_SETTING_CHOICE] = sizeof(unsigned),
	};

	return kind < ARRAY_COUNT(bytes) ? bytes[kind] : 0;
}

static const char *setting_fault(const brant_module *module, const brant_setting *setting)
{
	size_t words = 0;

	if (!field_bytes(setting->kind))
		return "is of a kind that needs a newer Brant";
	if (setting->offset + field_bytes(setting->kind) > module->state_size)
		return "lies outside the state; set the module's state_size";
	if (!*setting->name || setting->name[strspn(setting->name, SETTING_NAME_CHARACTERS)])
		return "needs a name of lower-case letters, digits and '_'";
	for (const brant_setting *other = module->settings; other != setting; other++)
		if (strcmp(other->name, setting->name) == 0)
			return "is declared twice; remove one";
	while (setting->words && setting->words[words])
		words++;
	if (setting->kind == BRANT_SETTING_CHOICE && setting->number >= words)
		return "needs words, and a default among them";
	return NULL;
}

int module_admit(brant_system *system, const brant_module *given, brant_module *module,
		 brant_error *error)
{
	if (given->abi_version != BRANT_ABI_VERSION)
		return error_set(error, -ENOEXEC,
				 "the module was built for ABI version %u, and this is version %u; "
				 "build it again against this Brant",
				 given->abi_version, BRANT_ABI_VERSION);
	/* A later one may set hooks that are reserved here, and that would never run. */
	if (options_read(module, sizeof(*module), given, given->size) < 0 ||
	    module->built_with >= BRANT_VERSION_OF(BRANT_VERSION_MAJOR, BRANT_VERSION_MINOR + 1, 0))
		return error_set(error, -ENOEXEC, "module %s needs a newer Brant than %s",
				 given->name, brant_version());
	for (const brant_setting *at = module->settings; at && at->name; at++)
		if (setting_fault(module, at))
			return error_set(error, -EINVAL, "setting '%s' of module %s %s", at->name,
					 module->name, setting_fault(module, at));
	return type_registry_add(system->types, module->name, module->messages, error);
}

void module_store_setting(void *state, const brant_setting *setting, uint64_t number,
			  const char *text, brant_texts list)
{
	void *field = (char *)state + setting->offset;

	if (setting->kind == BRANT_SETTING_TEXT || setting->kind == BRANT_SETTING_PATH)
		*(const char **)field = text;
	else if (setting->kind == BRANT_SETTING_LIST)
		*(brant_texts *)field = list;
	else if (setting->kind == BRANT_SETTING_SWITCH)
		*(bool *)field = number;
	else if (setting->kind == BRANT_SETTING_CHOICE)
		*(unsigned *)field = number;
	else
		*(uint64_t *)field = number;
}

static struct extension *find(const brant_system *system, const char *name)
{
	/* Pairs with the release store in enlist(). */
	struct extension *at = atomic_load_explicit(&system->extensions, memory_order_acquire);

	while (at && strcmp(at->module.name, name) != 0)
		at = at->older;
	return at;
}

void *brant_module_state(const brant_ctx *ctx, const char *name)
{
	const struct extension *extension = name ? find(host_of(ctx)->system, name) : NULL;

	return extension ? extension->state : NULL;
}

static int make_state(const struct system_config *config, struct extension *extension,
		      brant_error *error)
{
	const brant_module *module = &extension->module;
	int rc = 0;

	if (module->state_size) {
		extension->first_state = malloc(module->state_size);
		if (!extension->first_state ||
		    posix_memalign(&extension->state, CACHE_LINE_BYTES, module->state_size) != 0)
			return error_set(error, -ENOMEM, "no memory for the state of module %s",
					 module->name);
		memset(extension->state, 0, module->state_size);
		for (const brant_setting *at = module->settings; at && at->name; at++)
			module_store_setting(extension->state, at, at->number, at->text,
					     (brant_texts){ 0 });
	}
	if (config->configure_module)
		rc = config->configure_module(config->owner, module, extension->state, error);
	if (rc == 0 && module->state_size)
		memcpy(extension->first_state, extension->state, module->state_size);
	return rc;
}

/* Under the system's lock. */
static int enlist(brant_system *system, struct extension *extension, brant_error *error)
{
	const char *name = extension->module.name;
	const struct extension *namesake = find(system, name);

	if (atomic_load(&system->stopping_guardian) != SLOT_NONE)
		return error_set(error, -ESHUTDOWN, "module %s cannot start: the node is stopping",
				 name);
	if (namesake && !namesake->has_failed)
		return error_set(error, -EEXIST, "a module named '%s' has already started", name);
	extension->older = atomic_load_explicit(&system->extensions, memory_order_relaxed);
	atomic_store_explicit(&system->extensions, extension, memory_order_release);
	return 0;
}

static int prepare(brant_system *system, const brant_module *given, struct extension *extension,
		   brant_error *error)
{
	int rc = module_admit(system, given, &extension->module, error);

	if (rc == 0)
		rc = make_state(&system->config, extension, error);
	if (rc < 0)
		return rc;
	pthread_mutex_lock(&system->lock);
	rc = enlist(system, extension, error);
	pthread_mutex_unlock(&system->lock);
	return rc;
}

/* It is queued once its start has returned, so that a module which it starts outlasts it. */
static int run_start(brant_ctx *ctx, struct extension *extension, brant_error *error)
{
	brant_system *system = host_of(ctx)->system;
	int rc = extension->module.start ? extension->module.start(ctx) : 0;

	pthread_mutex_lock(&system->lock);
	extension->has_started |= rc >= 0;
	extension->has_failed = !extension->has_started;
	if (rc >= 0 && extension->module.stop) {
		extension->stops_next = system->stops_first;
		system->stops_first = extension;
	}
	pthread_mutex_unlock(&system->lock);
	if (rc < 0)
		return error_set(error, rc, "module %s failed to start: %s", extension->module.name,
				 rc == -EEXIST ? "an actor's name is taken" : strerror(-rc));
	return 0;
}

static void extension_free(struct extension *extension)
{
	free(extension->state);
	free(extension->first_state);
	free(extension);
}

static int start_new(brant_ctx *ctx, const brant_module *given, brant_error *error)
{
	struct extension *extension = calloc(1, sizeof(*extension));
	int rc;

	if (!extension)
		return error_set(error, -ENOMEM, "no memory for a module");
	rc = prepare(host_of(ctx)->system, given, extension, error);
	if (rc == 0)
		return run_start(ctx, extension, error);
	extension_free(extension);
	return rc;
}

/* Take the dormant module called @p name, or with NULL the oldest, and give it a fresh state. */
static struct extension *rouse(brant_system *system, const char *name)
{
	struct extension *found = NULL;

	pthread_mutex_lock(&system->lock);
	for (struct extension *at = atomic_load(&system->extensions); at; at = at->older)
		if (at->is_dormant && (!name || strcmp(at->module.name, name) == 0))
			found = at;
	if (found)
		found->is_dormant = false;
	pthread_mutex_unlock(&system->lock);
	if (found && found->state)
		memcpy(found->state, found->first_state, found->module.state_size);
	return found;
}

static int hold_tenure(struct host *host, brant_error *error)
{
	tenure_catch_up(host);
	if (tenure_hold(host))
		return 0;
	return error_set(error, -ESHUTDOWN,
			 "no module can start while the node is between incarnations; try again");
}

int brant_module_start(brant_ctx *ctx, const brant_module *given, brant_error *error)
{
	struct host *host = host_of(ctx);
	struct extension *dormant = NULL;
	int rc;

	if (!host_is_mine(host) || !host_is_outside(host))
		return error_set(error, -EPERM, "only an attached thread can start a module");
	rc = hold_tenure(host, error);
	if (rc < 0)
		return rc;
	/* A module that started another does so again in each incarnation. */
	if (given->abi_version == BRANT_ABI_VERSION && given->name &&
	    atomic_load(&host->system->stopping_guardian) == SLOT_NONE)
		dormant = rouse(host->system, given->name);
	rc = dormant ? run_start(ctx, dormant, error) : start_new(ctx, given, error);
	tenure_release(host);
	return rc;
}

int modules_start_again(brant_ctx *ctx, brant_error *error)
{
	struct host *host = host_of(ctx);
	struct extension *next;
	int rc = hold_tenure(host, error);

	if (rc < 0)
		return rc;
	while (rc == 0 && (next = rouse(host->system, NULL)))
		rc = run_start(ctx, next, error);
	tenure_release(host);
	return rc;
}

bool modules_are_running(brant_system *system)
{
	bool any;

	pthread_mutex_lock(&system->lock);
	any = system->stops_first != NULL;
	pthread_mutex_unlock(&system->lock);
	return any;
}

void modules_stop(brant_ctx *ctx)
{
	brant_system *system = host_of(ctx)->system;
	struct extension *at;

	pthread_mutex_lock(&system->lock);
	at = system->stops_first;
	system->stops_first = NULL;
	for (struct extension *each = atomic_load(&system->extensions); each; each = each->older)
		each->is_dormant = each->has_started;
	pthread_mutex_unlock(&system->lock);
	for (; at; at = at->stops_next)
		at->module.stop(ctx, at->state);
}

void modules_free(brant_system *system)
{
	struct extension *older;

	for (struct extension *at = atomic_load(&system->extensions); at; at = older) {
		older = at->older;
		extension_free(at);
	}
}
