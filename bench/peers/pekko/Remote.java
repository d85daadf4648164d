// Workloads of two processes: stream and rtt.
package pekko;

import static pekko.Harness.await;
import static pekko.Harness.check;
import static pekko.Harness.now;
import static pekko.Harness.print;
import static pekko.Harness.props;
import static pekko.Harness.system;
import static pekko.Harness.timedSeconds;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.apache.pekko.actor.ActorRef;
import org.apache.pekko.actor.UntypedAbstractActor;

final class Remote
{
	static final int WINDOW = 8192, ACK_EVERY = 1024;
	static final long DATA = 0, ACK = 1;

	static byte[] frame(long op, long a, long b)
	{
		return ByteBuffer.allocate(32).putLong(op).putLong(a).putLong(b).array();
	}

	static final class Server extends UntypedAbstractActor
	{
		long count, sum;

		@Override public void onReceive(Object m)
		{
			ByteBuffer f = ByteBuffer.wrap((byte[])m);
			count++;
			sum += f.getLong(8);
			if (f.getLong(0) == ACK)
				sender().tell(frame(ACK, count, sum), null);
		}
	}

	static final class Client extends UntypedAbstractActor
	{
		static final double WARM = 10; // The JIT compiler shares the one core.
		final ActorRef server;
		final int window, every;
		final CompletableFuture<Void> done;
		final double[] samples = new double[1 << 21];
		int taken;
		long sent, base;
		double began, from, last;
		Client(ActorRef server, int window, int every, CompletableFuture<Void> done)
		{
			this.server = server;
			this.window = window;
			this.every = every;
			this.done = done;
		}

		@Override public void preStart()
		{
			began = now();
			fill(0);
		}
		void fill(long acked)
		{
			last = now();
			while (sent < acked + window) {
				boolean ack = ++sent % every == 0;
				server.tell(frame(ack ? ACK : DATA, sent, 0), ack ? self() : null);
			}
		}

		@Override public void onReceive(Object m)
		{
			if (done.isDone())
				return;
			double t = now();
			ByteBuffer f = ByteBuffer.wrap((byte[])m);
			long acked = f.getLong(8);
			check(f.getLong(16) == acked * (acked + 1) / 2, "checksum");
			if (from > 0 && taken < samples.length)
				samples[taken++] = (t - last) * 1e6;
			if (from == 0 && t - began > WARM) {
				from = t;
				base = acked;
			}
			if (from == 0 || t - from < timedSeconds) {
				fill(acked);
				return;
			}
			if (window > 1)
				print((acked - base) / (t - from));
			else {
				Arrays.sort(samples, 0, taken);
				print(samples[taken / 2]);
			}
			done.complete(null);
		}
	}

	static void client(int window, int every)
	{
		Duration limit = Duration.ofSeconds(10);
		ActorRef server = system.actorSelection("pekko://peer@127.0.0.1:" +
							System.getenv("PEER_PORT") + "/user/server")
					  .resolveOne(limit)
					  .toCompletableFuture()
					  .join();
		var done = new CompletableFuture<Void>();
		system.actorOf(props(Client.class, () -> new Client(server, window, every, done)));
		await(done);
	}
}
