package tidings.support;

import jakarta.jms.ConnectionFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.qpid.jms.JmsConnectionFactory;

/** The clients that cases run through. */
public enum Flavour {
    /** The ActiveMQ client as it comes. */
    TIGHT,
    /** The ActiveMQ client with loose encoding and no marshalling cache. */
    LOOSE,
    /** The ActiveMQ client over {@code failover:}, which also turns on its audit for duplicates. */
    FAILOVER,
    /** Qpid JMS, over AMQP. */
    QPID;

    /** Returns the flavour that a Go test names. */
    public static Flavour named(String name) {
        return valueOf(name.toUpperCase(Locale.ROOT));
    }

    /** Returns the name of the broker's listener that this client dials. */
    public String listener() {
        return this == QPID ? "amqp" : "openwire";
    }

    /** Returns a connection factory for the broker at a host and port. */
    public ConnectionFactory factory(String address, Options options) {
        List<String> parameters = new ArrayList<>();
        if (options.clientId != null) {
            parameters.add("jms.clientID=" + options.clientId);
        }
        if (options.prefetch != null) {
            parameters.add("jms.prefetchPolicy.all=" + options.prefetch);
        }
        parameters.addAll(options.parameters);
        return this == QPID ? qpid(address, options, parameters) : activeMq(address, options, parameters);
    }

    private static ConnectionFactory qpid(String address, Options options, List<String> parameters) {
        String uri = "amqp://" + address;
        if (options.failover) {
            uri = "failover:(" + uri + ")";
            parameters.add("failover.maxReconnectDelay=100");
        }
        return new JmsConnectionFactory(withQuery(uri, parameters));
    }

    private ConnectionFactory activeMq(String address, Options options, List<String> parameters) {
        String uri = "tcp://" + address;
        if (this == LOOSE) {
            uri += "?wireFormat.tightEncodingEnabled=false&wireFormat.cacheEnabled=false";
        }
        if (options.failover || this == FAILOVER) {
            uri = "failover:(" + uri + ")";
            parameters.add("maxReconnectDelay=100");
        }
        ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(withQuery(uri, parameters));
        // The client's own second between redeliveries would only make the cases slow.
        factory.getRedeliveryPolicy().setInitialRedeliveryDelay(0);
        factory.getRedeliveryPolicy().setRedeliveryDelay(0);
        factory.setTrustAllPackages(true);
        return factory;
    }

    private static String withQuery(String uri, List<String> parameters) {
        if (parameters.isEmpty()) {
            return uri;
        }
        boolean hasQuery = uri.contains("?") && !uri.endsWith(")");
        return uri + (hasQuery ? "&" : "?") + String.join("&", parameters);
    }
}
