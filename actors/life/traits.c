#include "actors/life/traits.h"

#include "actors/types/registry.h"

static void find_urgent_types(struct host *host, struct traits *traits,
			      const struct deployment *deployment)
{
	for (unsigned i = 0; i < MIN(deployment->urgent_type_count, DEPLOYMENT_URGENT_TYPES_MAX);
	     i++) {
		const brant_message_type *type =
			type_by_name(host->system->types, deployment->urgent_types[i]);

		if (type)
			traits->urgent_types[traits->urgent_count++] = type->id;
		else
			log_write(host->system->config.log, BRANT_WARNING, deployment->path,
				  "'%s' cannot be urgent: no module so far has such a message type",
				  deployment->urgent_types[i]);
	}
}

struct traits *traits_create(struct host *host, const brant_spawn_options *options,
			     const struct deployment *deployment)
{
	bool is_bounded = options->mailbox == BRANT_MAILBOX_BOUNDED ||
			  options->mailbox == BRANT_MAILBOX_BOUNDED_PRIORITY;
	struct traits *traits;

	if (options->arguments_size > SIZE_MAX / 2)
		return NULL;
	traits = pool_alloc(host_pool(host),
			    sizeof(*traits) + options->arguments_size + options->id_size,
			    NEED_ORDINARY);
	if (!traits)
		return NULL;
	*traits = (struct traits){
		.supervision = options->supervision,
		.stash_capacity = options->stash_capacity,
		.has_priorities = options->mailbox >= BRANT_MAILBOX_PRIORITY,
		.arguments_size = options->arguments_size,
		.id_size = options->id_size,
	};
	if (is_bounded)
		traits->mailbox_capacity =
			options->mailbox_capacity ?: TRAITS_DEFAULT_MAILBOX_CAPACITY;
	if (deployment) {
		traits->guarantee = deployment->guarantee;
		find_urgent_types(host, traits, deployment);
	}
	if (options->arguments_size)
		memcpy(traits->arguments, options->arguments, options->arguments_size);
	if (options->id_size)
		memcpy(traits->arguments + options->arguments_size, options->id, options->id_size);
	return traits;
}

void traits_free(struct pool *pool, struct traits *traits)
{
	if (traits)
		pool_free(pool, traits, sizeof(*traits) + traits->arguments_size + traits->id_size);
}

const void *brant_arguments(const brant_ctx *ctx, size_t *size)
{
	const struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	const struct traits *traits = slot == SLOT_NONE ? NULL : cell_traits(&host->cells, slot);

	if (size)
		*size = traits ? traits->arguments_size : 0;
	return traits && traits->arguments_size ? traits->arguments : NULL;
}
