package tidings.support;

import java.util.ArrayList;
import java.util.List;

/** What a case asks of a client, in terms that every {@link Flavour} understands. */
public final class Options {
    String address;
    String clientId;
    Integer prefetch;
    boolean failover;
    final List<String> parameters = new ArrayList<>();

    /** Dials another address than the broker's, such as a proxy's. */
    public Options via(String hostAndPort) {
        address = hostAndPort;
        return this;
    }

    /** Sets the connection's client id. */
    public Options clientId(String id) {
        clientId = id;
        return this;
    }

    /** Sets the prefetch of every kind of consumer. */
    public Options prefetch(int messages) {
        prefetch = messages;
        return this;
    }

    /** Makes the client reconnect by itself. */
    public Options failover() {
        failover = true;
        return this;
    }

    /** Adds a {@code jms.*} parameter to the URI. Its meaning is the client's own. */
    public Options with(String parameter) {
        parameters.add(parameter);
        return this;
    }
}
