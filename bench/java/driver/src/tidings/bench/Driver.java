package tidings.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import jakarta.jms.ConnectionFactory;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.artemis.jms.client.ActiveMQJMSConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Sends and receives for the benchmark, staying warm between its runs. It listens on the Unix
 * socket named by its argument; bench/jms.go describes the conversation.
 */
public final class Driver {
    private static final long FINISH = -1;

    /** What one conversation is about. */
    private record Task(String client, String url, boolean produce, long first, Job job) {
        Role role() {
            ConnectionFactory factory = switch (client) {
                case "openwire" -> produce && job.twoPhase()
                        ? new ActiveMQXAConnectionFactory(url) : new ActiveMQConnectionFactory(url);
                case "qpid" -> new JmsConnectionFactory(url);
                case "core" -> new ActiveMQJMSConnectionFactory(url);
                default -> throw new IllegalArgumentException("no client is named " + client);
            };
            return produce ? new Producers(factory, job, first) : new Consumers(factory, job);
        }
    }

    private Driver() {
    }

    public static void main(String[] arguments) throws IOException {
        try (ServerSocketChannel listener = ServerSocketChannel.open(StandardProtocolFamily.UNIX)) {
            listener.bind(UnixDomainSocketAddress.of(arguments[0]));
            while (true) {
                SocketChannel channel = listener.accept();
                new Thread(() -> serve(channel)).start();
            }
        }
    }

    private static void serve(SocketChannel channel) {
        try (var in = new DataInputStream(new BufferedInputStream(Channels.newInputStream(channel)));
                var out = new DataOutputStream(new BufferedOutputStream(Channels.newOutputStream(channel)))) {
            try {
                converse(in, out);
            } catch (EOFException hungUp) {
                return; // A readiness probe, or an abandoned run.
            } catch (Exception failure) {
                failure.printStackTrace();
                answer(out, false, failure.toString().getBytes(UTF_8));
            }
        } catch (IOException abandoned) {
            System.err.println("the benchmark hung up: " + abandoned);
        }
    }

    private static void converse(DataInputStream in, DataOutputStream out) throws Exception {
        Task task = new Gson().fromJson(new String(in.readNBytes((int) in.readLong()), UTF_8), Task.class);
        try (Role role = task.role()) {
            role.start();
            answer(out, true, new byte[0]);
            for (long argument = in.readLong(); argument != FINISH; argument = in.readLong()) {
                role.check();
                answer(out, true, role.poll(argument));
            }
            answer(out, true, role.finish());
        }
    }

    private static void answer(DataOutputStream out, boolean succeeded, byte[] payload) throws IOException {
        out.writeBoolean(succeeded);
        out.writeInt(payload.length);
        out.write(payload);
        out.flush();
    }
}
