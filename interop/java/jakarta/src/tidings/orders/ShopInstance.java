package tidings.orders;

import static jakarta.jms.Session.SESSION_TRANSACTED;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.concurrent.Callable;
import tidings.support.Flavour;
import tidings.support.Options;

/**
 * One instance of an application with two listeners on the topic of orders. Each sends a receipt in the transaction
 * that takes the order. The process runs until it is killed or its standard input closes.
 */
public final class ShopInstance {
    static final String ORDERS = "VirtualTopic.ep.orders";
    static final List<String> LISTENERS = List.of("OrderConfirmation", "OrderShipment");

    private static final int ORDERS_PER_TRANSACTION = 20;

    private ShopInstance() {
    }

    /** Takes the flavour of client and the broker's address. */
    public static void main(String[] arguments) throws JMSException, IOException {
        Flavour flavour = Flavour.named(arguments[0]);
        // A failover in the middle of a transaction can make Qpid JMS leave messages unsettled or hand them over
        // twice, so its listeners reconnect by themselves, as Spring's do.
        boolean failover = flavour != Flavour.QPID;
        ConnectionFactory factory = flavour.factory(arguments[1], failover ? new Options().failover() : new Options());
        for (String listener : LISTENERS) {
            Callable<Desk> open = () -> Desk.open(flavour, factory, listener);
            Desk first = Desk.open(flavour, factory, listener);
            new Thread(() -> listen(first, failover, open)).start();
        }
        System.out.println("listening");
        System.in.transferTo(OutputStream.nullOutputStream());
        System.exit(0);
    }

    static String receiptsOf(String listener) {
        return "receipts." + listener;
    }

    /** Competes for a listener's orders in the way that the client has for it. */
    static MessageConsumer subscribe(Flavour flavour, Session session, String listener) throws JMSException {
        if (flavour == Flavour.QPID) {
            return session.createSharedDurableConsumer(session.createTopic(ORDERS), listener);
        }
        return session.createConsumer(session.createQueue("Consumer." + listener + "." + ORDERS));
    }

    /** A listener's connection, with what it receives and sends by. */
    private record Desk(Connection connection, Session session, MessageConsumer orders, MessageProducer receipts) {
        static Desk open(Flavour flavour, ConnectionFactory factory, String listener) throws JMSException {
            Connection connection = factory.createConnection();
            connection.start();
            Session session = connection.createSession(SESSION_TRANSACTED);
            return new Desk(connection, session, subscribe(flavour, session, listener),
                    session.createProducer(session.createQueue(receiptsOf(listener))));
        }
    }

    private static void listen(Desk first, boolean failover, Callable<Desk> open) {
        try {
            Desk desk = first;
            while (true) {
                commitUntilFailure(desk);
                if (failover) {
                    desk.session().rollback();
                } else {
                    desk = reconnect(desk, open);
                }
            }
        } catch (Exception e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private static Desk reconnect(Desk broken, Callable<Desk> open) throws Exception {
        while (true) {
            try {
                broken.connection().close();
                return open.call();
            } catch (JMSException e) {
                Thread.sleep(100); // The broker is not back yet.
            }
        }
    }

    private static void commitUntilFailure(Desk desk) {
        try {
            while (true) {
                takeOrders(desk.session(), desk.orders(), desk.receipts());
                desk.session().commit();
            }
        } catch (JMSException e) {
            System.err.println("the orders that were not taken will come again: " + e.getMessage());
        }
    }

    private static void takeOrders(Session session, MessageConsumer orders, MessageProducer receipts)
            throws JMSException {
        Message order = orders.receive();
        for (int taken = 1; order != null; taken++) {
            receipts.send(session.createTextMessage(((TextMessage) order).getText()));
            order = taken < ORDERS_PER_TRANSACTION ? orders.receiveNoWait() : null;
        }
    }
}
