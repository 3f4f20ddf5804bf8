package tidings.runner;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.List;

/**
 * Lists and runs cases for Go tests, so that many cases share one JVM. Each connection opens with
 * {@code list CLASS FLAVOUR} or {@code run CLASS FLAVOUR METHOD}. A running case makes requests of the Go test
 * through {@link Broker}, and ends with {@code pass} or {@code fail TRACE}.
 */
public final class Runner {
    private Runner() {
    }

    /** Serves on the loopback port that the only argument gives, until it is killed. */
    public static void main(String[] arguments) throws IOException {
        try (ServerSocket server = new ServerSocket(Integer.parseInt(arguments[0]), 64,
                InetAddress.getLoopbackAddress())) {
            System.out.println("runner ready");
            while (true) {
                Socket socket = server.accept();
                new Thread(() -> serve(socket)).start();
            }
        }
    }

    private static void serve(Socket socket) {
        try (socket) {
            Link link = new Link(socket);
            List<String> request = link.read();
            Class<? extends Suite> type = Class.forName(request.get(1)).asSubclass(Suite.class);
            String flavour = request.get(2);
            if (request.get(0).equals("list")) {
                link.write(list(type, flavour));
            } else {
                run(link, type.getConstructor().newInstance(), flavour, type.getMethod(request.get(3)));
            }
        } catch (IOException | ReflectiveOperationException e) {
            e.printStackTrace();
        }
    }

    private static String[] list(Class<?> type, String flavour) {
        return Arrays.stream(type.getMethods())
                .filter(method -> method.isAnnotationPresent(Case.class))
                .filter(method -> !List.of(method.getAnnotation(Case.class).except()).contains(flavour))
                .map(Method::getName).sorted().toArray(String[]::new);
    }

    private static void run(Link link, Suite suite, String flavour, Method method)
            throws IOException, IllegalAccessException {
        suite.broker = new Broker(link);
        suite.flavour = flavour;
        Thread.currentThread().setName(flavour + "/" + method.getName());
        try {
            method.invoke(suite);
        } catch (InvocationTargetException e) {
            StringWriter trace = new StringWriter();
            e.getCause().printStackTrace(new PrintWriter(trace));
            link.write("fail", trace.toString());
            return;
        } finally {
            suite.close();
        }
        link.write("pass");
    }
}
