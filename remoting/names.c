/* What the operator sees of remoting's states and counters. */
#include "remoting/remoting.h"

const char *peer_state_name(enum peer_state state)
{
	static const char *const names[] = {
		[PEER_CONNECTING] = "connecting",
		[PEER_ACTIVE] = "active",
		[PEER_IDLE] = "idle",
		[PEER_GATED] = "gated",
		[PEER_QUARANTINED] = "quarantined",
	};

	return names[state];
}

#define COUNTER_NAME(id, name, help) name,

const char *remoting_counter_name(enum remoting_counter counter)
{
	static const char *const names[] = { REMOTING_COUNTERS(COUNTER_NAME) };

	return names[counter];
}
