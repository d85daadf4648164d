// The peer on the C++ Actor Framework 0.17. It is one file, since CAF's headers are slow to
// compile.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <fstream>
#include <functional>
#include <future>

#include <caf/all.hpp>
#include <caf/io/all.hpp>

#include "../peer.h"

using namespace caf;
using i64 = int64_t;
using self_t = event_based_actor *;

constexpr i64 MANY = 1000000, TOKENS = 100000, SENDERS = 100, BURST = 1000, REPORT = -1;
static actor driver, counter;
static std::vector<actor> table;
static request asked;

struct job_t {
	i64 left, sum;
	std::function<void(self_t)> start;
	std::promise<i64> done;
};

// NOLINTNEXTLINE(cert-err58-cpp): without the memory for it, there is nothing to measure.
static job_t job;

static behavior drive(self_t self)
{
	return { [=](ok_atom) { job.start(self); },
		 [=](i64 v) {
			 job.sum += v;
			 if (--job.left == 0) {
				 auto done = std::move(job.done);
				 done.set_value(job.sum);
			 }
		 } };
}

// Runs `start` inside the driver actor, then sums that many integer replies.
static i64 collect(i64 replies, std::function<void(self_t)> start)
{
	job = { replies, 0, std::move(start), {} };
	auto sum = job.done.get_future();
	anon_send(driver, ok_atom::value);
	check(sum.wait_for(std::chrono::seconds(30)) == std::future_status::ready, "timeout");
	return sum.get();
}

static i64 report(i64 from, i64 to)
{
	return collect(to - from, [=](self_t s) {
		for (i64 i = from; i < to; i++)
			s->send(table[i], REPORT);
	});
}

static void populate(i64 n, const std::function<actor(i64)> &make)
{
	table.resize(n);
	for (i64 from = 0; from < n; from += 1000) {
		i64 to = std::min(n, from + 1000);
		for (i64 i = from; i < to; i++)
			table[i] = make(i);
		check(report(from, to) == 0, "fresh actors");
	}
}

// Grows a round to about 0.4 s, warms up, then times rounds. A round returns its seconds.
static double measure(i64 n, i64 per_n, const std::function<double(i64)> &round)
{
	for (double end = now() + WARM_UP_SECONDS; now() < end;) {
		double t = round(n);
		if (t < 0.3)
			n = std::ceil(n * std::min(8.0, 0.4 / t));
	}

	double seconds = 0, messages = 0;
	while (seconds < asked.seconds) {
		seconds += round(n);
		messages += n * per_n;
	}
	return messages / seconds;
}

static behavior hop(self_t self, i64 next)
{
	return { [=, sum = i64{ 0 }](i64 v) mutable {
		if (v == REPORT)
			return self->send(driver, sum);
		sum += v + 1;
		if (v > 0)
			self->send(table[next], v - 1);
		else
			self->send(driver, i64{ 1 });
	} };
}

static void rings(actor_system &sys, i64 count, i64 size, i64 tokens)
{
	populate(count * size,
		 [&](i64 i) { return sys.spawn(hop, i / size * size + (i + 1) % size); });
	i64 all = count * tokens, expected = 0;
	double rate = measure(100, all, [&](i64 n) {
		double t = now();
		collect(all, [=](self_t s) {
			for (i64 r = 0; r < count; r++)
				for (i64 k = 0; k < tokens; k++)
					s->send(table[r * size], n - 1);
		});
		expected += all * (n * (n + 1) / 2);
		return now() - t;
	});
	check(report(0, table.size()) == expected, "checksum");
	print_figure(rate);
}

static behavior count_all(self_t self)
{
	return { [=, sum = i64{ 0 }](i64 v) mutable {
		if (v == REPORT)
			return self->send(driver, sum);
		sum += v + 1;
		if ((v & 1023) == BURST - 1)
			self->send(table[v >> 10], i64{ 0 });
	} };
}

static behavior burst(self_t self, i64 id)
{
	return { [=, left = i64{ 0 }](i64 v) mutable {
		if (v > 0)
			left = v;
		if (left == 0)
			return self->send(driver, i64{ 0 });
		left--;
		for (i64 k = 0; k < BURST; k++)
			self->send(counter, id << 10 | k);
	} };
}

static void fanin(actor_system &sys)
{
	counter = sys.spawn(count_all);
	populate(SENDERS, [&](i64 i) { return sys.spawn(burst, i); });
	i64 per_burst =
		    1024 * BURST * SENDERS * (SENDERS - 1) / 2 + SENDERS * BURST * (BURST + 1) / 2,
	    expected = 0;
	double rate = measure(1, SENDERS * BURST, [&](i64 n) {
		double t = now();
		collect(SENDERS, [=](self_t s) {
			for (auto &a : table)
				s->send(a, n);
		});
		expected += n * per_burst;
		return now() - t;
	});
	check(collect(1, [](self_t s) { s->send(counter, REPORT); }) == expected, "checksum");
	print_figure(rate);
}

static i64 next_random(i64 x)
{
	return x * 48271 % 2147483647;
}

static i64 other(i64 id, i64 x)
{
	return (id + 1 + x % (MANY - 1)) % MANY;
}

static behavior forward_token(self_t self, i64 id)
{
	return { [=, count = i64{ 0 }](i64 v) mutable {
		if (v == REPORT)
			return self->send(driver, count);
		count++;
		i64 hops = v >> 32, x = next_random(v & 0xffffffff);
		if (hops > 0)
			self->send(table[other(id, x)], (hops - 1) << 32 | x);
		else
			self->send(driver, x + id);
	} };
}

static void populate_many(actor_system &sys)
{
	populate(MANY, [&](i64 i) { return sys.spawn(forward_token, i); });
}

