/* A stream beside the other actors of its worker. */
#include "tests/actors/streams/stand.h"

static struct rig rig;
static uint64_t element_ns;
static uint64_t longest_wait_ns;

static int take_time(brant_stage *stage, void *state, const void *element)
{
	(void)stage, (void)state, (void)element;
	rig.clock.now_ns += element_ns;
	return 0;
}

/* Passes itself a count and times the rounds, once the stream has had its first batch. */
RECEIVE(neighbour_receive)
{
	uint64_t left = BRANT_AS(msg, number)->value;
	uint64_t *last_ns = state;

	if (left < 45)
		longest_wait_ns = MAX(longest_wait_ns, rig.clock.now_ns - *last_ns);
	*last_ns = rig.clock.now_ns;
	if (left)
		BRANT_TELL(ctx, brant_self(ctx), number, left - 1);
	else
		spring.count = spring.emitted;
}

static uint64_t wait_beside_stream(uint64_t each_ns)
{
	static const brant_actor_type type = { "neighbour", sizeof(uint64_t),
					       .receive = neighbour_receive };
	brant_graph *own;

	rig_open(&rig, (struct system_config){ .lcores = 1 });
	element_ns = each_ns;
	longest_wait_ns = 0;
	own = brant_graph_create(rig.ctx);
	spring = (struct spring){ .count = ALL };
	brant_sink_each(source_spring(own, &spring), take_time);
	OK(run_for(own, &outcome));
	OK(BRANT_TELL(rig.ctx, rig_spawn(&rig, &type, 0, NULL), number, 50));
	rig_settle(&rig);
	CHECK_ENDED(0);
	CU_ASSERT(spring.emitted >= 25);
	rig_close(&rig);
	return longest_wait_ns;
}

TEST(an_endless_or_slow_stream_lets_its_neighbours_run)
{
	CU_ASSERT(wait_beside_stream(10) <= BRANT_MS(1));
	CU_ASSERT(wait_beside_stream(BRANT_US(20)) <= BRANT_MS(2));
	CU_ASSERT(wait_beside_stream(BRANT_MS(5)) <= BRANT_MS(10));
}
