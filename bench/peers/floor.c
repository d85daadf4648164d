/* The floor of the local cases: a 32-byte envelope, a generation check and one indirect call. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "floor.h"

#define CORES_MAX 2
#define HUGE_PAGE_BYTES (2u << 20)
#define IN_FLIGHT_EACH 200
#define PREFETCH_AHEAD 16

struct envelope {
	uint32_t to, generation;
	uint64_t from;
	uint32_t type, length;
	uint64_t value;
};

struct core;

struct actor {
	_Alignas(64) void (*receive)(struct core *, struct actor *, const struct envelope *);
	uint32_t generation, next;
	uint64_t count;
};

struct lane {
	_Alignas(128) _Atomic uint64_t tail;
	_Alignas(128) struct envelope *slots;
};

/* Unless messages cross between cores, `in` and `out` are one lane. */
struct core {
	_Alignas(128) struct envelope *out_slots;
	uint64_t head, tail, mask, random;
	struct actor *actors;
	struct lane *in, *out;
	int cpu;
	double seconds;
};

static struct shape {
	const char *workload;
	uint32_t actors, tokens, slots;
	bool is_ring, crosses, scatters;
} shape;

static const struct shape shapes[] = {
	{ "pairs", .actors = 4, .tokens = 2 * IN_FLIGHT_EACH, .slots = 1024 },
	{ "crosspairs", .actors = 4, .tokens = 2 * IN_FLIGHT_EACH, .slots = 1024, .crosses = true },
	{ "pingpong", .actors = 2, .tokens = 1, .slots = 1024 },
	{ "ring", .actors = 1000, .tokens = 1, .slots = 1024, .is_ring = true },
	{ "scatter", .actors = 1000000, .tokens = 100000, .slots = 1 << 18, .scatters = true },
};

static void *allocate(size_t bytes)
{
	void *memory = aligned_alloc(HUGE_PAGE_BYTES, (bytes | (HUGE_PAGE_BYTES - 1)) + 1);

	check(memory != NULL, "memory");
	madvise(memory, bytes, MADV_HUGEPAGE);
	return memset(memory, 0, bytes);
}

static inline void tell(struct core *core, uint32_t to, uint64_t value)
{
	core->out_slots[core->tail++ & core->mask] = (struct envelope){ to, 1, 0, 1, 8, value };
}

static void pass_on(struct core *core, struct actor *actor, const struct envelope *envelope)
{
	actor->count++;
	tell(core, actor->next, envelope->value + 1);
}

static void pass_at_random(struct core *core, struct actor *actor, const struct envelope *envelope)
{
	actor->count++;
	core->random = core->random * 6364136223846793005ULL + 1442695040888963407ULL;
	tell(core, (uint32_t)((core->random >> 32) * shape.actors >> 32), envelope->value + 1);
}

static inline void deliver_up_to(struct core *core, uint64_t end)
{
	const struct envelope *slots = core->in->slots;
	struct actor *actors = core->actors;
	uint64_t mask = core->mask;
	bool prefetches = shape.scatters;

	for (uint64_t i = core->head; i < end; i++) {
		const struct envelope *envelope = &slots[i & mask];
		struct actor *actor = &actors[envelope->to];

		if (prefetches)
			__builtin_prefetch(&actors[slots[(i + PREFETCH_AHEAD) & mask].to]);
		if (actor->generation == envelope->generation)
			actor->receive(core, actor, envelope);
	}
	core->head = end;
}

static void exchange_batches(struct core *core)
{
	for (int batch = 0; batch < 256; batch++) {
		uint64_t end = atomic_load_explicit(&core->in->tail, memory_order_acquire);

		if (end == core->head)
			continue;
		deliver_up_to(core, end < core->head + 128 ? end : core->head + 128);
		atomic_store_explicit(&core->out->tail, core->tail, memory_order_release);
	}
}

static void *run(void *argument)
{
	struct core *core = argument;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(core->cpu, &cpus);
	check(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "pinning");
	for (double end = now() + core->seconds; now() < end;)
		if (shape.crosses)
			exchange_batches(core);
		else
			deliver_up_to(core, core->head + 4096);
	return NULL;
}

static int allowed_cpu(int index)
{
	cpu_set_t cpus;
	int cpu = 0;

	check(sched_getaffinity(0, sizeof(cpus), &cpus) == 0 && index < CPU_COUNT(&cpus),
	      "a CPU for each core");
	while (!CPU_ISSET(cpu, &cpus) || index-- > 0)
		cpu++;
	return cpu;
}

static void populate(struct core *core)
{
	core->out_slots = core->out->slots = allocate(shape.slots * sizeof(struct envelope));
	core->actors = allocate(shape.actors * sizeof(struct actor));
	for (uint32_t i = 0; i < shape.actors; i++)
		core->actors[i] = (struct actor){
			.receive = shape.scatters ? pass_at_random : pass_on,
			.generation = 1,
			.next = shape.is_ring ? (i + 1) % shape.actors : i ^ 1,
		};
	for (uint32_t i = 0; i < shape.tokens; i++)
		tell(core, shape.scatters ? i * 10 : i / IN_FLIGHT_EACH * 2, 0);
	atomic_store(&core->out->tail, core->tail);
}

static uint64_t handled_on(const struct core *core)
{
	uint64_t handled = 0;

	for (uint32_t i = 0; i < shape.actors; i++)
		handled += core->actors[i].count;
	check(handled == core->head, "count");
	return handled;
}

static double measure(int count, double seconds)
{
	static struct core cores[CORES_MAX];
	static struct lane lanes[CORES_MAX];
	pthread_t threads[CORES_MAX];
	uint64_t handled = 0;

	check(count == CORES_MAX || (count == 1 && !shape.crosses), "the number of cores");
	for (int i = 0; i < count; i++) {
		cores[i] = (struct core){ .mask = shape.slots - 1,
					  .random = 1 + i,
					  .in = &lanes[shape.crosses ? !i : i],
					  .out = &lanes[i],
					  .cpu = allowed_cpu(i),
					  .seconds = seconds };
		populate(&cores[i]);
	}
	double began = now();

	for (int i = 0; i < count; i++)
		check(pthread_create(&threads[i], NULL, run, &cores[i]) == 0, "a thread");
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	double taken = now() - began;

	for (int i = 0; i < count; i++)
		handled += handled_on(&cores[i]);
	return handled / taken;
}

int main(int argc, char **argv)
{
	struct request request = read_request(argc, argv);

	for (size_t i = 0; i < sizeof(shapes) / sizeof(*shapes); i++)
		if (asks_for(&request, shapes[i].workload))
			shape = shapes[i];
	if (shape.workload)
		print_figure(measure(request.cores, request.seconds));
	else if (asks_for(&request, "rtt"))
		print_figure(floor_udp_round_trip_us(request.seconds));
	else if (asks_for(&request, "serve"))
		floor_udp_serve();
	else if (asks_for(&request, "version"))
		puts("built by cc " __VERSION__);
	else
		check(false, "the workload is known");
	return 0;
}
