#include "tests/mgmt/sim/fleet.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "remoting/directory.h"

#define TICK_NS BRANT_MS(70)
#define LOOK_NS BRANT_MS(50)
#define LIVES_MAX 256
#define JUDGED_MEMBERS_MAX 16
#define FIRST_IP 0x7f000001
#define PORT 7000

BRANT_EMPTY_MESSAGE(tick, 0x7400);

struct fleet fleet;

static unsigned life_count;
static struct life {
	uint64_t incarnation;
	bool was_up;     /* In anyone's view. */
	bool is_removed; /* In another's view, after that. */
	uint64_t first_served_ns;
	uint64_t last_served_ns;
	bool has_known[LIVES_MAX];
} lives[LIVES_MAX];

static struct life *life_of(uint64_t incarnation)
{
	for (unsigned i = life_count; i-- > 0;)
		if (lives[i].incarnation == incarnation)
			return &lives[i];
	REQUIRE(life_count < LIVES_MAX);
	lives[life_count] = (struct life){ .incarnation = incarnation };
	return &lives[life_count++];
}

static char verdict[256];

void fleet_condemn(const char *format, ...)
{
	va_list arguments;
	int length;

	if (verdict[0])
		return;
	length = sprintf(verdict, "seed %" PRIu64 " at %" PRIu64 " ms: ", fleet.seed,
			 brant_sim_now(fleet.sim) / BRANT_MS(1));
	va_start(arguments, format);
	vsnprintf(verdict + length, sizeof(verdict) - length, format, arguments);
	va_end(arguments);
}

static void condemn(const char *what, const struct life *life)
{
	fleet_condemn("%" PRIx64 " %s", life->incarnation, what);
}

static void check_verdict(void)
{
	if (!verdict[0])
		return;
	printf("\n%s\n%s\n", fleet.prints_log ? brant_sim_log(fleet.sim) : "", verdict);
	suite_fail(verdict, __FILE__, __LINE__);
}

/* Of two that serve at once in one cluster, the later has had the earlier in its view. */
static void note_service(struct life *own, uint64_t now_ns)
{
	own->first_served_ns = own->first_served_ns ?: now_ns;
	own->last_served_ns = now_ns;
	for (const struct life *other = lives; other < lives + life_count; other++)
		if (other->last_served_ns >= own->first_served_ns && !fleet.may_split &&
		    !own->has_known[other - lives] && !other->has_known[own - lives])
			condemn("serves beside another cluster", own);
}

static bool is_serving(const brant_member *member)
{
	return member->status == BRANT_MEMBER_UP || member->status == BRANT_MEMBER_LEAVING;
}

static int ticker_begin(brant_ctx *ctx, void *state)
{
	struct vessel **vessel = state;
	brant_ref self = brant_self(ctx);

	for (*vessel = fleet.nodes; (*vessel)->machine; ++*vessel)
		if ((*vessel)->machine->node &&
		    (*vessel)->machine->node->system == brant_system_of(ctx))
			break;
	(*vessel)->starts++;
	return brant_schedule(ctx, &(brant_letter){ .to = self,
						    .type = BRANT_ID(tick),
						    .data = "",
						    .size = sizeof(struct tick),
						    .period_ns = TICK_NS });
}

static void ticker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct life *own = life_of(system_incarnation(brant_system_of(ctx)));
	brant_member members[JUDGED_MEMBERS_MAX];
	int count = MIN(brant_members(ctx, members, JUDGED_MEMBERS_MAX), JUDGED_MEMBERS_MAX);
	struct vessel **vessel = state;
	bool serves = false;

	(void)msg;
	if (own->is_removed)
		condemn("runs a handler after its removal", own);
	for (int i = 0; i < count; i++) {
		own->has_known[life_of(members[i].incarnation) - lives] = true;
		serves |= members[i].is_self && is_serving(&members[i]);
	}
	if (!serves)
		return;
	(*vessel)->served_ns = brant_sim_now(fleet.sim);
	note_service(own, brant_sim_now(fleet.sim));
}

