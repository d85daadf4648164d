/* A look at a system's memory budget. */
#ifndef TESTS_SUPPORT_BUDGET_H
#define TESTS_SUPPORT_BUDGET_H

#include "actors/host.h"

static inline size_t used_bytes(const brant_system *system)
{
	return atomic_load(&system->budget.used_bytes);
}

#endif
