// Workloads of a million actors: scatter, idle and skynet.
package pekko;

import static pekko.Harness.MANY;
import static pekko.Harness.REPORT;
import static pekko.Harness.TOKENS;
import static pekko.Harness.await;
import static pekko.Harness.check;
import static pekko.Harness.collect;
import static pekko.Harness.driver;
import static pekko.Harness.measure;
import static pekko.Harness.now;
import static pekko.Harness.populate;
import static pekko.Harness.print;
import static pekko.Harness.props;
import static pekko.Harness.report;
import static pekko.Harness.table;
import static pekko.Harness.timedSeconds;

import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.UntypedAbstractActor;

final class Crowds
{
	static long expected;

	static long random(long x)
	{
		return x * 48271 % 2147483647;
	}

	static int other(int id, long x)
	{
		return (int)((id + 1 + x % (MANY - 1)) % MANY);
	}

	static final class Scatter extends UntypedAbstractActor
	{
		final int id;
		long count;
		Scatter(int id)
		{
			this.id = id;
		}

		@Override public void onReceive(Object m)
		{
			long v = (Long)m;
			if (v == REPORT) {
				driver.tell(count, null);
				return;
			}
			count++;
			long hops = v >> 32, x = random(v & 0xffffffffL);
			if (hops > 0)
				table[other(id, x)].tell((hops - 1) << 32 | x, null);
			else
				driver.tell(x + id, null);
		}
	}

	static void populateMany()
	{
		populate(MANY, i -> props(Scatter.class, () -> new Scatter(i)));
	}

	static void scatter()
	{
		populateMany();
		System.gc();
		double rate = measure(20, TOKENS, n -> {
			double t = now();
			long got = collect(TOKENS, c -> {
				for (int k = 0; k < TOKENS; k++)
					table[k * 10].tell((n - 1) << 32 | (k + 1), null);
			});
			t = now() - t;
			for (int k = 0; k < TOKENS; k++) {
				int id = k * 10;
				long x = random(k + 1);
				for (long h = 1; h < n; h++) {
					id = other(id, x);
					x = random(x);
				}
				got -= x + id;
			}
			check(got == 0, "checksum");
			expected += n * TOKENS;
			return t;
		});
		check(report(0, MANY) == expected, "count");
		print(rate);
	}

	static long heap()
	{
		System.gc();
		return Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory();
	}

	static void idle()
	{
		collect(0, c -> {});
		long before = heap();
		populateMany();
		print((heap() - before) / (double)MANY);
	}

	static final class Skynet extends UntypedAbstractActor
	{
		static final Props PROPS = props(Skynet.class, Skynet::new);
		static CompletableFuture<Void> rootStopped;
		long sum;
		int left = -1;

		@Override public void onReceive(Object m)
		{
			long v = (Long)m;
			if (left < 0) { // The first message is size << 32 | first ordinal.
				long size = v >> 32, first = v & 0xffffffffL;
				if (size == 1) {
					finish(first);
					return;
				}
				left = 10;
				for (int i = 0; i < 10; i++)
					context().actorOf(PROPS).tell(
						size / 10 << 32 | first + i * (size / 10), null);
			} else {
				sum += v;
				if (--left == 0)
					finish(sum);
			}
		}
		void finish(long v)
		{
			context().parent().tell(v, null);
			context().stop(self());
		}

		@Override public void postStop()
		{
			if (context().parent() == driver)
				rootStopped.complete(null);
		}
	}

	static double skynetOnce()
	{
		Skynet.rootStopped = new CompletableFuture<>();
		double t = now();
		long sum = collect(1, c -> c.actorOf(Skynet.PROPS).tell((long)MANY << 32, null));
		t = now() - t;
		check(sum == (long)MANY * (MANY - 1) / 2, "sum");
		await(Skynet.rootStopped);
		return t;
	}

	static void skynet()
	{
		for (double end = now() + 3; now() < end;)
			skynetOnce();
		double seconds = 0;
		int trees = 0;
		for (; seconds < timedSeconds; trees++)
			seconds += skynetOnce();
		print(seconds / trees);
	}
}
