package tidings.runner;

/**
 * The broker process that the Go test runs for a case. Cases share one, unless they call {@link #dedicate} first.
 */
public final class Broker {
    private final Link link;

    Broker(Link link) {
        this.link = link;
    }

    /** Gives this case a broker of its own, which it may kill, with the given YAML configuration. */
    public void dedicate(String yaml) {
        link.ask("dedicate", yaml);
    }

    /** Gives this case a broker of its own with no configuration. */
    public void dedicate() {
        dedicate("");
    }

    /** Gives this case a bus of three nodes. The other methods then refer to the one that is active now. */
    public void dedicateBus() {
        link.ask("dedicate-bus");
    }

    /** Returns the host and port of a listener on another node of the bus. */
    public String standbyAddress(String listener) {
        return link.ask("standby-address", listener);
    }

    /** Stops and starts each node of the bus in turn. */
    public void restartInTurn() {
        link.ask("restart-in-turn");
    }

    /** Returns the host and port of a listener: openwire, amqp, stomp or http. */
    public String address(String listener) {
        return link.ask("address", listener);
    }

    /** Ends the process with SIGKILL. */
    public void kill() {
        link.ask("kill");
    }

    /** Starts a killed broker on the same data and ports, and waits until it is ready. */
    public void start() {
        link.ask("start");
    }

    /** Kills and starts the broker. */
    public void crashAndRestart() {
        kill();
        start();
    }

    /** Returns all that the broker has logged. */
    public String log() {
        return link.ask("log");
    }

    /** Returns the body of an HTTP resource, such as /metrics. */
    public String get(String path) {
        return link.ask("get", path);
    }

    /** Puts a proxy in front of a listener. */
    public Proxy proxy(String listener) {
        return new Proxy(link, link.ask("proxy", listener));
    }
}