static const brant_actor_type ticker = { .name = "ticker",
					 .state_size = sizeof(struct vessel *),
					 .pre_start = ticker_begin,
					 .receive = ticker_receive };

static int ticking_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &ticker, NULL, NULL);
}

BRANT_MODULE(ticking, ticking_start);

/* An actor would see a removal only at its next tick. */
static void observe(void *vessel, enum member_change change, const brant_member *member)
{
	struct life *life = life_of(member->incarnation);

	(void)change;
	life->was_up |= is_serving(member);
	life->is_removed |=
		life->was_up && member->status == BRANT_MEMBER_REMOVED && !member->is_self;
	if (fleet.on_change)
		fleet.on_change((struct vessel *)vessel - fleet.nodes);
}

void fleet_begin(uint64_t seed, unsigned seed_count, const char *settings)
{
	fleet = (struct fleet){ .seed = seed, .seed_count = seed_count };
	snprintf(fleet.settings, sizeof(fleet.settings), "%s", settings);
	life_count = 0;
	verdict[0] = '\0';
	REQUIRE(brant_sim_create(&(brant_sim_options){ .seed = seed }, &fleet.sim, NULL) == 0);
}

void fleet_end(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		fleet_crash(node);
	if (fleet.prints_log)
		puts(brant_sim_log(fleet.sim));
	CHECK_EQUAL(brant_sim_finish(fleet.sim, NULL), 0);
}

struct net_address fleet_address(unsigned node)
{
	return (struct net_address){ FIRST_IP + node, PORT };
}

static void configure(brant_config *config, const char *settings)
{
	char *copy = strdup(settings);
	char *rest = copy;
	brant_error error = { "" };

	for (char *value; (value = strsep(&rest, " "));) {
		const char *key = strsep(&value, "=");

		if (value)
			brant_config_set(config, key, value, &error);
	}
	free(copy);
	CHECK_TEXT(error.text, "");
}

static brant_config *make_config(unsigned node, const char *settings)
{
	brant_config *config = brant_config_create();
	char address[NET_ADDRESS_TEXT_BYTES];
	char own[512];
	int length = sprintf(own, "name=n%u data_dir=disk listen=%s seeds=", node,
			     net_address_format(fleet_address(node), address));

	for (unsigned i = 0; i < fleet.seed_count; i++)
		length += sprintf(own + length, "%s%s", i ? "," : "",
				  net_address_format(fleet_address(i), address));
	configure(config, own);
	configure(config, fleet.settings);
	configure(config, settings);
	return config;
}

/* A node does not start without its journal, so an outage of that begins just after. */
static void restart(brant_sim_node *machine, const brant_sim_plan *plan, brant_error *error)
{
	bool is_unreachable = machine->journal.faults.is_unreachable;

	machine->journal.faults.is_unreachable = false;
	brant_sim_restart(machine, plan, error);
	machine->journal.faults.is_unreachable = is_unreachable;
}

void fleet_start(unsigned node, const char *settings)
{
	const brant_module *modules[] = { fleet.has_no_actors ? NULL : &ticking_module,
					  fleet.module, NULL };
	brant_config *config = make_config(node, settings);
	brant_sim_plan plan = { config, modules };
	struct vessel *vessel = &fleet.nodes[node];
	brant_error error = { "" };

	REQUIRE(node <= fleet.count);
	if (node == fleet.count)
		fleet.count += brant_sim_add(fleet.sim, &plan, &vessel->machine, &error) == 0;
	else
		restart(vessel->machine, &plan, &error);
	brant_config_destroy(config);
	CHECK_TEXT(error.text, "");
	REQUIRE(fleet_node(node));
	if (!fleet.has_no_actors)
		cluster_observe(fleet_cluster(node), observe, vessel);
}

void fleet_form(unsigned count)
{
	while (fleet.count < count) {
		fleet_start(fleet.count, "");
		if (2 * fleet.count > fleet.seed_count)
			REQUIRE(fleet_converge(BRANT_SECONDS(3)) != TIME_NEVER);
	}
	fleet_run(BRANT_SECONDS(1));
}

