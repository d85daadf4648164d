// Workloads of few actors: pairs, pingpong, ring and fanin.
package pekko;

import static pekko.Harness.BURST;
import static pekko.Harness.REPORT;
import static pekko.Harness.SENDERS;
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

import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.UntypedAbstractActor;

final class Rates
{
	static ActorRef counter;
	static long expected;

	static final class Hop extends UntypedAbstractActor
	{
		final int nextId;
		ActorRef next;
		long sum;
		Hop(int nextId)
		{
			this.nextId = nextId;
		}

		@Override public void onReceive(Object m)
		{
			long v = (Long)m;
			if (v == REPORT) {
				next = table[nextId];
				driver.tell(sum, null);
				return;
			}
			sum += v + 1;
			if (v > 0)
				next.tell(v - 1, null);
			else
				driver.tell(1L, null);
		}
	}

	static void rings(int count, int size, int tokens)
	{
		populate(count * size,
			 i -> props(Hop.class, () -> new Hop(i / size * size + (i + 1) % size)));
		long all = (long)count * tokens;
		double rate = measure(100, all, n -> {
			double t = now();
			collect(all, c -> {
				for (int r = 0; r < count; r++)
					for (int k = 0; k < tokens; k++)
						table[r * size].tell(n - 1, null);
			});
			expected += all * (n * (n + 1) / 2);
			return now() - t;
		});
		check(report(0, table.length) == expected, "checksum");
		print(rate);
	}

	static final class Counter extends UntypedAbstractActor
	{
		long sum;

		@Override public void onReceive(Object m)
		{
			long v = (Long)m;
			if (v == REPORT) {
				driver.tell(sum, null);
				return;
			}
			sum += v + 1;
			if ((v & 1023) == BURST - 1)
				table[(int)(v >> 10)].tell(0L, null);
		}
	}

	static final class Sender extends UntypedAbstractActor
	{
		final long id;
		long left;
		Sender(long id)
		{
			this.id = id;
		}

		@Override public void onReceive(Object m)
		{
			long v = (Long)m;
			if (v > 0)
				left = v;
			if (left == 0) {
				driver.tell(0L, null);
				return;
			}
			left--;
			for (int k = 0; k < BURST; k++)
				counter.tell(id << 10 | k, null);
		}
	}

	static void fanin()
	{
		collect(0, c -> counter = c.actorOf(props(Counter.class, Counter::new)));
		populate(SENDERS, i -> props(Sender.class, () -> new Sender(i)));
		long perBurst = 1024L * BURST * SENDERS * (SENDERS - 1) / 2 +
				(long)SENDERS * BURST * (BURST + 1) / 2;
		double rate = measure(1, SENDERS * BURST, n -> {
			double t = now();
			collect(SENDERS, c -> {
				for (ActorRef s : table)
					s.tell(n, null);
			});
			expected += n * perBurst;
			return now() - t;
		});
		check(collect(1, c -> counter.tell(REPORT, null)) == expected, "checksum");
		print(rate);
	}
}
