#include "actors/trace/match.h"

#include "actors/naming/names.h"

uint32_t trace_slot_of(const struct host *host, brant_ref ref)
{
	return ref.cell && ref.place == host->ctx.self.place &&
			       phase_takes_mail(word_phase(&host->cells, ref.cell))
		       ? slot_of(&host->cells, ref.cell)
		       : SLOT_NONE;
}

/* Where an entity lives is not known until the message gets there. */
static bool is_on_node(const brant_system *system, const struct path *target,
		       const struct path *path)
{
	if (!target->node_size)
		return true;
	if (!path->node_size && path->is_sharded)
		return false;
	return (path->node_size == target->node_size &&
		!memcmp(path->node, target->node, path->node_size)) ||
	       (names_is_local(system, path) && names_is_local(system, target));
}

static bool path_is_target(const struct host *host, const struct parcel *parcel)
{
	const struct path *target = &host->tracer.session->target;
	struct path path;

	return path_parse(parcel->path, parcel->path_size, &path) &&
	       is_on_node(host->system, target, &path) &&
	       path_matches(target->local, target->local_size, path.local, path.local_size);
}

/* Only an actor's own worker can read its path. The others go by the refs that they were given. */
static bool ref_is_target(const struct host *host, brant_ref ref)
{
	const struct trace_session *session = host->tracer.session;
	const struct path *target = &session->target;
	uint32_t slot = trace_slot_of(host, ref);
	char path[BRANT_PATH_MAX];

	if (slot != SLOT_NONE)
		return names_is_local(host->system, target) &&
		       path_matches(target->local, target->local_size, path,
				    names_local_path(host, slot, path));
	for (unsigned i = 0; i < session->ref_count; i++)
		if (brant_ref_equal(session->refs[i], ref))
			return true;
	return false;
}

bool trace_matches(const struct host *host, const struct parcel *parcel)
{
	const struct trace_session *session = host->tracer.session;

	if (parcel->is_signal || (session->type && session->type != parcel->type))
		return false;
	if (session->has_target)
		return parcel->path ? path_is_target(host, parcel)
				    : ref_is_target(host, parcel->to);
	return session->type || parcel->type == BRANT_JSON || parcel->type >= BRANT_FIRST_USER_ID;
}

bool trace_resolve_target(brant_system *system, const struct trace_session *session, brant_ref *ref)
{
	const struct path *target = &session->target;

	return session->has_target && !target->has_wildcard && !target->is_sharded &&
	       names_is_local(system, target) &&
	       names_resolve(system, target, ref) == BRANT_REASON_NONE;
}
