#include <errno.h>

#include "actors/host.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"

int brant_module_start(brant_ctx *ctx, const brant_module *given, brant_error *error)
{
	struct host *host = host_of(ctx);
	brant_module module;
	int rc;

	if (!host_is_mine(host) || !host_is_outside(host))
		return error_set(error, -EPERM, "only an attached thread can start a module");
	if (given->abi_version != BRANT_ABI_VERSION)
		return error_set(error, -ENOEXEC,
				 "the module was built for ABI version %u, and this is version %u; "
				 "build it again against this Brant",
				 given->abi_version, BRANT_ABI_VERSION);
	if (options_read(&module, sizeof(module), given, given->size) < 0)
		return error_set(error, -ENOEXEC, "module %s needs a newer Brant than %s",
				 given->name, brant_version());
	rc = type_registry_add(host->system->types, module.name, module.messages, error);
	if (rc < 0)
		return rc;
	rc = module.start ? module.start(ctx) : 0;
	if (rc < 0)
		return error_set(error, rc, "module %s failed to start: %s", module.name,
				 rc == -EEXIST ? "an actor's name is taken" : strerror(-rc));
	return 0;
}
