// What the workloads share: the driver actor, the table of actors and the timing.
package pekko;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.LongToDoubleFunction;
import org.apache.pekko.actor.Actor;
import org.apache.pekko.actor.ActorContext;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.actor.Props;
import org.apache.pekko.actor.UntypedAbstractActor;
import org.apache.pekko.japi.Creator;

final class Harness
{
	static final int MANY = 1_000_000, TOKENS = 100_000, SENDERS = 100, BURST = 1000;
	static final long REPORT = -1;
	static ActorSystem system;
	static ActorRef driver;
	static ActorRef[] table;
	static double timedSeconds;

	static void check(boolean ok, String what)
	{
		if (ok)
			return;
		System.err.println("check failed: " + what);
		Runtime.getRuntime().halt(1);
	}

	static double now()
	{
		return System.nanoTime() * 1e-9;
	}

	static void print(double figure)
	{
		System.out.println(figure);
	}

	static <T> T await(CompletableFuture<T> f)
	{
		return f.orTimeout(30, TimeUnit.SECONDS).join();
	}

	static <T extends Actor> Props props(Class<T> c, Creator<T> make)
	{
		return Props.create(c, make);
	}

	record Job(long replies, Consumer<ActorContext> start, CompletableFuture<Long> sum)
	{
	}

	static final class Driver extends UntypedAbstractActor
	{
		Job job;
		long left, sum;

		@Override public void onReceive(Object m)
		{
			if (m instanceof Long v) {
				sum += v;
				left--;
			} else {
				job = (Job)m;
				left = job.replies;
				sum = 0;
				job.start.accept(context());
			}
			if (left == 0)
				job.sum.complete(sum);
		}
	}

	// Runs `start` inside the driver actor, then sums that many integer replies.
	static long collect(long replies, Consumer<ActorContext> start)
	{
		var sum = new CompletableFuture<Long>();
		driver.tell(new Job(replies, start, sum), null);
		return await(sum);
	}

	static long report(int from, int to)
	{
		return collect(to - from, c -> {
			for (int i = from; i < to; i++)
				table[i].tell(REPORT, null);
		});
	}

	static void populate(int n, IntFunction<Props> make)
	{
		table = new ActorRef[n];
		for (int i = 0; i < n; i += 1000) {
			int from = i, to = Math.min(n, i + 1000);
			collect(0, c -> {
				for (int k = from; k < to; k++)
					table[k] = c.actorOf(make.apply(k));
			});
			check(report(from, to) == 0, "fresh actors");
		}
	}

	// Grows a round to about 0.4 s, warms up, then times rounds. A round returns its seconds.
	static double measure(long n, long perN, LongToDoubleFunction round)
	{
		for (double end = now() + 2; now() < end;) {
			double t = round.applyAsDouble(n);
			if (t < 0.3)
				n = (long)Math.ceil(n * Math.min(8, 0.4 / t));
		}
		double seconds = 0, messages = 0;
		while (seconds < timedSeconds) {
			seconds += round.applyAsDouble(n);
			messages += n * perN;
		}
		return messages / seconds;
	}
}