static void scatter(actor_system &sys)
{
	populate_many(sys);
	i64 expected = 0;
	double rate = measure(20, TOKENS, [&](i64 n) {
		double t = now();
		i64 got = collect(TOKENS, [=](self_t s) {
			for (i64 k = 0; k < TOKENS; k++)
				s->send(table[k * 10], (n - 1) << 32 | (k + 1));
		});
		t = now() - t;
		for (i64 k = 0; k < TOKENS; k++) {
			i64 id = k * 10, x = next_random(k + 1);
			for (i64 h = 1; h < n; h++) {
				id = other(id, x);
				x = next_random(x);
			}
			got -= x + id;
		}
		check(got == 0, "checksum");
		expected += n * TOKENS;
		return t;
	});
	check(report(0, MANY) == expected, "count");
	print_figure(rate);
}

static double rss()
{
	double size = 0, resident = 0;
	std::ifstream("/proc/self/statm") >> size >> resident;
	return resident * sysconf(_SC_PAGESIZE);
}

static void idle(actor_system &sys)
{
	double before = rss();
	populate_many(sys);
	print_figure((rss() - before) / MANY);
}

static behavior tree(self_t self, const actor &parent, i64 first, i64 size)
{
	if (size == 1) {
		self->send(parent, first);
		return {};
	}
	for (i64 i = 0; i < 10; i++)
		self->spawn(tree, actor_cast<actor>(self), first + i * (size / 10), size / 10);
	return { [=, sum = i64{ 0 }, left = 10](i64 v) mutable {
		sum += v;
		if (--left == 0) {
			self->send(parent, sum);
			self->quit();
		}
	} };
}

static void skynet()
{
	auto once = [] {
		double t = now();
		check(collect(1, [](self_t s) { s->spawn(tree, driver, i64{ 0 }, MANY); }) ==
			      MANY * (MANY - 1) / 2,
		      "sum");
		return now() - t;
	};
	once();
	double seconds = 0;
	int trees = 0;
	for (; seconds < asked.seconds; trees++)
		seconds += once();
	print_figure(seconds / trees);
}

// The 32 bytes travel as one string: a single type name on the wire and a bulk copy.
static std::string frame(i64 op, i64 a, i64 b)
{
	i64 words[4] = { op, a, b, 0 };
	return { reinterpret_cast<char *>(words), sizeof words };
}

static i64 word(const std::string &f, int i)
{
	i64 v;
	memcpy(&v, f.data() + 8 * i, 8);
	return v;
}

static behavior serve(self_t self)
{
	return { [=, count = i64{ 0 }, sum = i64{ 0 }](const std::string &f) mutable {
		count++;
		sum += word(f, 1);
		if (word(f, 0) == ACK)
			self->send(actor_cast<actor>(self->current_sender()),
				   frame(ACK, count, sum));
	} };
}

static behavior client(self_t self, const actor &server, i64 window, i64 every)
{
	static meter account;
	static i64 sent;
	static double sent_at;
	auto fill = [=] {
		sent_at = now();
		while (sent < account.acked + window) {
			if (++sent % every == 0)
				self->send(server, frame(ACK, sent, 0));
			else
				self->anon_send(server, frame(DATA, sent, 0));
		}
	};

	fill();
	return { [=](const std::string &f) {
		i64 acked = word(f, 1);
		check(word(f, 2) == acked * (acked + 1) / 2, "checksum");
		if (meter_note(&account, sent_at, acked, asked.seconds))
			return fill();
		print_figure(window > 1 ? meter_rate(&account) : meter_median_us(&account));
		_exit(0);
	} };
}

static void remote(actor_system &sys, const std::string &workload)
{
	if (workload == "serve") {
		check(bool(sys.middleman().publish(sys.spawn(serve), server_port(), "127.0.0.1")),
		      "publish");
		announce_ready();
	} else {
		auto server = sys.middleman().remote_actor("127.0.0.1", server_port());
		check(bool(server), "connect");
		bool stream = workload == "stream";
		sys.spawn(client, *server, i64{ stream ? WINDOW : 1 },
			  i64{ stream ? ACK_EVERY : 1 });
	}

	for (;;)
		pause();
}

static void run(const std::string &workload)
{
	bool networked = workload == "serve" || workload == "stream" || workload == "rtt";
	actor_system_config config;

	config.set("scheduler.max-threads", asked.cores);
	// Work stealing polls and sleeps, which starves the I/O thread when both share one core.
	config.set("scheduler.policy", networked ? atom("sharing") : atom("stealing"));
	if (networked) {
		config.load<io::middleman>();
		config.set("middleman.workers", 0);
	}

	actor_system sys{ config };

	driver = sys.spawn(drive);
	if (networked)
		remote(sys, workload);
	else if (workload == "pairs")
		rings(sys, 2 * asked.cores, 2, 200);
	else if (workload == "pingpong")
		rings(sys, 1, 2, 1);
	else if (workload == "ring")
		rings(sys, 1, 1000, 1);
	else if (workload == "fanin")
		fanin(sys);
	else if (workload == "scatter")
		scatter(sys);
	else if (workload == "skynet")
		skynet();
	else if (workload == "idle")
		idle(sys);
	else
		check(false, "the workload is known");
	// The system's destructor would wait for every actor to stop.
	_exit(0);
}

int main(int argc, char **argv)
{
	asked = read_request(argc, argv);
	if (asks_for(&asked, "version"))
		printf("%d.%d.%d\n", CAF_MAJOR_VERSION, CAF_MINOR_VERSION, CAF_PATCH_VERSION);
	else
		run(asked.workload);
	return 0;
}
