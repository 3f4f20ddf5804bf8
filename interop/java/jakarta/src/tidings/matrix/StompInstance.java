package tidings.matrix;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.Socket;
import java.util.List;
import java.util.Scanner;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A STOMP subscriber that acknowledges each text it handles. */
final class StompInstance implements AutoCloseable {
    private static final Pattern MESSAGE = Pattern.compile("(?s)MESSAGE.*?\nack:([^\n]*).*?\n\n(.*)");

    private final Socket socket;
    private final Scanner frames;
    private final CompletableFuture<Void> ended = new CompletableFuture<>();
    private final CompletableFuture<Void> subscribed = new CompletableFuture<>();
    private boolean leaving;

    StompInstance(String address, String clientId, String topic, String nameHeader, List<String> handled)
            throws IOException, InterruptedException, ExecutionException {
        String[] parts = address.split(":");
        socket = new Socket(parts[0], Integer.parseInt(parts[1]));
        socket.setTcpNoDelay(true);
        frames = new Scanner(socket.getInputStream(), UTF_8).useDelimiter("\0");
        write("CONNECT", "accept-version:1.2", "host:localhost", "client-id:" + clientId);
        write("SUBSCRIBE", "id:1", "destination:/topic/" + topic, nameHeader, "ack:client-individual",
                "activemq.prefetchSize:10", "receipt:subscribed");
        Thread reader = new Thread(() -> read(handled));
        reader.setDaemon(true);
        reader.start();
        subscribed.get();
    }

    private void read(List<String> handled) {
        while (frames.hasNext()) {
            String frame = frames.next().stripLeading();
            Matcher message = MESSAGE.matcher(frame);
            if (message.matches()) {
                handle(message.group(1), message.group(2), handled);
            } else if (frame.startsWith("ERROR")) {
                subscribed.completeExceptionally(new IOException(frame));
            } else if (frame.contains("receipt-id:subscribed")) {
                subscribed.complete(null);
            }
        }
        subscribed.completeExceptionally(new IOException("the broker hung up"));
        ended.complete(null);
    }

    private synchronized void handle(String id, String text, List<String> handled) {
        if (!leaving) {
            write("ACK", "id:" + id);
            handled.add(text);
        }
    }

    private synchronized void write(String... lines) {
        try {
            socket.getOutputStream().write((String.join("\n", lines) + "\n\n\0").getBytes(UTF_8));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() throws IOException {
        synchronized (this) {
            if (!leaving) {
                leaving = true;
                write("DISCONNECT", "receipt:bye");
            }
        }
        ended.join();
        socket.close();
    }
}
