// The Apache Pekko peer, on the classic API. docs/compare.md defines the workloads.
package pekko;

import static pekko.Harness.check;
import static pekko.Harness.driver;
import static pekko.Harness.props;
import static pekko.Harness.system;
import static pekko.Harness.timedSeconds;

import com.typesafe.config.ConfigFactory;
import java.util.Map;
import java.util.Set;
import org.apache.pekko.Version;
import org.apache.pekko.actor.ActorSystem;

public final class Main
{
	// Reads local.conf or remote.conf, which lie beside the classes.
	static void start(String settings, int cores, String port)
	{
		var values = ConfigFactory.parseMap(Map.of("cores", cores, "port", port));
		var config = ConfigFactory.parseResources(settings).withFallback(values);
		system = ActorSystem.create("peer", ConfigFactory.load(config));
		driver = system.actorOf(props(Harness.Driver.class, Harness.Driver::new));
	}

	static void run(String workload, int cores) throws InterruptedException
	{
		boolean isRemote = Set.of("serve", "stream", "rtt").contains(workload);
		start(isRemote ? "remote.conf" : "local.conf", cores,
		      workload.equals("serve") ? System.getenv("PEER_PORT") : "0");
		switch (workload) {
		case "pairs":
			Rates.rings(2 * cores, 2, 200);
			break;
		case "pingpong":
			Rates.rings(1, 2, 1);
			break;
		case "ring":
			Rates.rings(1, 1000, 1);
			break;
		case "fanin":
			Rates.fanin();
			break;
		case "scatter":
			Crowds.scatter();
			break;
		case "skynet":
			Crowds.skynet();
			break;
		case "idle":
			Crowds.idle();
			break;
		case "stream":
			Remote.client(Remote.WINDOW, Remote.ACK_EVERY);
			break;
		case "rtt":
			Remote.client(1, 1);
			break;
		case "serve":
			system.actorOf(props(Remote.Server.class, Remote.Server::new), "server");
			System.out.println("ready");
			Thread.currentThread().join();
			break;
		default:
			check(false, "the workload is known");
		}
	}

	public static void main(String[] args)
	{
		try {
			timedSeconds = Double.parseDouble(args[2]);
			if (args[0].equals("version"))
				System.out.println(Version.current() + " on Java " +
						   Runtime.version());
			else
				run(args[0], Integer.parseInt(args[1]));
		} catch (Throwable error) {
			check(false, error.toString());
		}
		Runtime.getRuntime().halt(0);
	}
}