static void end(unsigned node, int (*how)(brant_sim_node *, brant_error *))
{
	brant_error error = { "" };

	how(fleet.nodes[node].machine, &error);
	CHECK_TEXT(error.text, "");
	check_verdict();
}

void fleet_crash(unsigned node)
{
	end(node, brant_sim_crash);
}

void fleet_forget(unsigned node)
{
	fleet.nodes[node].machine->recollection = (struct recollection){ 0 };
}

uint64_t fleet_stop(unsigned node)
{
	uint64_t began_ns = brant_sim_now(fleet.sim);

	end(node, brant_sim_stop);
	return brant_sim_now(fleet.sim) - began_ns;
}

void fleet_split(const char *sides)
{
	for (const char *from = sides; *from; from++) {
		for (const char *to = strchrnul(from, '|'); *to; to++) {
			if (*from == '|' || *to == '|')
				continue;
			brant_sim_cut(fleet.sim, fleet.nodes[*from - 'A'].machine,
				      fleet.nodes[*to - 'A'].machine);
			brant_sim_cut(fleet.sim, fleet.nodes[*to - 'A'].machine,
				      fleet.nodes[*from - 'A'].machine);
		}
	}
}

void fleet_heal(void)
{
	brant_sim_heal(fleet.sim, NULL, NULL);
}

void fleet_run(uint64_t duration_ns)
{
	brant_error error = { "" };

	if (brant_sim_run(fleet.sim, duration_ns, &error) < 0)
		fleet_condemn("%s", error.text);
	check_verdict();
}

static bool is_whole(const struct member_view *view, const struct member_view *model)
{
	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].status != BRANT_MEMBER_UP || !view->members[i].is_reachable ||
		    view->members[i].incarnation != model->members[i].incarnation ||
		    view->members[i].is_leader != model->members[i].is_leader)
			return false;
	return true;
}

bool fleet_has_converged(void)
{
	const struct member_view *model = NULL;
	unsigned running = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		running += fleet_node(node) != NULL;
	for (unsigned node = 0; node < fleet.count; node++) {
		const struct member_view *view;

		if (!fleet_node(node))
			continue;
		view = cluster_view(fleet_cluster(node));
		model = model ?: view;
		if (view->count != running || !is_whole(view, model))
			return false;
	}
	return true;
}

uint64_t fleet_converge(uint64_t limit_ns)
{
	for (uint64_t taken_ns = 0; taken_ns <= limit_ns; taken_ns += LOOK_NS) {
		if (fleet_has_converged())
			return taken_ns;
		fleet_run(LOOK_NS);
	}
	return TIME_NEVER;
}

const char *fleet_serving(void)
{
	static char letters[JUDGED_MEMBERS_MAX + 1];
	uint64_t since_ns = brant_sim_now(fleet.sim);
	char *end = letters;

	fleet_run(2 * TICK_NS);
	for (unsigned node = 0; node < fleet.count; node++)
		if (fleet.nodes[node].served_ns > since_ns)
			*end++ = (char)('A' + node);
	*end = '\0';
	return letters;
}

const brant_member *fleet_view(unsigned observer, unsigned node)
{
	const struct member_view *view = cluster_view(fleet_cluster(observer));
	char address[NET_ADDRESS_TEXT_BYTES];

	net_address_format(fleet_address(node), address);
	for (unsigned i = 0; i < view->count; i++)
		if (!strcmp(view->members[i].address, address))
			return &view->members[i];
	return NULL;
}

bool fleet_logged(const char *node, const char *text)
{
	const char *log = brant_sim_log(fleet.sim);

	for (const char *at = log; (at = strstr(at, text)); at++) {
		const char *line = memrchr(log, '\n', at - log) ?: log;

		if (memmem(line, at - line, node, strlen(node)))
			return true;
	}
	return false;
}
